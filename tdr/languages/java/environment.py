"""A Java project's libraries and plugins. They are downloaded once, and the tests then run offline."""

import asyncio
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import (
    EnvironmentRequest,
    LanguageEnvironment,
    ProcessAccess,
    stamps,
)
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.store import NoRecord, cached
from tdr.languages.java.build_tools import GRADLE, GRADLE_INIT_SCRIPT, MAVEN, BuildTool, tool_for
from tdr.languages.java.maven_settings import MavenSettings
from tdr.languages.java.programs import BuildProgram, find_program, require_programs
from tdr.languages.java.roots import BUILD_LOGIC, GRADLE_FILES, POM
from tdr.languages.java.sources import PROGRAM_VARIABLE, TOOLS
from tdr.languages.leftovers import litter
from tdr.languages.paths import is_test_code
from tdr.languages.shared.build_cache import BuildCache
from tdr.languages.shared.side_builder import SideBuilder
from tdr.sandbox.scratch import remove
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree

_GRADLE_OPTIONS = ("--no-daemon", "--no-build-cache", "--console=plain", "-Dorg.gradle.configuration-cache=false")
_QUICK_START = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1"}  # for Maven's own process, which does not live long
_NO_TEST = "*#tdrRunsNoTest"  # Surefire fetches what runs the tests only once it has found a class of them
_OUTPUT_FOLDERS = {POM: ("target",), **dict.fromkeys(GRADLE_FILES, ("build", ".gradle", ".kotlin"))}


@dataclass(frozen=True, kw_only=True)
class JavaEnvironment(LanguageEnvironment):
    """On its PATH, `mvn` or `gradle` is a script that runs the real one offline."""

    scripts: Path
    read: Sequence[Path]
    variables: Mapping[str, str]
    gradle_home: BuildCache | None = None  # Gradle must be able to write it

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        if self.gradle_home:
            self.gradle_home.add_to(tree)
        for folder, name in map(os.path.split, entries):
            outputs = (os.path.join("/", folder, output) for output in _OUTPUT_FOLDERS.get(name, ()))
            tree.litter = [*tree.litter, *(f"{output}/" for output in outputs)]

    def access(self, tree: Tree) -> ProcessAccess:
        homes = [self.gradle_home.folder_in(tree)] if self.gradle_home else []
        variables = dict(self.variables)
        if homes:
            variables[GRADLE.home_variable] = str(homes[0])
        return ProcessAccess(variables=variables, path=[self.scripts], read=[self.scripts, *self.read], write=homes)


class JavaEnvironmentBuilder(SideBuilder):
    language = "java"

    def __init__(self) -> None:
        super().__init__(TOOLS)

    def claims(self, installer: Installer) -> bool:
        """A `test` command gets what its `setup` fetched."""
        return not installer.settings.test and tool_for(installer.files) is not None

    async def require_toolchain(self, installer: Installer) -> None:
        require_programs(tool_for(installer.files) or MAVEN, installer)

    async def install(self, request: EnvironmentRequest) -> LanguageEnvironment:
        installer = request.installer
        tool = tool_for(installer.files) or MAVEN
        settings = await asyncio.to_thread(MavenSettings.of_user)
        download = _Download(installer, tool, await find_program(tool, installer), settings)
        return await (download.with_maven() if tool is MAVEN else download.with_gradle())


@dataclass(frozen=True)
class _Download:
    installer: Installer
    tool: BuildTool
    program: BuildProgram
    settings: MavenSettings

    async def with_maven(self) -> JavaEnvironment:
        def options(folder: Path) -> list[str]:
            file = f"{folder}/settings.xml"
            return ["-B", "-s", file, "-gs", file, f"-Dmaven.repo.local={folder}/repository"]

        async def fill(folder: Path) -> NoRecord:
            await finish_in_thread((folder / "settings.xml").write_text, self.settings.for_installs(), "utf-8")
            words = ["-q", "-Daether.offline.protocols=file", "test", *MAVEN.options, f"-Dtest={_NO_TEST}"]
            await self._run([*options(folder), *words], folder, self.settings.folders, _QUICK_START)
            return NoRecord()

        folder = (await cached("maven", (self._key, self.settings.for_installs()), fill, NoRecord)).folder
        return await self._environment(folder, options(folder), [folder], _QUICK_START)

    async def with_gradle(self) -> JavaEnvironment:
        """The user's own downloads serve too, and stay where they are."""
        caches = Path(os.environ.get(GRADLE.home_variable) or Path.home() / GRADLE.usual_home) / "caches"
        read = [caches / "modules-2"]
        variables = {"GRADLE_RO_DEP_CACHE": str(caches)} if read[0].is_dir() else {}
        if any(b"mavenLocal" in text for text in self.installer.manifests.contents.values()):
            read.append(self.settings.local_repository)
        options = [*_GRADLE_OPTIONS, f"-Dmaven.repo.local={self.settings.local_repository}"]

        async def fill(home: Path) -> None:
            await finish_in_thread((home / "init.gradle").write_text, GRADLE_INIT_SCRIPT)
            await self._run([*options, "-q", "tdrFetch"], home, read, variables | {GRADLE.home_variable: str(home)})
            await finish_in_thread(remove, home / "daemon")

        cache = await BuildCache.open((self._key, variables, GRADLE_INIT_SCRIPT), fill)
        read += self.installer.package_folders
        return replace(await self._environment(cache.warm, options, read, variables), gradle_home=cache)

    @property
    def _key(self) -> object:
        installer = self.installer
        logic = {path: entry.id for path, entry in installer.files.items() if path.partition("/")[0] in BUILD_LOGIC}
        java = Path(os.path.realpath(os.environ.get("JAVA_HOME") or shutil.which("java") or "/"))
        return installer.identity, logic, stamps([self.program.path, java])

    async def _run(self, words: list[str], folder: Path, read: Sequence[Path], env: Mapping[str, str]) -> None:
        installer, program = self.installer, self.program
        config = Config(variables={PROGRAM_VARIABLE: str(program.path), **env})
        offline = await asyncio.to_thread(TOOLS.is_offline, installer.users_variables, installer.manifests)
        argv = [str(program.path), *words]
        if offline:
            argv.append("--offline")
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            if not any(map(is_test_code, installer.files)):
                await finish_in_thread(tree.write, "src/test/java/FirstTest.java", "class FirstTest {}\n")
            readable = [*program.readable, *read]
            result = await installer.run(argv, folder, tree, config=config, read=readable, offline=offline)
        own_install = f"run `{self.tool.program} test` yourself, as TDR uses what that fetches"
        require_success(result, f"Preparing the tests with {self.tool.title}", "Mend the build", own_install)

    async def _environment(
        self, folder: Path, options: list[str], read: list[Path], variables: Mapping[str, str]
    ) -> JavaEnvironment:
        script = f'#!/bin/sh\nexec {shlex.join([str(self.program.path), "--offline", *options])} "$@"\n'

        async def write(scripts: Path) -> NoRecord:
            await finish_in_thread((scripts / self.tool.program).write_text, script)
            await finish_in_thread((scripts / self.tool.program).chmod, 0o755)
            return NoRecord()

        return JavaEnvironment(
            key=folder,
            description=[f"Java, built with {self.program.origin}"],
            scripts=(await cached("script", script, write, NoRecord)).folder,
            read=[*self.program.readable, *read],
            variables=variables,
        )
