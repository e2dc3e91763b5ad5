"""Dependencies that lack approval or a declaration, lock files that do not match, and known vulnerabilities."""

import re
from contextlib import suppress

from tdr.findings import Finding, NotApplicable
from tdr.languages.diff import FileDiff
from tdr.languages.environments.building import stale_locks, updated_locks
from tdr.languages.paths import role_of
from tdr.languages.python.dependencies import undeclared
from tdr.languages.python.environment import locks
from tdr.languages.shared import tool_declarations
from tdr.languages.shared.requirements import LOCK_FILE, Need, needs
from tdr.text import one_line
from tdr.verify import manifest_edits
from tdr.verify.advisories import audit
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage

# A first manifest may name what TDR supplies anyway, and a standard build backend.
_SUPPLIED = {*tool_declarations.TOOLS, "setuptools", "wheel", "hatchling", "flit-core"}
_COMMAND = "compare the manifests with the base's, and the new imports with the manifests"


async def check(context: Context) -> LayerReport:
    policy, files = context.policy, await _changed_manifests(context)
    findings, added = await _compare(context, files)
    figures = {"added": len(added), "unapproved": len(findings)}
    if files and not findings:
        findings = await _lock_faults(context, files)
    missing, notes = await undeclared.check(context)
    if not (files or missing or notes):
        raise NotApplicable("no manifest changed")
    findings += missing
    packages = sorted({need for need in added if need.name}, key=lambda need: need.text)
    if not packages or findings or not policy.network or policy.tier < 2:
        if packages:
            notes.append("Known vulnerabilities were not looked up: that takes tier 2 and network.")
        return LayerReport(findings=findings, command=_COMMAND, figures=figures, notes=notes)
    findings, skipped = await audit(context, packages, _SUPPLIED)
    command = f"{_COMMAND}; pip-audit --no-deps or npm audit on what was added"
    figures["vulnerable"] = len(findings)
    return LayerReport(findings=findings, command=command, figures=figures, notes=notes + skipped)


async def all_approved(context: Context) -> bool:
    """Whether the changed manifests ask for nothing that lacks approval, so that their tool may fetch it."""
    findings, _ = await _compare(context, await _changed_manifests(context))
    return not findings


async def _base_manifests(context: Context) -> dict[str, str]:
    mirror = context.workspace.mirror
    paths = [path for path in await mirror.files(context.base) if role_of(path) == "manifest"]
    contents = await mirror.read_many(context.base, paths)
    return {path: content.decode("utf-8-sig", "replace") for path, content in contents.items()}


async def _changed_manifests(context: Context) -> list[FileDiff]:
    files = [
        f for f in context.diff if f.new is not None and (f.role == "manifest" or f.path.endswith((".txt", ".in")))
    ]
    if not files:
        return []
    text = "\n".join([*(await _base_manifests(context)).values(), *(f.new_text for f in files if f.role == "manifest")])
    included = set(re.findall(r"(?:^-[rc] *|file *[:=][ \[\"']*)(?:\S*/)?([\w.-]+)", text, re.M))
    files = [file for file in files if file.role == "manifest" or _included(file.path, included)]
    return [file for file in files if not re.search(r"(^|/)(_*fixtures_*|test_?data)/", file.path)]


async def _compare(context: Context, files: list[FileDiff]) -> tuple[list[Finding], set[Need]]:
    """What lacks approval in the manifests that are not lock files, and all that they add."""
    known: set[Need] = set()
    before = await _base_manifests(context) if files else {}
    for path, text in (before | {file.path: file.old_text for file in files}).items():
        with suppress(ValueError, SyntaxError):  # then all that it asks for counts as new
            known |= needs(path, text)
    findings, added = [], set()
    for file in (file for file in files if not LOCK_FILE.fullmatch(file.path)):
        try:
            new = needs(file.path, file.new_text) - known
        except (ValueError, SyntaxError) as error:
            findings.append(Finding(f"{file.path} cannot be read: {one_line(str(error))}"))
            continue
        added |= new
        free = tool_declarations.added_tools(file) | (set() if file.old else _SUPPLIED)
        for need in sorted(new, key=lambda need: need.text) if not context.unprotected(file.path) else ():
            if need.name not in free and not any(map(need.approved_by, context.policy.dependencies)):
                findings.append(_unapproved(need, file.path, file.new_text))
    return findings, added


async def _lock_faults(context: Context, files: list[FileDiff]) -> list[Finding]:
    workspace, settings = context.workspace, context.policy.settings
    findings = []
    for file in files:
        if LOCK_FILE.fullmatch(file.path) and not context.unprotected(file.path):
            findings += await _new_sources(context, file, files) or await _untested_versions(context, file)
    changed = [file.path for file in files if not manifest_edits.says_the_same(file)]
    stale = {} if findings else await stale_locks(workspace, context.candidate, settings, changed, context.base)
    stale_before = await stale_locks(workspace, context.base, settings, changed, context.base) if stale else {}
    return findings + [
        Finding(f"{path} does not match its manifest, so the project's own install would fail. Run `{command}`.")
        for path, command in stale.items()
        if path not in stale_before
    ]


async def _new_sources(context: Context, file: FileDiff, files: list[FileDiff]) -> list[Finding]:
    """Hosts that neither the base's lock file names, nor the one that the project's tool makes for these manifests."""
    new = needs(file.path, file.new_text) - needs(file.path, file.old_text)
    if new and file.old:
        trial = await context.overlay(context.candidate, context.base, [file.path])
        made = await updated_locks(
            context.workspace, trial, context.policy.settings, [other.path for other in files], context.base
        )
        new -= needs(file.path, made.get(file.path, b"").decode(errors="replace"))
    return [_unapproved(need, file.path, file.new_text) for need in sorted(new, key=lambda need: need.text)]


async def _untested_versions(context: Context, file: FileDiff) -> list[Finding]:
    """Packages that the lock file moves to other versions than the tests run with."""
    if not file.old:
        return []
    try:
        old, new = locks.pins(file.path, file.old_text), locks.pins(file.path, file.new_text)
    except ValueError as error:
        message = f"{file.path} changed, and cannot be compared with the base's: {one_line(str(error), 200)}."
        return [Finding(message, protected=(file.path,))]
    moved = {pin.name for pin in old - new if not pin.local} & {pin.name for pin in new - old}
    findings = []
    for name in sorted(moved):
        tested, locked = (await context.environment()).version_of(name), {p.version for p in new if p.name == name}
        if tested and tested not in locked:
            message = f"{file.path} moves {name} to {max(locked)}, and the tests ran with {tested}. Keep that version."
            findings.append(Finding(message, protected=(file.path,)))
    return findings


def _included(path: str, names: set[str]) -> bool:
    return path.endswith((".txt", ".in")) and role_of(path) == "source" and path.rpartition("/")[2] in names


def _unapproved(need: Need, path: str, text: str) -> Finding:
    word = need.name.removeprefix("npm:") or need.text.split(" = ")[0]
    found = re.search(re.escape(word).replace(r"\-", "[-_.]"), text, re.IGNORECASE)
    place = f"{path}:{text.count(chr(10), 0, found.start() if found else 0) + 1}"
    shown = one_line(re.sub(r"//[^/@\s]+@", "//", need.text), 200)
    if need.name:
        message = f"{place} asks for {shown}, which was not approved. Do without it, or ask for approval."
        return Finding(message, dependency=need.text)
    return Finding(f"{place} installs from {shown}, which only unprotecting that file approves.", protected=(path,))


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
