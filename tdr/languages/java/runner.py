"""Running a project's tests with Maven or Gradle. The tool writes the reports, from outside the tests' process."""

import asyncio
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.environment import Environment
from tdr.languages.java.build_tools import BuildTool, tool_for
from tdr.languages.java.reports import compile_errors, read_reports, report_files
from tdr.languages.parts.runner import Listing, RunnerFinder, TestRunner, read_report
from tdr.languages.paths import is_test_path
from tdr.languages.results import Cause, RunRequest, TestResult, TestRun, cause_of_ending, cut_short, file_of
from tdr.languages.shared.side_builder import require_built
from tdr.sandbox import ProcessResult
from tdr.text import clip, one_line, plain
from tdr.workspace.tree import Tree

_MOST_BUILDS = 3
_MOST_SELECTED = 100
_ENDED_EARLY = ("terminated without properly saying goodbye", "Test process encountered an unexpected problem")
_LACKS_A_LIBRARY = "offline mode"
_FIRST_FAULT = ("* What went wrong:", "[ERROR] Failed to execute goal", "[ERROR]")
_WEAKNESS = "No must-fail canary is planted in a Java project. Its build tool notices tests that end their process."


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
        """A file of tests that does not compile is an error, and is set aside so that the others can run."""
        require_built(environment, "java")
        set_aside: dict[str, bytes] = {}
        errors: dict[str, TestResult] = {}
        for _ in range(_MOST_BUILDS):
            run = await self._run_once(environment, tree, request)
            errors = dict(run.errors) | errors
            if not run.errors or not all(map(is_test_path, run.errors)):
                break
            for path in run.errors:
                set_aside[path] = await finish_in_thread(_take_out, tree, path)
        for path, content in set_aside.items():
            await finish_in_thread(tree.write, path, content)
        if set_aside:  # what is left may be too little for the tool
            run = replace(run, broken="")
        return replace(run, errors=errors)

    async def _run_once(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        tool = self.tool
        await finish_in_thread(_remove_reports, tree.path, tool.reports)
        argv = [tool.program, *tool.test_words, *tool.options, *self._selecting(request.select)]
        result = await environment.run(argv, tree, network=request.network)
        output = plain(result.output)
        shown = clip(output.replace(f"{tree.path}/", ""), 12_000)
        run = TestRun(command=self.command, output=shown, seconds=result.seconds, weakness=_WEAKNESS)
        try:
            run = replace(run, tests=await asyncio.to_thread(read_reports, tree.path, tool.reports))
        except ValueError as error:
            return replace(run, broken=f"a report cannot be read: {error}")
        errors = {} if result.ok else compile_errors(output, tree.path)
        return replace(run, errors=errors) if errors else self._judged(run, result)

    def _judged(self, run: TestRun, result: ProcessResult) -> TestRun:
        """Failing tests leave the status at 0, so any other is a fault of the build."""
        if result.ended:
            broken = f"{self.name} {cut_short(result.ended, result.status)}"
            return replace(run, broken=broken, cause=cause_of_ending(result.ended))
        if any(words in result.output for words in _ENDED_EARLY):
            return replace(run, broken="the tests' process ended early")
        if result.ok:
            return run
        if run.failed():  # the project's settings may overrule TDR's option
            return replace(run, unfinished=f"{self.name} did not finish the build")
        cause = Cause.MISSING_MODULE if _LACKS_A_LIBRARY in result.output else Cause.OTHER
        return replace(run, broken=f"{self.name} failed: {_first_fault(run.output)}", cause=cause)

    def _selecting(self, select: Sequence[str]) -> list[str]:
        """Whole classes, where all that is selected is one or lies in one."""
        files = {PurePosixPath(file_of(name)) for name in select}
        if not 0 < len(files) <= _MOST_SELECTED or any(file.suffix != ".java" for file in files):
            return []
        return [self.tool.select_option.format(",".join(sorted(f"*{file.stem}*" for file in files)))]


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


def _first_fault(output: str) -> str:
    said = next((output.partition(words)[2] for words in _FIRST_FAULT if words in output), output[-400:])
    return one_line(said, 400)
