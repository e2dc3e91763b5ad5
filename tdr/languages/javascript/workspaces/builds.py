"""Running packages' own build scripts in a tree, where something there needs their output."""

import asyncio
import posixpath
import shlex
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from zlib import crc32

from tdr.activities import doing
from tdr.concurrency import finish_in_thread
from tdr.documents import write_json
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.tables import table_at
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.running.launches import parse_record
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.workspaces.absent_outputs import AbsentOutputs, entries_of, is_there
from tdr.languages.javascript.workspaces.linked import linked_packages_in_order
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


@dataclass
class _TreeBuilds:
    """What was built in a tree. One may serve many runs, with a mutant or probes written into it between them."""

    commands: dict[str, bool] = field(default_factory=dict)  # each with whether it first ended well
    stamps: dict[str, int] = field(default_factory=dict)  # of the files that they were run on
    fault: str = ""


class PackageBuilds:
    """Those of one tree."""

    def __init__(self, packages: TreePackages, environment: Environment, tree: Tree) -> None:
        self._packages = packages
        self._workspace = packages.workspace
        self._environment = environment
        self._tree = tree
        self._record = tree.folder / f"builds-{crc32(bytes(tree.path))}.json"  # outside the sandbox; one a project
        self._done = _TreeBuilds()
        self._linked_files: list[str] = []  # of the other projects that are built

    @property
    def fault(self) -> str:
        """That of the first that failed."""
        return self._done.fault

    async def follow_edits(self) -> str:
        """Repeat the tree's builds if its files have changed since. Returns why one no longer works, or ""."""
        self._done = parse_record(await asyncio.to_thread(read_report, self._record) or b"{}", _TreeBuilds)
        if await asyncio.to_thread(self._stamps, self._done.stamps) == self._done.stamps:
            return ""
        for command, has_worked in self._done.commands.items():
            fault = await self._run(command)
            if fault and has_worked:
                return fault
        await finish_in_thread(self._save, self._done.stamps)
        return ""

    async def build_for(self, files: Iterable[str], folders: Collection[str]) -> None:
        """What these files, of the packages in these folders, need."""
        await self._build_linked()
        workspace = self._workspace
        if not any(workspace.scripts(folder).keys() & BUILD_SCRIPTS for folder in workspace.packages):
            return
        absent = AbsentOutputs(self._packages)
        await asyncio.to_thread(absent.search, folders, files)
        wanted = absent.entries | await _ignored(absent.imported, self._tree)
        manager = Package.read(self._packages.content("package.json"), self._packages.paths).manager
        for folder in workspace.dependencies_first(set(map(workspace.owner, wanted))):
            outputs = [path for path in wanted if workspace.owner(path) == folder]
            await self._build(_commands(workspace, manager, folder), outputs)

    async def _build_linked(self) -> None:
        """Other projects of the repository. Their own package managers need not be here, and npm is."""
        for folder, package in (await asyncio.to_thread(linked_packages_in_order, self._packages.content)).items():
            entries = [posixpath.join(folder, entry) for entry in entries_of(ROOT, package)]
            present = await asyncio.to_thread(self._are_there, entries)
            absent = [entry for entry, is_present in zip(entries, present, strict=True) if not is_present]
            names = filter(table_at(package, "scripts").__contains__, BUILD_SCRIPTS)
            if absent:
                self._linked_files += split(await self._tree.git("ls-files", "-z", "--", folder))
                await self._build([script_command("npm", folder, "run", name) for name in names], absent)

    async def _build(self, commands: Iterable[str], outputs: list[str]) -> None:
        """One script after another, until one has written some of the outputs."""
        for command in commands:
            if any(await asyncio.to_thread(self._are_there, outputs)):
                return
            if command not in self._done.commands:
                fault = await self._run(command)
                self._done.commands[command] = not fault
                if not all(await asyncio.to_thread(self._are_there, outputs)):  # else it failed at some later step
                    self._done.fault = self.fault or fault
                await finish_in_thread(self._save, [*self._packages.paths, *self._linked_files])

    def _save(self, paths: Iterable[str]) -> None:
        self._done.stamps = self._stamps(paths)
        write_json(self._record, asdict(self._done))

    def _stamps(self, paths: Iterable[str]) -> dict[str, int]:
        """Of code alone, which is all that is edited."""
        return {path: crc32(read_report(self._tree.path / path)) for path in paths if path.endswith(JAVASCRIPT)}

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
