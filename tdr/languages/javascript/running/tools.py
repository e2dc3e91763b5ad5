"""The packages that a test run needs, beyond those that the project installs."""

import json
import posixpath
import shutil
from collections.abc import Collection
from pathlib import Path

from tdr.languages.javascript.running.package import Package

_MANAGER_VERSIONS = {"pnpm": "10", "yarn": "1"}  # where the project pins none


def vitest_version(root: Path, paths: Collection[str]) -> str:
    """That of the first package that has it; empty if none does."""
    folders = sorted(posixpath.dirname(path) for path in paths if posixpath.basename(path) == "package.json")
    for folder in folders:
        version = _installed_version(root / folder, "vitest")
        if version:
            return version
    return ""


def missing_tools(root: Path, package: Package, wanted: dict[str, str]) -> list[str]:
    """Requirements for the `wanted` versions that are not installed, and for the test script's package managers."""
    missing = [f"npm:{name}@{version}" for name, version in wanted.items() if not _installed_version(root, name)]
    return missing + _managers(package)


def _managers(package: Package) -> list[str]:
    """Those that the machine lacks, or that the project pins."""
    if "test" not in package.scripts:
        return []
    programs = {package.manager, *package.programs("test")}
    requirements = []
    for name, default in _MANAGER_VERSIONS.items():
        pinned = package.version if name == package.manager else ""
        if name in programs and (pinned or not shutil.which(name)):
            requirements.append(_requirement(name, pinned or default))
    return requirements


def _requirement(manager: str, version: str) -> str:
    is_modern_yarn = manager == "yarn" and version.partition(".")[0] != "1"
    return f"npm:{'@yarnpkg/cli-dist' if is_modern_yarn else manager}@{version}"


def _installed_version(folder: Path, package: str) -> str:
    manifest = folder / "node_modules" / package / "package.json"
    return str(json.loads(manifest.read_bytes())["version"]) if manifest.exists() else ""
