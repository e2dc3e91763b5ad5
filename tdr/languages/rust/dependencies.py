"""Rust's `Dependencies` part: Cargo.toml and Cargo.lock. An import that no manifest declares does not compile."""

import json
import posixpath

import tomli

from tdr.documents import Json
from tdr.languages.diff import FileDiff
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.tables import table_at, tables, toml
from tdr.languages.rust.manifests import LOCK_FILE, MANIFEST, dependency_rows
from tdr.languages.shared.manifest_tables import Dependency

PREFIX = "cargo:"
_PLAIN_KEYS = {"version", "features", "optional", "default-features", "default_features", "package"}  # name no source
_RUN_SETTINGS = ("lib", "bin", "test", "example", "bench", "profile", "lints")
_RUN_SETTINGS_OF_TABLES = {
    "package": ("autotests", "autobins", "autolib", "autoexamples", "build"),
    "workspace": ("members", "default-members", "exclude", "lints"),
    "features": ("default",),
}


def pins_in_lock(text: str) -> frozenset[Pin]:
    """Raises ValueError."""
    return frozenset(
        Pin(f"{PREFIX}{row.get('name')}", str(row.get("version")), str(row.get("source", "")), "source" not in row)
        for row in tables(tomli.loads(text).get("package"))
    )


class CargoManifestReader:
    standard_packages = frozenset[str]()

    def reads(self, path: str) -> bool:
        return posixpath.basename(path) in (MANIFEST, LOCK_FILE)

    def is_lock_file(self, path: str) -> bool:
        return posixpath.basename(path) == LOCK_FILE

    def dependencies(self, path: str, text: str) -> set[Dependency]:
        """A row that points to the workspace's own is counted there."""
        manifest = tomli.loads(text)
        rows = [(name, row) for name, row in dependency_rows(manifest) if "workspace" not in table_at(row)]
        replaced = [(key, manifest[key]) for key in ("patch", "replace") if key in manifest]
        return {_dependency(name, row) for name, row in rows} | {_nameless(key, table) for key, table in replaced}

    def included_names(self, path: str, text: str) -> set[str]:
        return set()

    def pins(self, path: str, text: str) -> frozenset[Pin]:
        return pins_in_lock(text)

    def approves(self, approval: str, dependency: Dependency) -> bool:
        """By name alone."""
        return PREFIX + approval.strip().removeprefix(PREFIX).partition("@")[0] == dependency.name


class CargoManifestEdits:
    """TDR supplies no crate to a project's tests."""

    def declares_only_tools(self, file: FileDiff) -> bool:
        return False

    def added_tools(self, file: FileDiff) -> set[str]:
        return set()

    def keeps_run_settings(self, file: FileDiff) -> bool:
        return _run_settings(toml(file.old_text)) == _run_settings(toml(file.new_text))


class RustDependencies:
    manifests = CargoManifestReader()
    edits = CargoManifestEdits()
    imports = None
    advisories = None


def _dependency(name: str, row: object) -> Dependency:
    options = table_at(row)
    if not options.keys() <= _PLAIN_KEYS:
        return _nameless(name, {key: value for key, value in options.items() if key not in _PLAIN_KEYS})
    crate = f"{PREFIX}{options.get('package', name)}"
    version = row if isinstance(row, str) else options.get("version", "*")
    return Dependency(crate, f"{crate}@{version}")


def _nameless(name: str, source: object) -> Dependency:
    return Dependency("", f"{name} = {json.dumps(source, sort_keys=True, default=str)}")


def _run_settings(manifest: Json) -> list[object]:
    inner = [table_at(manifest, table).get(key) for table, keys in _RUN_SETTINGS_OF_TABLES.items() for key in keys]
    return [*map(manifest.get, _RUN_SETTINGS), *inner]
