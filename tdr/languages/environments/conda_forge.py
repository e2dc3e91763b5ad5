"""A runtime that the machine lacks, from conda-forge, where the user has a program that installs from there."""

import shutil
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.store import NoRecord, cached

_PROGRAMS = ("micromamba", "mamba", "conda")
_OPTIONS = ("--yes", "--quiet", "--override-channels", "--channel=conda-forge")


async def from_conda_forge(installer: Installer, requirement: str) -> Path | None:
    """The folder of its programs, for a requirement such as `python=3.9`. None if it cannot be had."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not program:
        return None

    async def create(folder: Path) -> NoRecord:
        argv = [program, "create", *_OPTIONS, f"--prefix={folder}/runtime", requirement]
        require_success(await installer.run(argv, folder), f"Fetching {requirement}")
        return NoRecord()

    try:
        return (await cached("runtime", requirement, create, NoRecord)).folder / "runtime/bin"
    except EnvironmentFault:
        return None
