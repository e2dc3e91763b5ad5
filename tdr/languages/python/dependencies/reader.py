"""Python's `Dependencies` part."""

from collections.abc import Mapping

from tdr.languages.environments.environment import Environment
from tdr.languages.python.dependencies.edits import PythonManifestEdits
from tdr.languages.python.dependencies.imports import PythonImportRules
from tdr.languages.python.dependencies.manifests import PythonManifestReader
from tdr.languages.python.environment.versions import canonical_name
from tdr.languages.shared.audit import AUDIT_FOLDER, ask_service


class PipAudit:
    command = "pip-audit --no-deps"

    async def look_up(self, versions: Mapping[str, str], environment: Environment, commit: str) -> dict[str, list[str]]:
        environment = await environment.with_tools(["pip-audit"])
        pins = f"{AUDIT_FOLDER}/pins.txt"
        async with environment.tree(commit) as tree:
            tree.write(pins, "".join(f"{name}=={version}\n" for name, version in versions.items()))
            command = f"python -m pip_audit --no-deps --disable-pip -f json -r {pins}"
            rows = await ask_service(environment, tree, command, "dependencies")
        found = {}
        for row in rows:
            if "vulns" in row:  # the others were skipped
                found[canonical_name(row["name"])] = [vulnerability["id"] for vulnerability in row["vulns"]]
        return found


class PythonDependencies:
    manifests = PythonManifestReader()
    edits = PythonManifestEdits()
    imports = PythonImportRules()
    advisories = PipAudit()
