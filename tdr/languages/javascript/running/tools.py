"""The package managers that a test script needs, beyond the project's own."""

import shutil

from tdr.languages.javascript.running.package import Package

_MANAGER_VERSIONS = {"pnpm": "10", "yarn": "1"}


def missing_managers(package: Package) -> list[str]:
    """Those that the script calls and the machine lacks. The project's own is part of its environment."""
    called = package.programs("test") - {package.manager}
    absent = [name for name in _MANAGER_VERSIONS if name in called and not shutil.which(name)]
    return [f"npm:{name}@{_MANAGER_VERSIONS[name]}" for name in absent]
