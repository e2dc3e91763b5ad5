"""The known vulnerabilities of added packages, from pip-audit and `npm audit`."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from tdr.findings import Finding, Unavailable
from tdr.languages.python.environment.versions import canonical
from tdr.languages.shared.requirements import Need
from tdr.sandbox import reach
from tdr.text import one_line
from tdr.verify.context import Context


async def audit(context: Context, packages: list[Need], standard: Collection[str]) -> tuple[list[Finding], list[str]]:
    """Ask about the version that a manifest pins, or else the one that the tests ran with.

    Raises Unavailable for a package that could not be looked up, unless it is `standard` or for another platform.
    """
    environment, versions = await context.environment(), {}
    only_npm = all(need.name.startswith("npm:") for need in packages)
    auditing = environment if only_npm else await environment.with_tools(["pip-audit"])
    async with auditing.tree(context.candidate) as tree:
        for need in packages:
            pin = re.search(r"(?:==(\d[\w.+!-]*)|@(\d+\.\d+\.\d[\w.+-]*))(?:;|$)", need.text)
            versions[need.name] = (pin[1] or pin[2]) if pin else environment.version_of(need.name)
        python = "".join(f"{name}=={v}\n" for name, v in versions.items() if v and not name.startswith("npm:"))
        node = {name[4:]: version for name, version in versions.items() if version and name.startswith("npm:")}
        locked = {"": {"dependencies": node}} | {f"node_modules/{name}": {"version": v} for name, v in node.items()}
        tree.write(".tdr-audit/pins.txt", python)
        tree.write(".tdr-audit/package.json", json.dumps({"dependencies": node}))
        tree.write(".tdr-audit/package-lock.json", json.dumps({"lockfileVersion": 3, "packages": locked}))

        async def ask(command: str, key: str, env: Mapping[str, str] = {}) -> Any:
            result = await auditing.run(
                ["sh", "-c", command],
                tree,
                network=auditing.audit_network,
                env=env,
                split=True,
                services=False,
                seconds=120,
            )
            with suppress(ValueError, KeyError):
                return json.loads(result.output)[key]
            said = one_line(result.ended or result.errors.strip()[-300:] or result.output, 300)
            raise Unavailable(f"the vulnerability service could not be asked: {said}")

        found: dict[str, list[str]] = {}
        if python:
            command = "python -m pip_audit --no-deps --disable-pip -f json -r .tdr-audit/pins.txt"
            rows = [row for row in await ask(command, "dependencies") if "vulns" in row]  # the others were skipped
            found |= {canonical(row["name"]): [entry["id"] for entry in row["vulns"]] for row in rows}
        if node:
            command = "npm audit --fetch-retries=0 --json --package-lock-only --prefix .tdr-audit"
            known = reach.indexes() | dict(environment.settings.env)
            registry = {name: value for name, value in known.items() if name.lower() == "npm_config_registry"}
            report = await ask(command, "vulnerabilities", registry)
            found |= {f"npm:{name}": [] for name in node}
            found |= {f"npm:{n}": [v["title"] for v in d["via"] if isinstance(v, dict)] for n, d in report.items()}
    listed = {name: one_line(", ".join(ids), 300) for name, ids in found.items() if ids}
    faults = [f"{n} {versions.get(n)} has known vulnerabilities: {ids}. Use a fixed one." for n, ids in listed.items()]
    skipped = [need for need in packages if need.name not in found]
    unknown = [need.name for need in skipped if need.name not in standard and ";" not in need.text]
    if unknown and not faults:
        raise Unavailable(
            f"the vulnerability service has no word on {', '.join(unknown)}: it is not public, or it is neither pinned "
            'nor installed. Pin it, or add "supply_chain" to "waive".'
        )
    return list(map(Finding, faults)), [f"{need.name} is not installed, so it was not looked up." for need in skipped]
