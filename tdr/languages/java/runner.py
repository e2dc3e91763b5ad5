"""Running a project's tests with Maven or Gradle. The tool writes the reports, from outside the tests' process."""

import asyncio
import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.environment import Environment
from tdr.languages.java.build_tools import BuildTool, tool_for
from tdr.languages.java.classes import ClassFiles, never_compiled
from tdr.languages.java.endings import is_out_of_time, judged
from tdr.languages.java.reports import compile_errors, read_reports, report_files
from tdr.languages.parts.runner import Listing, RunnerFinder, TestRunner, read_report
from tdr.languages.paths import is_test_path
from tdr.languages.results import Cause, RunRequest, TestResult, TestRun, UnbuiltCode, file_of
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.languages.shared.side_builder import require_built
from tdr.text import clip, plain
from tdr.workspace.tree import Tree

_MOST_BUILDS = 3
_MOST_SELECTED = 100
_WEAKNESS = "No must-fail canary is planted in a Java project. Its build tool notices tests that end their process."
_HANGS = TestResult("failed", message="it does not end in time", cause=Cause.LIMIT)
_NO_CLASS = UnbuiltCode("the build makes no class of it. Put it in the sources of a module that is built")


@dataclass(frozen=True)
class JavaRunner(TestRunner):
    tool: BuildTool

    @property
    def name(self) -> str:
        return self.tool.title

    @property
    def command(self) -> str:
        return shlex.join([self.tool.program, *self.tool.test_words])

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        require_built(environment, "java")
        sources = await asyncio.to_thread(ClassFiles, tree.path)
        run = await self._run_what_compiles(environment, tree, request)
        unbuilt = await asyncio.to_thread(list, never_compiled(request.origins, sources))
        return replace(run, unbuilt={path: [_NO_CLASS] for path in unbuilt})

    async def _run_what_compiles(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        """A file of tests that does not compile is an error, and is set aside so that the others can run."""
        set_aside: dict[str, bytes] = {}
        errors: dict[str, TestResult] = {}
        for _ in range(_MOST_BUILDS):
            run = await self._run_once(environment, tree, request)
            errors = dict(run.errors) | errors
            faulty = [path for path, error in run.errors.items() if error.exception == NOT_COMPILED]
            if not faulty or not all(map(is_test_path, faulty)):
                break
            for path in faulty:
                set_aside[path] = await finish_in_thread(_take_out, tree, path)
        for path, content in set_aside.items():
            await finish_in_thread(tree.write, path, content)
        return replace(run, errors=errors)

    async def _run_once(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        tool, files = self.tool, _selected_files(request.select)
        await finish_in_thread(_remove_reports, tree.path, tool.reports)
        argv = [tool.program, *tool.test_words, *tool.options, *self._selecting(files, request.patience)]
        result = await environment.run(argv, tree, network=request.network)
        output = plain(result.output)
        shown = clip(output.replace(f"{tree.path}/", ""), 12_000)
        run = TestRun(command=self.command, output=shown, seconds=result.seconds, weakness=_WEAKNESS)
        if files and request.patience and is_out_of_time(output):
            return replace(run, errors={path: replace(_HANGS, file=path) for path in files})
        try:
            run = replace(run, tests=await asyncio.to_thread(read_reports, tree.path, tool.reports))
        except ValueError as error:
            return replace(run, broken=f"a report cannot be read: {error}")
        errors = {} if result.ok else compile_errors(output, tree.path)
        return replace(run, errors=errors) if errors else judged(run, result, self.name)

    def _selecting(self, files: Sequence[str], patience: float | None) -> list[str]:
        """The tools can limit only a whole process of tests, so a whole suite gets no such limit."""
        if not files:
            return []
        options = [self.tool.select_option.format(",".join(f"*{PurePosixPath(file).stem}*" for file in files))]
        if patience:
            options.append(self.tool.patience_option.format(math.ceil(patience)))
        return options


class JavaFinder(RunnerFinder):
    def find(self, listing: Listing) -> JavaRunner | None:
        tool = tool_for(listing.paths)
        return JavaRunner(tool) if tool else None


def _remove_reports(root: Path, pattern: str) -> None:
    """Those that the commit holds, or an earlier build left."""
    for file in report_files(root, pattern):
        if file.parent.resolve().is_relative_to(root):
            file.unlink()


def _take_out(tree: Tree, path: str) -> bytes:
    file = tree.locate(path)
    content = read_report(file)
    file.unlink(missing_ok=True)
    return content


def _selected_files(select: Sequence[str]) -> list[str]:
    """None, unless all that is selected is a class or lies in one."""
    files = sorted(set(map(file_of, select)))
    if len(files) > _MOST_SELECTED or not all(file.endswith(".java") for file in files):
        return []
    return files
