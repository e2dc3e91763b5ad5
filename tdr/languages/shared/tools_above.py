"""Linters and type checkers that are set up at the repository's top, for a project that sets up none of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from tdr.findings import Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolOutput, ToolRunner
from tdr.languages.shared.checker import CheckedFiles, Checker, ToolVerdict, paths_of
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.workspace.subfolder import TOP, in_repository, is_within, seen_from


@dataclass(frozen=True)
class NearestTools:
    """A language's `check`, made at the top if only that folder has any of its tools set up."""

    check: Callable[[list[FileDiff], Checker], Awaitable[CheckedFiles]]
    are_set_up: Callable[[ToolSettings], bool]
    need_their_packages: bool = False  # those of the top folder, beside the project's

    async def run(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        own = checker.runner
        root = own.change.mirror.root
        if root == TOP or await asyncio.to_thread(self.are_set_up, await own.settings()):
            return await self.check(files, checker)
        top = _at_the_top(own, self.need_their_packages)
        if not await top.uses(self.are_set_up):
            return await self.check(files, checker)
        checked = await self.check(_from_the_top(root, files), _CheckerAtTheTop(top, checker))
        due = [file for file in files if in_repository(root, file.path) in paths_of(checked.due)]
        return CheckedFiles(due, frozenset(seen_from(root, path) for path in checked.also_read))


def _at_the_top(own: ToolRunner, with_its_packages: bool) -> ToolRunner:
    root = own.change.mirror.root
    change = replace(own.change, mirror=own.change.mirror.whole, files=_from_the_top(root, own.change.files))
    return ToolRunner(change, own.code.at_the_top(with_its_packages), own.sandbox, _from_the_top(root, own.upstream))


def _from_the_top(root: str, files: Iterable[FileDiff]) -> list[FileDiff]:
    return [replace(file, path=in_repository(root, file.path)) for file in files]


@dataclass(frozen=True)
class _CheckerAtTheTop:
    """Takes and gives the repository's paths. The project's `own` checker gets the complaints."""

    runner: ToolRunner
    own: Checker

    async def check(self, tool: CheckTool, paths: Sequence[str] | None) -> ToolVerdict:
        root = self.own.runner.change.mirror.root
        moved = _ToolAtTheTop(
            name=tool.name,
            argv=tool.argv,
            read=tool.read,
            shown=f"(cd {seen_from(root, TOP)} && {tool.shown or ' '.join(tool.argv)})",
            advice=tool.advice,
            doubtful=tool.doubtful,
            tool=tool,
            top=self.runner,
        )
        verdict = await self.own.check(moved, paths)
        return replace(verdict, files_read=frozenset(in_repository(root, path) for path in verdict.files_read))


@dataclass(frozen=True, kw_only=True)
class _ToolAtTheTop(CheckTool):
    """It has only this project's packages, so what it says of other projects does not count."""

    tool: CheckTool
    top: ToolRunner

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        root = runner.change.mirror.root
        if paths is not None:
            paths = [path for path in paths if is_within(root, path)]
        try:
            output = await self.tool.run(self.top, commit, paths)
        except Unavailable:
            if await self._runs_on_the_base(paths):
                raise
            return ToolOutput()  # so it is not meant for this project, and the files are noted as not checked
        own = [each for each in output.complaints if is_within(root, each.path)]
        return ToolOutput(
            [replace(each, path=seen_from(root, each.path)) for each in own],
            frozenset(seen_from(root, path) for path in output.files_read),
        )

    def review_old(self, old: list[Complaint], new: list[Complaint]) -> list[Complaint]:
        return self.tool.review_old(old, new)

    async def _runs_on_the_base(self, paths: Sequence[str] | None) -> bool:
        try:
            return bool((await self.tool.run(self.top, self.top.change.base, paths)).files_read)
        except Unavailable:
            return False
