"""The packages that a test run needs, beyond those that the project installs."""

import json
import shutil
from pathlib import Path

from tdr.languages.javascript.running.package import Package

_MANAGER_VERSIONS = {"pnpm": "10", "yarn": "1"}


def missing_tools(root: Path, package: Package, wanted: dict[str, str]) -> list[str]:
    """Requirements for the `wanted` versions that are not installed, and for the test script's package managers."""
    missing = [f"npm:{name}@{version}" for name, version in wanted.items() if not _installed_version(root, name)]
    return missing + _other_managers(package)


def _other_managers(package: Package) -> list[str]:
    """Those that the script calls and the machine lacks. The project's own is part of its environment."""
    called = package.programs("test") - {package.manager}
    absent = [name for name in _MANAGER_VERSIONS if name in called and not shutil.which(name)]
    return [f"npm:{name}@{_MANAGER_VERSIONS[name]}" for name in absent]


def _installed_version(folder: Path, package: str) -> str:
    manifest = folder / "node_modules" / package / "package.json"
    return str(json.loads(manifest.read_bytes())["version"]) if manifest.exists() else ""
