"""Dependencies that were added or altered without approval; with network, their known vulnerabilities."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from tdr.text import one_line
from tdr.verify.context import Context, Finding, NotApplicable, Report
from tdr.verify.paths import role_of

if TYPE_CHECKING:
    from tdr.verify.requirements import Need

# A first manifest may name what TDR supplies anyway, and a standard build backend.
_SUPPLIED = {"pytest", "coverage", "hypothesis", "npm:fast-check", "setuptools", "wheel", "hatchling", "flit-core"}


async def check(context: Context) -> Report:
    if not any(file.new and (file.role == "manifest" or file.path.endswith((".txt", ".in"))) for file in context.diff):
        raise NotApplicable("no manifest changed")
    from tdr.verify.advisories import audit
    from tdr.verify.requirements import LOCK_FILE, needs

    mirror, policy = context.workspace.mirror, context.policy
    paths = [path for path in await mirror.files(context.base) if role_of(path) == "manifest"]
    base = {p: data.decode("utf-8-sig", "replace") for p, data in (await mirror.read_many(context.base, paths)).items()}
    included = set(re.findall(r"(?:^-[rc] *|file *[:=][ \[\"']*)(?:\S*/)?([\w.-]+)", "\n".join(base.values()), re.M))
    files = [f for f in context.diff if f.new and (f.role == "manifest" or _included(f.path, included))]
    files = [f for f in files if not re.search(r"(^|/)(_*fixtures_*|test_?data)/", f.path)]
    if not files:
        raise NotApplicable("no manifest changed")
    known: set[Need] = set()
    for path, text in (base | {file.path: file.old_text for file in files}).items():
        with suppress(ValueError, SyntaxError):
            known |= needs(path, text)
    findings, added = [], set()
    for file in files:
        try:
            new = needs(file.path, file.new_text) - known
        except (ValueError, SyntaxError) as error:
            findings.append(Finding(f"{file.path} cannot be read: {one_line(str(error))}"))
            continue
        if LOCK_FILE.fullmatch(file.path) and not needs(file.path, file.old_text):
            continue  # with no earlier sources, there are none to have changed
        added |= new
        for need in sorted(new, key=lambda need: need.text) if not context.unprotected(file.path) else ():
            if not any(map(need.approved_by, policy.dependencies)) and not (need.name in _SUPPLIED and not file.old):
                findings.append(_unapproved(need, file.path, file.new_text))
    packages = sorted({need for need in added if need.name}, key=lambda need: need.text)
    figures = {"added": len(added), "unapproved": len(findings)}
    if not packages or findings or not policy.network or policy.tier < 2:
        notes = ["Known vulnerabilities were not looked up: that takes tier 2 and network."] if packages else []
        return Report(findings=findings, command="compare the manifests with the base's", figures=figures, notes=notes)
    findings, notes = await audit(context, packages)
    command = "compare the manifests with the base's; pip-audit --no-deps or npm audit on what was added"
    return Report(findings=findings, command=command, figures=figures | {"vulnerable": len(findings)}, notes=notes)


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
