"""The `go` command in one tree, and the packages that it finds there."""

import asyncio
import os
import posixpath
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from tdr.concurrency import finish_in_thread
from tdr.encoding import decode
from tdr.languages.environments.environment import Environment
from tdr.languages.go.environment.language_environment import UnusableGo, stand_ins, write_overlay
from tdr.languages.parts.runner import read_report
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace.tree import Tree

_RUN_GO = 'cd "./$1" && shift && exec go "$@" >"$0"'


class GoModule(msgspec.Struct, rename="pascal", frozen=True):
    path: str = ""
    dir: str = ""


class LoadFault(msgspec.Struct, rename="pascal", frozen=True):
    err: str
    pos: str = ""  # such as "a.go:3:8", if `go` knows


class GoPackage(msgspec.Struct, rename="pascal", frozen=True):
    """As `go list` describes it, but that `dir` is relative to the tree."""

    import_path: str
    name: str = ""
    dir: str = ""
    module: GoModule = GoModule()
    error: LoadFault | None = None
    deps_errors: tuple[LoadFault, ...] = ()
    embed_files: tuple[str, ...] = ()  # `go` sees that one is missing only if it is asked for them
    ignored_go_files: tuple[str, ...] = ()
    go_files: tuple[str, ...] = ()
    cgo_files: tuple[str, ...] = ()
    invalid_go_files: tuple[str, ...] = ()
    test_go_files: tuple[str, ...] = ()
    x_test_go_files: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    test_imports: tuple[str, ...] = ()
    x_test_imports: tuple[str, ...] = ()

    @property
    def test_files(self) -> list[str]:
        return self._paths(self.test_go_files + self.x_test_go_files)

    @property
    def sources(self) -> list[str]:
        """Those that are built on this machine."""
        return self._paths(self.go_files + self.cgo_files + self.invalid_go_files)

    @property
    def left_out(self) -> list[str]:
        return self._paths(self.ignored_go_files)

    @property
    def faults(self) -> list[LoadFault]:
        """Those that keep it from the compiler."""
        return list(filter(None, (self.error, *self.deps_errors)))

    @property
    def imports_with_tests(self) -> set[str]:
        return {*self.imports, *self.test_imports, *self.x_test_imports}

    def _paths(self, names: Sequence[str]) -> list[str]:
        return [posixpath.normpath(f"{self.dir}/{name}") for name in names]


_FIELDS = ",".join(each.encode_name for each in msgspec.structs.fields(GoPackage))


class NotListed(Exception):
    """`go` cannot tell what the packages are, as when go.mod is broken."""

    def __init__(self, result: ProcessResult) -> None:
        self.result = result


@dataclass(kw_only=True)
class GoTool:
    environment: Environment
    tree: Tree
    scratch: Path
    flags: Sequence[str] = ()  # for every command
    env: Mapping[str, str] = field(default_factory=dict)
    folder: str = "."  # of the tree, in which it runs
    shown: dict[str, bytes] = field(default_factory=dict)  # by path: what `go` reads there, in place of the tree's

    @staticmethod
    @asynccontextmanager
    async def open(
        environment: Environment, tree: Tree, flags: Sequence[str] = (), env: Mapping[str, str] = {}
    ) -> AsyncIterator["GoTool"]:
        for each in environment.language_environments:
            if isinstance(each, UnusableGo):
                raise each.fault
        async with async_scratch_folder() as scratch:
            yield GoTool(environment=environment, tree=tree, scratch=scratch, flags=flags, env=env)

    @property
    def outputs(self) -> Path:
        """The folder that a command may write."""
        return self.scratch / "outputs"

    async def run(
        self, verb: str, words: Sequence[str], *, network: bool = False, seconds: float | None = None
    ) -> ProcessResult:
        """Its output goes through a file, so that none is left out. Raises TooLarge."""
        output = self.outputs / "output"
        overlay = await finish_in_thread(self._prepare)
        argv = ["sh", "-c", _RUN_GO, str(output), self.folder, verb, f"-overlay={overlay}", *self.flags, *words]
        result = await self.environment.run(
            argv,
            self.tree,
            network=network,
            seconds=seconds,
            env=self.env,
            read=[self.scratch],
            write=[self.outputs],
            split=True,
            services=verb == "test",
        )
        return replace(result, output=decode(await asyncio.to_thread(read_report, output)))

    async def packages(self, patterns: Sequence[str]) -> list[GoPackage]:
        result = await self.run("list", ["-e", f"-json={_FIELDS}", *patterns])
        if not result.ok:
            raise NotListed(result)
        return await asyncio.to_thread(read_packages, result.output, self.tree.path)

    def pattern_for(self, folder: str) -> str:
        """What names the package in a folder of the tree."""
        return f"./{posixpath.relpath(f'/{folder}', f'/{self.folder}')}"

    def read(self, path: str) -> bytes:
        """A file as `go` sees it."""
        if path in self.shown:
            return self.shown[path]
        file = Path(os.path.realpath(self.tree.path / path))
        return read_report(file) if file.is_relative_to(self.tree.path) else b""

    def with_own_paths(self, output: str) -> str:
        """With each file named by its path in the tree, where `go` names it in full or by the copy that it read."""
        for number, path in enumerate(self.shown):
            copy = self._copy(number)
            output = output.replace(os.path.relpath(copy, self.tree.path), path).replace(str(copy), path)
        return output.replace(f"{self.tree.path}/", "")

    def _copy(self, number: int) -> Path:
        return self.scratch / f"{number}.go"

    def _prepare(self) -> Path:
        self.outputs.mkdir(exist_ok=True)
        replacements = stand_ins(self.tree)
        for number, (path, content) in enumerate(self.shown.items()):
            copy = self._copy(number)
            copy.write_bytes(content)
            replacements[self.tree.path / path] = copy
        write_overlay(self.scratch / "overlay.json", replacements)
        return self.scratch / "overlay.json"


def read_packages(output: str, root: Path) -> list[GoPackage]:
    """`go list` prints one object after another, each closed at the start of a line."""
    listed = msgspec.json.decode("[" + output.replace("\n}\n{", "\n},{") + "]", type=list[GoPackage])
    return [msgspec.structs.replace(each, dir=os.path.relpath(each.dir, root)) for each in listed if each.dir]


def tested_with(changed: Collection[str], packages: Sequence[GoPackage]) -> list[GoPackage]:
    """The packages whose tests are built with any of those with the `changed` import paths."""
    reached = set(changed)
    while True:
        further = {each.import_path for each in packages if not reached.isdisjoint(each.imports)} - reached
        if not further:
            break
        reached |= further
    return [each for each in packages if each.import_path in reached or not reached.isdisjoint(each.imports_with_tests)]
