"""The Node to use: the one on PATH, or a newer one that a version manager has installed or that conda-forge has."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packaging.version import Version

from tdr.errors import EnvironmentFault
from tdr.languages.environments.conda_forge import from_conda_forge
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.version_ranges import in_range
from tdr.languages.javascript.environment.node_needs import Firmness, NewerNode, NodeNeed, newer_than

# The variable that names a manager's folder, its default, the folder of versions in it, and the program in each.
_VERSION_MANAGERS = (
    ("NVM_DIR", "~/.nvm", "versions/node", "bin/node"),
    ("FNM_DIR", "~/.local/share/fnm", "node-versions", "installation/bin/node"),
    ("VOLTA_HOME", "~/.volta", "tools/image/node", "bin/node"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs/nodejs", "bin/node"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/node", "bin/node"),
    ("N_PREFIX", "/usr/local", "n/versions/node", "bin/node"),
)


@dataclass(frozen=True)
class ChosenNode:
    program: Path | None = None  # None for the one on PATH
    version: str = ""  # empty until a need has made it matter
    unmet: tuple[NewerNode, ...] = ()  # the needs for a newer one that could not be had, the firmest first

    async def meeting(self, installer: Installer, needs: Sequence[NodeNeed]) -> Self:
        """This one or a newer. Raises EnvironmentFault if nothing could run without one that cannot be had."""
        if not any(need.versions for need in needs):
            return self
        node = replace(self, version=self.version or await installer.installed_version("node"))
        wanted = newer_than(node.version, needs)
        if wanted and not self.unmet:  # else a search has failed already
            node = await node._or_newer(installer, max(wanted, key=lambda each: each.least))
        unmet = newer_than(node.version, [*(each.need for each in self.unmet), *needs])
        node = replace(node, unmet=tuple(unmet))
        if node.shortfall(Firmness.FIRM):
            raise EnvironmentFault(node.shortfall(Firmness.FIRM))
        return node

    def shortfall(self, firmness: Firmness) -> str:
        """What it lacks for a need of at least this firmness, with the cure. Empty if nothing."""
        if not self.unmet or self.unmet[0].need.firmness < firmness:
            return ""
        need, least = self.unmet[0].need, self.unmet[0].least
        return (
            f"{need.who} asks for Node {need.versions}, and this machine has {self.version}. Install Node {least} or "
            "newer, or micromamba, with which TDR gets one from conda-forge"
        )

    async def _or_newer(self, installer: Installer, wanted: NewerNode) -> Self:
        """The oldest that is new enough, or else the nearest to it."""
        newer = await asyncio.to_thread(_on_machine, self.version)
        program = next((newer[version] for version in sorted(newer) if version >= wanted.least), None)
        if not program:
            programs = await from_conda_forge(installer, wanted.conda_requirement)
            program = programs and programs / "node"
        if not program and newer:
            program = newer[max(newer)]
        version = await installer.installed_version(str(program)) if program else ""
        return replace(self, program=program, version=version) if version else self


def _on_machine(above: str) -> dict[Version, Path]:
    return {Version(name): program.resolve() for name, program in _installed() if in_range(name, f">{above}")}


def _installed() -> Iterator[tuple[str, Path]]:
    """Each with the name of its folder, which is its version or an alias."""
    for variable, default, versions, program in _VERSION_MANAGERS:
        home = Path(os.environ.get(variable) or default).expanduser()
        for folder in home.glob(f"{versions}/*"):
            if (folder / program).is_file():
                yield folder.name, folder / program
