"""Dependencies that were added or altered without approval; with network, their known vulnerabilities."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tdr.text import one_line
from tdr.verify.context import Context, Finding, NotApplicable, Report, Unavailable
from tdr.verify.paths import role_of

if TYPE_CHECKING:
    from tdr.verify.requirements import Need

# A first manifest may name what TDR supplies anyway, and a standard build backend.
_SUPPLIED = {"pytest", "coverage", "hypothesis", "npm:fast-check", "setuptools", "wheel", "hatchling", "flit-core"}


async def check(context: Context) -> Report:
    if not any(file.new and (file.role == "manifest" or file.path.endswith((".txt", ".in"))) for file in context.diff):
        raise NotApplicable("no manifest changed")
    from tdr.verify.requirements import needs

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
        if "lock" in file.path.rpartition("/")[2] and not needs(file.path, file.old_text):
            continue  # with no earlier sources, there are none to have changed
        added |= new
        for need in sorted(new, key=lambda need: need.text) if not context.unprotected(file.path) else ():
            if not _approved(need, policy.dependencies) and not (need.name in _SUPPLIED and not file.old):
                findings.append(_unapproved(need, file.path, file.new_text))
    packages = sorted({need for need in added if need.name}, key=lambda need: need.text)
    figures = {"added": len(added), "unapproved": len(findings)}
    if not packages or findings or not policy.network or policy.tier < 2:
        notes = ["Known vulnerabilities were not looked up: that takes tier 2 and network."] if packages else []
        return Report(findings=findings, command="compare the manifests with the base's", figures=figures, notes=notes)
    findings, notes = await _audit(context, packages)
    command = "compare the manifests with the base's; pip-audit --no-deps or npm audit on what was added"
    return Report(findings=findings, command=command, figures=figures | {"vulnerable": len(findings)}, notes=notes)


def _included(path: str, names: set[str]) -> bool:
    return path.endswith((".txt", ".in")) and role_of(path) == "source" and path.rpartition("/")[2] in names


def _approved(need: Need, approvals: tuple[str, ...]) -> bool:
    """By name; an exact version must also lie within the approved range."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    for approval in approvals if need.name else ():
        if need.name.startswith("npm:"):
            if re.sub(r"(?<=\w)@.*", "", approval.strip().removeprefix("npm:")) == need.name[4:]:
                return True
            continue
        with suppress(ValueError):
            allowed, wanted = Requirement(approval.removeprefix("pypi:")), Requirement(need.text)
            pins = [each.version for each in wanted.specifier if each.operator == "==" and "*" not in each.version]
            if canonicalize_name(allowed.name) == need.name and all(pin in allowed.specifier for pin in pins):
                return True
    return False


def _unapproved(need: Need, path: str, text: str) -> Finding:
    word = need.name.removeprefix("npm:") or need.text.split(" = ")[0]
    found = re.search(re.escape(word).replace(r"\-", "[-_.]"), text, re.IGNORECASE)
    place = f"{path}:{text.count(chr(10), 0, found.start() if found else 0) + 1}"
    shown = one_line(re.sub(r"//[^/@\s]+@", "//", need.text), 200)
    if need.name:
        message = f"{place} asks for {shown}, which was not approved. Do without it, or ask for approval."
        return Finding(message, dependency=need.text)
    return Finding(f"{place} installs from {shown}, which only unprotecting that file approves.", protected=(path,))


async def _audit(context: Context, packages: list[Need]) -> tuple[list[Finding], list[str]]:
    """Ask about the version that a manifest pins, or else the one that the tests ran with."""
    environment, versions = await context.environment(), {}
    if any(not need.name.startswith("npm:") for need in packages):
        auditing = await environment.with_tools(["pip-audit"])
    else:
        auditing = environment
    async with auditing.tree(context.candidate) as tree:
        for need in packages:
            installed = tree.path / "node_modules" / need.name[4:] / "package.json"
            pin = re.search(r"(?:==|@)(\d[\w.+-]*)(?:;|$)", need.text)
            npm = need.name.startswith("npm:") and installed.exists() and json.loads(installed.read_bytes())["version"]
            versions[need.name] = pin[1] if pin else npm or environment.versions.get(need.name)
        python = "".join(f"{name}=={v}\n" for name, v in versions.items() if v and not name.startswith("npm:"))
        node = {name[4:]: version for name, version in versions.items() if version and name.startswith("npm:")}
        locked = {"": {"dependencies": node}} | {f"node_modules/{name}": {"version": v} for name, v in node.items()}
        tree.write(".tdr-audit/pins.txt", python)
        tree.write(".tdr-audit/package.json", json.dumps({"dependencies": node}))
        tree.write(".tdr-audit/package-lock.json", json.dumps({"lockfileVersion": 3, "packages": locked}))

        async def ask(command: str, key: str) -> Any:
            result = await auditing.run(
                ["sh", "-c", command], tree, network=True, split=True, services=False, seconds=120
            )
            with suppress(ValueError, KeyError):
                return json.loads(result.output)[key]
            said = one_line(result.ended or result.errors.strip()[-300:] or result.output, 300)
            raise Unavailable(f"the vulnerability service could not be asked: {said}")

        found: dict[str, list[str]] = {}
        if python:
            command = "python -m pip_audit --no-deps --disable-pip -f json -r .tdr-audit/pins.txt"
            found |= {d["name"]: [v["id"] for v in d.get("vulns", [])] for d in await ask(command, "dependencies")}
        if node:
            report = await ask(
                "npm audit --fetch-retries=0 --json --package-lock-only --prefix .tdr-audit", "vulnerabilities"
            )
            found |= {f"npm:{n}": [v["title"] for v in d["via"] if isinstance(v, dict)] for n, d in report.items()}
    findings = [
        Finding(
            f"{name} {versions.get(name)} has known vulnerabilities: {one_line(', '.join(ids), 300)}. Use a fixed one."
        )
        for name, ids in found.items()
        if ids
    ]
    return findings, [
        f"{name} is neither pinned nor installed, so it was not looked up." for name, v in versions.items() if not v
    ]
