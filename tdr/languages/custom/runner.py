"""Any language, through the `test` setting: a command that writes JUnit XML, or only exits."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.languages.custom.junit import read_junit
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.runner import TestRunner, read_report
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestResult, TestRun, cause_of_ending, cut_short
from tdr.sandbox.scratch import async_scratch_folder
from tdr.text import clip
from tdr.workspace.tree import Tree

_REPORT = "{report}"  # in the setting, where the report's path goes
_CANNOT_START = (126, 127)  # a shell's statuses for a program that is not executable, or not there
_NO_CANARY = "No must-fail canary can be planted in a `test` command, so its report is taken on trust."
_EXIT_ONLY = (
    "Much weaker than a report: the `test` command gives only an exit code. A test that is skipped, or a process that "
    "ends early with status 0, cannot be seen. Have the command write JUnit XML to {report}."
)


@dataclass(frozen=True)
class CommandRunner(TestRunner):
    text: str

    @property
    def name(self) -> str:
        return "the test command"

    @property
    def command(self) -> str:
        return self.text.replace(_REPORT, '"${TMPDIR:-/tmp}/report.xml"')

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        async with async_scratch_folder() as folder:
            report = folder / "report.xml"
            argv = ["sh", "-c", self.text.replace(_REPORT, str(report))]
            result = await environment.run(argv, tree, network=request.network, write=[folder])
            output = clip(result.output.replace(f"{tree.path}/", ""), 12_000)
            run = TestRun(command=self.text, output=output, seconds=result.seconds, weakness=_NO_CANARY)
            if result.ended or result.status in _CANNOT_START:
                broken = f"the test command {cut_short(result.ended, result.status)}: {output[-300:]}"
                return replace(run, broken=broken, cause=cause_of_ending(result.ended))
            if _REPORT in self.text:
                return await asyncio.to_thread(self._with_report, run, report, tree.path, result.status)
        case = TestResult("passed")
        if not result.ok:
            case = TestResult("failed", message=f"status {result.status}: {output[-600:]}")
        return replace(run, tests={WHOLE_SUITE: case}, weakness=_EXIT_ONLY)

    def _with_report(self, run: TestRun, report: Path, root: Path, status: int) -> TestRun:
        try:
            xml = read_report(report).replace(os.fsencode(f"{root}/"), b"")
            if not xml:
                return replace(run, broken=f"the test command wrote no report (status {status}): {run.output[-300:]}")
            run = replace(run, tests=read_junit(xml, lambda path: os.path.isfile(root / path)))
        except ValueError as error:
            return replace(run, broken=f"the report cannot be read: {error}")
        if not status:
            return run
        if run.tests and not run.failed():
            return replace(run, broken=f"the report shows no failure, but the command exited with {status}")
        after_the_report = self.text.partition(_REPORT)[2]
        later_steps = after_the_report.partition("&&")[2].strip()
        return replace(run, unfinished=f"`{later_steps}` did not run") if later_steps else run
