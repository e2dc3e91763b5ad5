"""Running a linter or a type checker on one commit, and reading what it says."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from tdr.encoding import decode, encode
from tdr.findings import Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.environment import Environment
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.shared.tool_settings import ToolSettings, is_settings_file
from tdr.sandbox import ProcessResult, Sandbox
from tdr.text import clip, plain
from tdr.workspace.subfolder import mirror_at
from tdr.workspace.tree import Tree

if TYPE_CHECKING:
    from tdr.languages.parts.code_runner import CodeRunner

_MAX_OUTPUT_MIB = 4  # what the sandbox keeps whole


@dataclass(frozen=True)
class Complaint:
    path: str
    line: int
    message: str
    line_text: str = ""
    about_whole_file: bool = False  # so its line says little, and may move with any edit
    is_fatal: bool = False  # the tool checked no more of that file


@dataclass(frozen=True)
class ToolOutput:
    complaints: list[Complaint] = field(default_factory=list)
    files_read: frozenset[str] = frozenset()


@dataclass
class ToolRunner:
    """Where the tools for one change run, and what the repository says about them."""

    change: Change
    code: "CodeRunner"
    sandbox: Sandbox
    upstream: Sequence[FileDiff] = ()  # the changed sources of the other projects that this one may use
    _settings: dict[str, ToolSettings] = field(default_factory=dict)  # by commit

    async def settings(self) -> ToolSettings:
        """The base's, since a change does not choose its own checks."""
        return await self._settings_of(self.change.base)

    async def uses(self, is_set_up: Callable[[ToolSettings], bool]) -> bool:
        """Whether the base has a tool set up, unless an edit that a person unprotected gives it up."""
        if not await asyncio.to_thread(is_set_up, await self.settings()):
            return False
        edited = [file.path for file in self.change.files if is_settings_file(file.path)]
        if any(map(self.change.unprotected, edited)):
            return await asyncio.to_thread(is_set_up, await self._settings_of(self.change.candidate))
        return True

    async def inherits(self, is_set_up: Callable[[ToolSettings], bool]) -> bool:
        """Whether a folder above the project has a tool set up. Ask only of one that looks there by itself."""
        mirror = self.change.mirror
        for folder in PurePosixPath(mirror.root).parents:
            settings = await ToolSettings.read(mirror_at(mirror, str(folder)), self.change.base)
            if await asyncio.to_thread(is_set_up, settings):
                return True
        return False

    async def _settings_of(self, commit: str) -> ToolSettings:
        if commit not in self._settings:
            self._settings[commit] = await ToolSettings.read(self.change.mirror, commit)
        return self._settings[commit]


def _all_given(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    return given


@dataclass(frozen=True, kw_only=True)
class CheckTool:
    """One command line of a tool. A subclass may find the program in another way."""

    name: str
    argv: tuple[str, ...]  # the paths to check follow
    read: Callable[[str], list[Complaint]]  # from its standard output; may raise ValueError or KeyError
    files_read: Callable[[ProcessResult, Sequence[str]], Sequence[str]] = _all_given
    package: str = ""  # that TDR supplies if the project lacks it
    statuses: tuple[int, ...] = (0, 1)  # with any other exit status, it did not finish
    shown: str = ""  # its command for people, where `argv` wraps that in a script
    advice: str = ""  # follows each of its complaints
    doubtful: bool = False  # the project does not run it so, and a reviewer may clear what it finds

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        """On those of the paths that the commit has, or with None on what its settings name. Raises Unavailable."""
        if paths is None:
            return await self._run(runner, commit, [])
        files = await runner.change.mirror.files(commit)
        present = [f"./{path}" for path in paths if path in files]
        if not present:
            return ToolOutput()
        return await self._run(runner, commit, present)

    def review_old(self, old: list[Complaint], new: list[Complaint]) -> list[Complaint]:
        """The old complaints that are worth counting. Raises Unavailable if they show that nothing was checked."""
        return old

    async def _run(self, runner: ToolRunner, commit: str, paths: list[str]) -> ToolOutput:
        environment = await runner.code.environment()
        if self.package and not await self._is_the_projects(runner, environment):
            environment = await environment.with_tools([self.package])
        return await self._run_in(environment, commit, paths)

    async def _is_the_projects(self, runner: ToolRunner, environment: Environment) -> bool:
        return bool(environment.version_of(self.package))

    async def _prepare(self, environment: Environment, tree: Tree, paths: Sequence[str]) -> None:
        """Add to a fresh tree what the tool needs there."""

    async def _run_in(self, environment: Environment, commit: str, paths: list[str]) -> ToolOutput:
        async with environment.tree(commit) as tree:
            await self._prepare(environment, tree, paths)
            result = await environment.run([*self.argv, *paths], tree, split=True, services=False)
            return await asyncio.to_thread(self._output, result, tree.path, paths)

    def _output(self, result: ProcessResult, root: Path, given: Sequence[str]) -> ToolOutput:
        if len(encode(result.output)) > _MAX_OUTPUT_MIB << 20:
            raise self._could_not_run(f"it wrote more than {_MAX_OUTPUT_MIB} MiB")
        said = result.ended or clip(plain(result.errors + result.output).strip(), 800)
        try:
            complaints = self.read(result.output)
            files = self.files_read(result, given)
        except (ValueError, KeyError):
            raise self._could_not_run(said) from None
        failed_in_silence = result.status and not complaints
        if result.ended or result.status not in self.statuses or failed_in_silence:
            raise self._could_not_run(said)
        return ToolOutput(placed(complaints, root), frozenset(_relative(path, root) for path in files))

    def _could_not_run(self, reason: str) -> Unavailable:
        return Unavailable(f'{self.name} could not run: {reason}\nMend its set-up, or list the layer under "waive".')


def complaints_matching(pattern: str, output: str) -> list[Complaint]:
    """The pattern's groups are a path, a line and a message."""
    rows = re.findall(pattern, output, re.MULTILINE)
    return [Complaint(path, int(line), message) for path, line, message in rows]


def not_formatted(path: str, line: int = 1) -> Complaint:
    return Complaint(path, line, "the file is not formatted.", about_whole_file=True)


def placed(complaints: list[Complaint], root: Path) -> list[Complaint]:
    """With the text of their lines, and with no trace of the folder that the tool ran in."""
    paths = {complaint.path for complaint in complaints}
    lines = {path: _lines_of(root / path) for path in paths}
    placed = []
    for complaint in complaints:
        text = b"".join(lines[complaint.path][complaint.line - 1 : complaint.line])
        path = _relative(complaint.path, root)
        message = complaint.message.replace(f"{root}/", "")
        placed.append(replace(complaint, path=path, message=message, line_text=decode(text).strip()))
    return placed


def _lines_of(file: Path) -> list[bytes]:
    """None of a link, a pipe or a huge file, which the tool's plugins could have left."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_SOURCE_BYTES:
        return []
    return file.read_bytes().splitlines()


def _relative(path: str, root: Path) -> str:
    return os.path.relpath(root / path, root)
