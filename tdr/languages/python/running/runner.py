"""Python's tests, through pytest: its own, unittest's and Django's."""

import asyncio
import json
import shlex
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.runner import TestRunner, TooLarge, read_report
from tdr.languages.python.environment.language_environment import python_in
from tdr.languages.python.project_command import Command, Step
from tdr.languages.python.project_command.steps import ROOT, variables_at
from tdr.languages.python.running.django import DJANGO_SETTINGS
from tdr.languages.python.running.events import Forged, Skip
from tdr.languages.python.running.launchers import Launcher
from tdr.languages.python.running.other_platforms import with_other_platforms
from tdr.languages.python.running.report import ProbeReport
from tdr.languages.python.running.request import ProbeRequest, paths_to_collect, probe_request
from tdr.languages.python.running.strays import with_strays
from tdr.languages.results import RunRequest, TestRun
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import async_scratch_folder
from tdr.text import clip, one_line
from tdr.workspace.tree import Tree

PROBE = Path(__file__).parent / "probe"  # the plugins that run inside the tests' process
_MAX_PATHS = 500  # on a command line; the probe selects too


@dataclass(frozen=True)
class PytestRunner(TestRunner):
    options: tuple[str, ...] = ()  # from the project's command; the probe adds its own
    django: str = ""  # the settings module
    exported: tuple[tuple[str, str], ...] = ()  # the variables that the project's command sets
    folder: str = "."  # where pytest starts; the ids of its tests are relative to it
    launcher: Launcher = ()  # inside which pytest starts
    places: tuple[str, ...] = ()  # in which the project's command looks for tests; none if it may look anywhere
    to_find: tuple[str, ...] = field(default=(), repr=False)  # options that stand in for the probe, in `command`
    own: Command = field(default=Command(), repr=False)  # for the layer `own_command`; no run depends on it

    suffixes = (".py",)
    shuffles = True
    property_library = "Hypothesis"

    @property
    def name(self) -> str:
        return "Django" if self.django else "pytest"

    @property
    def framework(self) -> str:
        return "unittest's TestCase classes" if self.launcher else ""

    @property
    def command(self) -> str:
        if self.launcher:
            return self._as_typed("python", *self.launcher)
        return self._as_typed("python", "-m", "pytest", "-q", *self.options, *self.to_find)

    def _as_typed(self, *words: str) -> str:
        return Step("pytest", words, variables=self._exported_with_settings, folder=self.folder).text

    @property
    def _exported_with_settings(self) -> tuple[tuple[str, str], ...]:
        if self.django:
            return ((DJANGO_SETTINGS, self.django), *self.exported)
        return self.exported

    @property
    def variables(self) -> dict[str, str]:
        """For a process that starts in the tree's root."""
        return self._variables_at(".")

    def _variables_at(self, root: str) -> dict[str, str]:
        variables = self._exported_with_settings
        if self.launcher:
            variables += (("TDR_LAUNCHER", json.dumps(self.launcher)),)
        return variables_at(root, variables)

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        run, _ = await self.observe(environment, tree, request)
        if run.errors:
            launcher = "".join(self.launcher[:1])
            run = await asyncio.to_thread(with_strays, run, tree.path / self.folder, launcher, self.places)
        if run.coverage:
            run = await with_other_platforms(run, tree, environment.version_of("python"))
        return run

    async def observe(
        self, environment: Environment, tree: Tree, request: RunRequest, closely: bool = False
    ) -> tuple[TestRun, list[Skip]]:
        """With `closely`, the project's filters are lifted, and each skip comes back with the places that made it."""
        paths = await asyncio.to_thread(paths_to_collect, request.select, tree.path)
        arguments = ["-q", "--tb=short", "--color=no", *self.options, "--maxfail=0"]
        if len(paths) < _MAX_PATHS:
            arguments += paths
        typed = self._as_typed("python", "-m", "pytest", *arguments)
        run = TestRun(command=f"{typed}  # inside {shlex.join(self.launcher)}" if self.launcher else typed)
        if request.select and not paths:
            return run, []
        async with async_scratch_folder() as scratch:
            await finish_in_thread(shutil.copytree, PROBE, scratch / "tdr_probe")
            asked = await asyncio.to_thread(probe_request, request, tree.path, scratch / "report")
            asked = replace(asked, folder=self.folder, closely=closely)
            result = await environment.run(
                ["python", scratch / "tdr_probe/__main__.py", *(a.replace(ROOT, str(tree.path)) for a in arguments)],
                tree,
                network=request.network,
                env={"PYTHONHASHSEED": str(request.seed or 0)} | self._variables_at(str(tree.path)),
                write=[scratch],
                stdin=json.dumps(msgspec.to_builtins(asked)).encode(),
            )
            output = clip(result.output.replace(f"{tree.path}/", ""), 12_000)
            run = replace(run, output=output, seconds=result.seconds)
            run, skips = await asyncio.to_thread(_with_report, run, asked, result, whole=not request.select)
        errors = python_in(environment).compiler_errors(tree)
        if errors:
            run = replace(run, broken=f"the extension does not compile ({one_line(errors[-600:], 600)})", output=errors)
        return run, skips


def pytest_of(runs: CodeRunner) -> PytestRunner | None:
    """None unless TDR itself runs the repository's Python tests."""
    runner = runs.runner_for("module.py")
    return runner if isinstance(runner, PytestRunner) else None


def _with_report(run: TestRun, asked: ProbeRequest, result: ProcessResult, whole: bool) -> tuple[TestRun, list[Skip]]:
    try:
        report = ProbeReport.read(read_report(Path(asked.report)), asked.token)
    except TooLarge as error:
        return replace(run, broken=str(error)), []
    except Forged:
        return replace(run, broken="something other than the test runner wrote to the report"), []
    return report.fill(run, result, whole), report.skips
