"""Any language, through the `test` setting: a command that writes JUnit XML, or only exits."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tdr.findings import NotApplicable
from tdr.languages.custom.junit import read_junit
from tdr.languages.parts.runner import ProjectFiles, read_report
from tdr.languages.python.running import runner as python
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestResult, TestRun, cut_short
from tdr.sandbox.scratch import scratch_folder
from tdr.text import clip
from tdr.verify.context import Context
from tdr.verify.layer import LayerReport
from tdr.workspace.tree import Tree

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment

_NO_CANARY = "No must-fail canary can be planted in a `test` command, so its report is taken on trust."
_EXIT_ONLY = (
    "Much weaker than a report: the `test` command gives only an exit code. A test that is skipped, or a process that "
    "ends early with status 0, cannot be seen. Have the command write JUnit XML to {report}."
)


def detect(project: ProjectFiles) -> CommandAdapter | None:
    """A `test` setting, unless it is a plain call of pytest, whose own adapter sees more."""
    return CommandAdapter(project.settings.test) if project.settings.test and not python.detect(project) else None


@dataclass(frozen=True)
class CommandAdapter:
    text: str

    name = "the test command"
    suffixes = ()
    shuffles = False

    @property
    def command(self) -> str:
        return self.text.replace("{report}", '"${TMPDIR:-/tmp}/report.xml"')

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        with scratch_folder() as folder:
            report = folder / "report.xml"
            argv = ["sh", "-c", self.text.replace("{report}", str(report))]
            result = await environment.run(argv, tree, network=request.network, write=[folder])
            output = clip(result.output.replace(f"{tree.path}/", ""), 12_000)
            run = TestRun(command=self.text, output=output, seconds=result.seconds, weakness=_NO_CANARY)
            if result.ended or result.status in (126, 127):
                ending = cut_short(result.ended, result.status)
                return replace(run, broken=f"the test command {ending}: {output[-300:]}")
            if "{report}" in self.text:
                return await asyncio.to_thread(self._with_report, run, report, tree, result.status)
        case = (
            TestResult("passed")
            if result.ok
            else TestResult("failed", message=f"status {result.status}: {output[-600:]}")
        )
        return replace(run, tests={WHOLE_SUITE: case}, weakness=_EXIT_ONLY)

    def _with_report(self, run: TestRun, report: Path, tree: Tree, status: int) -> TestRun:
        try:
            if not (data := read_report(report).replace(os.fsencode(f"{tree.path}/"), b"")):
                return replace(run, broken=f"the test command wrote no report (status {status}): {run.output[-300:]}")
            run = replace(run, tests=read_junit(data, lambda path: os.path.isfile(tree.path / path)))
        except ValueError as error:
            return replace(run, broken=f"the report cannot be read: {error}")
        if status and run.tests and not run.failed():
            return replace(run, broken=f"the report shows no failure, but the command exited with {status}")
        _, _, later = self.text.partition("{report}")[2].partition("&&")
        return replace(run, unfinished=f"`{later.strip()}` did not run") if status and later else run

    async def mutate(self, context: Context) -> LayerReport:
        raise NotApplicable("a `test` command gives no way to mutate the code")
