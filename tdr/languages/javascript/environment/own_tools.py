"""npm packages that TDR installs for itself, which no project's scopes or pins concern."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.languages.environments.extra_files import KEPT
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.store import NoRecord, cached

MODULES = f"{KEPT}/node_modules"  # in a built folder


async def install_tools(installer: Installer, packages: Sequence[str]) -> Path:
    """A built folder that has them."""

    async def build(folder: Path) -> NoRecord:
        result = await installer.run([find_npm(), "install", "--prefix", folder / KEPT, *packages], folder)
        require_success(result, f"npm install {' '.join(packages)}", "Check your npm registry")
        return NoRecord()

    return (await cached("node", (packages, real_npm()), build, NoRecord)).folder


def find_npm() -> str:
    npm = shutil.which("npm")
    if not npm:
        raise EnvironmentFault("This repository needs npm packages, and npm is not installed. Install Node.js.")
    return npm


def real_npm() -> str:
    """For a key, since packages may be compiled for one installation of Node."""
    return os.path.realpath(find_npm())
