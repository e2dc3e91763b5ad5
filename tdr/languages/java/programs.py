"""The Maven or the Gradle that builds a project: the release that its wrapper names, or else the machine's."""

import asyncio
import os
import posixpath
import shutil
from dataclasses import dataclass
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.store import NoRecord, cached
from tdr.languages.environments.tables import ini
from tdr.languages.java.build_tools import BuildTool
from tdr.languages.java.sources import TOOLS
from tdr.languages.leftovers import litter


@dataclass(frozen=True)
class BuildProgram:
    path: Path  # with no link in it
    origin: str  # in words

    @property
    def readable(self) -> list[Path]:
        java_home = os.environ.get("JAVA_HOME")
        return [self.path.parents[1], *([Path(java_home)] if java_home else [])]


def require_programs(tool: BuildTool, installer: Installer) -> None:
    """Raises EnvironmentFault with the cure."""
    if not shutil.which("java") and not os.environ.get("JAVA_HOME"):
        raise EnvironmentFault("This is a Java project, and java is not on PATH. Install a JDK, or set JAVA_HOME.")
    if not shutil.which(tool.program) and not _release_named(tool, installer):
        fault = f"This project is built with {tool.title}, has no {tool.wrapper}, and {tool.program} is not on PATH."
        raise EnvironmentFault(f"{fault} Install {tool.title}.")


async def find_program(tool: BuildTool, installer: Installer) -> BuildProgram:
    release, machines = _release_named(tool, installer), shutil.which(tool.program)
    origin = f"the machine's {tool.title}"
    if release:
        try:
            return BuildProgram(await _wrappers_program(tool, release, installer), release)
        except EnvironmentFault:
            if not machines:
                raise
            origin += f", as {tool.wrapper} could not get {release}"
    return BuildProgram(await asyncio.to_thread(Path(machines or tool.program).resolve), origin)


def _release_named(tool: BuildTool, installer: Installer) -> str:
    """Such as "gradle-8.5-bin". Empty if the project has no wrapper."""
    if tool.wrapper not in installer.files:
        return ""
    settings = ini(f"[all]\n{installer.manifests.text(tool.wrapper_settings)}").get("all", {})
    return posixpath.basename(settings.get("distributionurl", "")).removesuffix(".zip")


async def _wrappers_program(tool: BuildTool, release: str, installer: Installer) -> Path:
    """The user's own wrapper may have fetched it already."""
    users_home = Path(os.environ.get(tool.home_variable) or Path.home() / tool.usual_home)
    users = await asyncio.to_thread(_unpacked, tool, release, users_home)
    if users:
        return users
    if TOOLS.is_offline(installer.users_variables, installer.manifests):
        raise EnvironmentFault(f"{tool.title} is set to work offline. Run `./{tool.wrapper} --version` yourself first.")

    async def download(home: Path) -> NoRecord:
        env = {name: value for name, value in installer.users_variables.items() if name == "MVNW_REPOURL"}
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            argv = ["bash" if shutil.which("bash") else "sh", f"./{tool.wrapper}", "--version"]
            result = await installer.run(
                argv, home, tree, config=Config(variables=env), env={tool.home_variable: str(home)}
            )
        own_install = f"run `./{tool.wrapper} --version` yourself, or install {tool.title}"
        require_success(result, f"Fetching {release}", f"Mend {tool.wrapper_settings}", own_install)
        return NoRecord()

    wrapper = [installer.manifests.text(path) for path in (tool.wrapper, tool.wrapper_settings)]
    built = await cached("wrapper", (installer.repository, wrapper), download, NoRecord)
    fetched = await asyncio.to_thread(_unpacked, tool, release, built.folder)
    if not fetched:
        raise EnvironmentFault(f"{tool.wrapper} did not leave {release} where TDR looks. Install {tool.title}.")
    return fetched


def _unpacked(tool: BuildTool, release: str, home: Path) -> Path | None:
    """A link could lead anywhere, and the program's folder is shown to the tests."""
    for name in (release, release.removesuffix("-bin")):
        folder = (home / "wrapper/dists").resolve() / name
        for program in sorted([*folder.glob(f"*/bin/{tool.program}"), *folder.glob(f"*/*/bin/{tool.program}")]):
            if program.resolve().is_relative_to(home.resolve()):
                return program.resolve()
    return None
