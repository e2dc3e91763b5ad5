"""Running packages' own build scripts in a tree, where something there needs their output."""

import asyncio
import shlex
from collections.abc import Collection, Iterable, Iterator

from tdr.activities import doing
from tdr.languages.environments.environment import Environment
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.workspaces.absent_outputs import AbsentOutputs, is_there
from tdr.languages.javascript.workspaces.members import ROOT, NpmWorkspace
from tdr.languages.javascript.workspaces.tree_packages import TreePackages
from tdr.languages.parts.runner import read_report
from tdr.text import plain
from tdr.workspace.objects import joined, split
from tdr.workspace.tree import Tree

# In the order in which they are tried.
BUILD_SCRIPTS = ("build", "prepare", "compile", "prepack", "prepublish", "postinstall")


def script_command(manager: str, folder: str, *arguments: str) -> str:
    """Shell text that calls the package manager in a package's folder."""
    command = shlex.join([manager, *arguments])
    return f"(cd {shlex.quote(folder)} && {command})" if folder else command


class PackageBuilds:
    """Those of one tree."""

    def __init__(self, packages: TreePackages, environment: Environment, tree: Tree) -> None:
        self._packages = packages
        self._workspace = packages.workspace
        self._environment = environment
        self._tree = tree
        self._done: list[str] = []  # commands
        self._sources: list[bytes] | None = None
        self.fault = ""  # of the first that failed

    async def build_for(self, files: Iterable[str], folders: Collection[str]) -> None:
        """What these files, of the packages in these folders, need."""
        workspace = self._workspace
        if not any(workspace.scripts(folder).keys() & BUILD_SCRIPTS for folder in workspace.packages):
            return
        absent = AbsentOutputs(self._packages)
        await asyncio.to_thread(absent.search, folders, files)
        wanted = absent.entries | await _ignored(absent.imported, self._tree)
        for folder in workspace.dependencies_first(set(map(workspace.owner, wanted))):
            await self._build(folder, [path for path in wanted if workspace.owner(path) == folder])

    async def follow_edits(self, sources: Collection[str]) -> None:
        """Build again, if these files have changed since the last call."""
        contents = await asyncio.to_thread(lambda: [read_report(self._tree.path / path) for path in sources])
        if self._sources not in (None, contents):
            for command in self._done:
                await self._run(command)
        self._sources = contents

    async def _build(self, folder: str, outputs: list[str]) -> None:
        """One script after another, until one has written some of the outputs."""
        manager = Package.read(self._packages.content("package.json"), self._packages.paths).manager
        for command in _commands(self._workspace, manager, folder):
            if any(await asyncio.to_thread(self._are_there, outputs)):
                return
            if command not in self._done:
                self._done.append(command)
                fault = await self._run(command)
                if not all(await asyncio.to_thread(self._are_there, outputs)):  # else it failed at some later step
                    self.fault = self.fault or fault

    def _are_there(self, outputs: list[str]) -> list[bool]:
        return [is_there(self._tree.path, path) for path in outputs]

    async def _run(self, command: str) -> str:
        """What went wrong, or "" if nothing did."""
        with doing("building packages"):
            result = await self._environment.run(["sh", "-c", command], self._tree, env={"CI": "1"}, services=False)
        if result.ok:
            return ""
        said = plain(result.output).replace(f"{self._tree.path}/", "")[-1500:].strip()
        return f"`{command}`, whose output the tests need, failed\n{said}"


def _commands(workspace: NpmWorkspace, manager: str, folder: str) -> Iterator[str]:
    """The root's scripts may build a member that has none."""
    has_own = workspace.scripts(folder).keys() & BUILD_SCRIPTS
    place = folder if has_own else ROOT
    for name in filter(workspace.scripts(place).__contains__, BUILD_SCRIPTS):
        yield script_command(manager, place, "run", name)


async def _ignored(paths: Collection[str], tree: Tree) -> set[str]:
    """An import leaves out the suffix that a rule such as `parser.js` has, and the slash of `dist/`."""
    if not paths:
        return set()
    spellings = {f"./{path}{ending}": path for path in paths for ending in ("", "/", ".js", ".ts")}
    env = {"GIT_LITERAL_PATHSPECS": "0"}  # this command refuses the setting; "./" does its work
    ok = (0, 1, 128)  # the last for a path behind a link
    listing = await tree.git("check-ignore", "-z", "--no-index", "--stdin", stdin=joined(spellings), env=env, ok=ok)
    return {spellings[name] for name in split(listing) if name in spellings}
