"""JavaScript's `Dependencies` part: package.json, its lock files, and `npm audit`."""

import json
import posixpath
import re
from collections.abc import Mapping

from tdr.languages.diff import FileDiff
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.version_ranges import range_alternatives
from tdr.languages.javascript.environment import locks
from tdr.languages.javascript.files import FILES
from tdr.languages.javascript.import_rules import TEST_TOOLS, NpmImportRules
from tdr.languages.javascript.package_json import LOCK_FILES, PREFIX, split_requirement
from tdr.languages.path_globs import PathGlobs
from tdr.languages.shared.audit import AUDIT_FOLDER, ask_service
from tdr.languages.shared.manifest_tables import Dependency, TableReader, read_any_manifest
from tdr.languages.shared.tool_declarations import Leaf, ToolDeclarations, leaves_of, settings_in
from tdr.sandbox import allowlist

_MANIFESTS = PathGlobs(FILES.manifests)
_TOOLS = frozenset(PREFIX + name for name in TEST_TOOLS)
_EXACT_VERSION = re.compile(r"\d+\.\d+\.\d[\w.+-]*")
_RUN_SETTINGS = ("scripts", "jest", "vitest", "mocha", "eslintConfig", "prettier", "imports")


class NpmManifestReader:
    standard_packages = _TOOLS

    def reads(self, path: str) -> bool:
        return _MANIFESTS.match(path)

    def is_lock_file(self, path: str) -> bool:
        return posixpath.basename(path) in LOCK_FILES

    def dependencies(self, path: str, text: str) -> set[Dependency]:
        if posixpath.basename(path) != "package.json":
            return read_any_manifest(path, text)
        return set(_NpmTables().read(json.loads(text or "{}")))

    def included_names(self, path: str, text: str) -> set[str]:
        return set()

    def pins(self, path: str, text: str) -> frozenset[Pin]:
        return locks.pins(path, text)

    def approves(self, approval: str, dependency: Dependency) -> bool:
        """By name alone."""
        name, _ = split_requirement(approval.strip().removeprefix(PREFIX))
        return PREFIX + name == dependency.name


class _NpmTables(TableReader):
    unrelated_keys = TableReader.unrelated_keys | {"peerDependenciesMeta"}

    def row(self, name: str, version: str) -> Dependency:
        exact = version if _EXACT_VERSION.fullmatch(version) else ""
        return Dependency(PREFIX + name, f"{PREFIX}{name}@{version or '*'}", exact)


class NpmManifestEdits(ToolDeclarations):
    locked_with_tools = _TOOLS | {"npm:pure-rand"}

    def leaves(self, file: FileDiff, text: str) -> list[Leaf]:
        if posixpath.basename(file.path) != "package.json":
            raise ValueError("not a manifest that declares test tools")
        return leaves_of(json.loads(text or "{}"))

    def tool_in(self, leaf: Leaf) -> str:
        key, _, name = leaf.place.partition("/")
        if key == "devDependencies" and name in TEST_TOOLS and range_alternatives(leaf.value) is not None:
            return PREFIX + name
        return ""

    def pins(self, path: str, text: str) -> frozenset[Pin] | None:
        if posixpath.basename(path) not in LOCK_FILES:
            return None
        return locks.pins(path, text)

    def keeps_run_settings(self, file: FileDiff) -> bool:
        if not file.path.endswith("package.json"):
            return True
        old = settings_in(file.path, file.old) or {}
        new = settings_in(file.path, file.new) or {}
        return all(old.get(key) == new.get(key) for key in _RUN_SETTINGS)


class NpmAudit:
    command = "npm audit"

    async def look_up(self, versions: Mapping[str, str], environment: Environment, commit: str) -> dict[str, list[str]]:
        wanted = {name.removeprefix(PREFIX): version for name, version in versions.items()}
        project = {"dependencies": wanted}
        installed = {f"node_modules/{name}": {"version": version} for name, version in wanted.items()}
        lock = {"lockfileVersion": 3, "packages": {"": project, **installed}}
        variables = allowlist.indexes() | dict(environment.settings.env)
        registry = {name: value for name, value in variables.items() if name.lower() == "npm_config_registry"}
        async with environment.tree(commit) as tree:
            tree.write(f"{AUDIT_FOLDER}/package.json", json.dumps(project))
            tree.write(f"{AUDIT_FOLDER}/package-lock.json", json.dumps(lock))
            command = f"npm audit --fetch-retries=0 --json --package-lock-only --prefix {AUDIT_FOLDER}"
            report = await ask_service(environment, tree, command, "vulnerabilities", registry)
        found: dict[str, list[str]] = {name: [] for name in versions}
        for name, row in report.items():
            found[PREFIX + name] = [cause["title"] for cause in row["via"] if isinstance(cause, dict)]
        return found


class JavaScriptDependencies:
    manifests = NpmManifestReader()
    edits = NpmManifestEdits()
    imports = NpmImportRules()
    advisories = NpmAudit()
