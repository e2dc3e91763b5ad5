"""Python's `OwnCommand`."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from posixpath import join, normpath, relpath

from tdr.encoding import decode
from tdr.findings import NotApplicable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.environment import Environment
from tdr.languages.identify import language_of
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.own_command import FurtherStep, FurtherSteps, StepSort
from tdr.languages.python.environment.versions import canonical_name
from tdr.languages.python.project_command import find_command
from tdr.languages.python.project_command.as_written import run_as_written
from tdr.languages.python.project_command.coverage_floor import coverage_floor_step
from tdr.languages.python.project_command.options import without_reports
from tdr.languages.python.project_command.programs import builds_environments
from tdr.languages.python.project_command.steps import ROOT, Command, Step
from tdr.languages.python.project_command.steps_to_run import steps_to_run
from tdr.languages.python.running.markers import MARKERS
from tdr.languages.python.running.runner import PytestRunner, pytest_of
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestResult, TestRun, cut_short
from tdr.languages.shared.doctests import rewritten_doctest
from tdr.text import clip, plain
from tdr.workspace.tree import Tree

_SORTS = {
    "pytest": StepSort.LISTS_TESTS,
    "unittest": StepSort.EXIT_CODE,
    "other": StepSort.EXIT_CODE,
    "linter": StepSort.STANDARD,
    "coverage_floor": StepSort.STANDARD,
}
_CHECKING_WORDS = ("test", "check", "spec", "smoke", "e2e", "integration", "accept")  # in the name of a folder
_MAX_SCRIPT_BYTES = 100_000  # that are searched for paths


class PythonOwnCommand:
    async def exists(self, change: Change, runs: CodeRunner) -> bool:
        pytest = pytest_of(runs)
        return bool(pytest and (pytest.own.steps or await coverage_floor_step(pytest.own, change)))

    async def further_steps(self, change: Change, runs: CodeRunner) -> FurtherSteps:
        pytest = pytest_of(runs)
        if not pytest:
            raise NotApplicable("pytest does not run the project's tests")
        command, unapproved_edits = await _command_to_run(pytest.own, change, runs)
        steps = await steps_to_run(command, pytest, change, runs)
        floor = await coverage_floor_step(command, change)
        if floor:
            steps.append(floor)
        if not steps:
            raise NotApplicable(f"the other layers run all that `{command.text}` does")
        return _PythonSteps(replace(command, steps=tuple(steps)), unapproved_edits, pytest.django, change, runs)


async def _command_to_run(of_base: Command, change: Change, runs: CodeRunner) -> tuple[Command, tuple[str, ...]]:
    """The base's command, or the candidate's if it may change that. Also the files of an edit that awaits approval."""
    edits = [file.path for file in change.files if file.path in MARKERS]
    if not of_base.source or not edits:
        return of_base, ()
    paths = await change.mirror.files(change.candidate)
    files = await change.mirror.read_many(change.candidate, MARKERS)
    edited = await asyncio.to_thread(find_command, paths, files, runs.settings.env)
    if edited.steps == of_base.steps:
        return of_base, ()
    unapproved = tuple(path for path in edits if not change.unprotected(path))
    if unapproved:
        return of_base, unapproved
    return edited, ()


@dataclass(frozen=True)
class _PythonSteps:
    command: Command  # with only the steps to run
    unapproved_edits: tuple[str, ...]
    django: str  # the settings module
    change: Change
    runs: CodeRunner

    @property
    def steps(self) -> list[FurtherStep]:
        return [FurtherStep(step.text, self._sort_of(step), step.folder != ".") for step in self.command.steps]

    def _sort_of(self, step: Step) -> StepSort:
        """TDR's own environment and main run stand in for those of tox, unless the `test` setting calls it."""
        if self.command.source and builds_environments(step):
            return StepSort.STANDARD
        return _SORTS[step.kind]

    @property
    def origin(self) -> str:
        if not self.command.source:
            return 'the "test" setting'
        return f"`{self.command.text}` in {self.command.source}"

    async def run(self, commit: str) -> list[TestRun]:
        environment = await self._environment(commit)
        async with self.runs.turns, environment.tree(commit) as tree:
            return [await self._run_step(step, environment, tree) for step in self.command.steps]

    async def named_paths(self) -> set[str]:
        """Those that the steps name, and that the scripts among those name."""
        mirror, base = self.change.mirror, self.change.base
        steps = self._of_kind("other", "unittest")
        named = _paths_named_by(steps)
        scripts = await mirror.read_many(base, [path for path in named if not path.endswith(".py")])
        scripts = {path: content for path, content in scripts.items() if language_of(path, content)}
        if any(step.text == self.command.text for step in steps):  # the command could not be read into steps
            scripts |= await mirror.read_many(base, [self.command.source])
        for content in scripts.values():
            named.update(_possible_paths(decode(content[:_MAX_SCRIPT_BYTES]), "."))
        files = await mirror.files(base)
        return {path for path in named if path in files or _may_hold_checks(path)}

    def rewritten_examples(self, files: Sequence[FileDiff]) -> dict[str, str]:
        checked = _paths_named_by([step for step in self.command.steps if "doctest" in step.words])
        faults = {file.path: rewritten_doctest(file) for file in files if file.path in checked}
        return {path: fault for path, fault in faults.items() if fault}

    def _of_kind(self, *kinds: str) -> list[Step]:
        return [step for step in self.command.steps if step.kind in kinds]

    async def _environment(self, commit: str) -> Environment:
        """With the command's own packages, if a step may need them, and with its linters."""
        if commit == self.change.base:
            environment = await self.runs.base_environment()
        else:
            environment = await self.runs.environment()
        packages = [package for package in self.command.packages if not environment.version_of(canonical_name(package))]
        if packages and self._of_kind("other"):
            environment = await self.runs.environment_with(commit, packages)
        linters = {step.arguments[0] for step in self._of_kind("linter")}
        missing = sorted(linter for linter in linters if not environment.version_of(linter))
        return await environment.with_tools(missing) if missing else environment

    async def _run_step(self, step: Step, environment: Environment, tree: Tree) -> TestRun:
        if step.kind == "pytest":
            pytest = PytestRunner(without_reports(step.arguments), self.django, step.variables, step.folder)
            run = await pytest.run(environment, tree, RunRequest(network=self.runs.network))
            return _with_paths_from_root(run, step.folder)
        result = await run_as_written(step, environment, tree, self.runs.network)
        if result.ok:
            return TestRun(command=step.text, tests={WHOLE_SUITE: TestResult("passed")})
        ending = cut_short(result.ended, result.status) if result.ended else f"status {result.status}"
        output = clip(plain(result.output).replace(f"{tree.path}/", ""), 700) or "no output"
        return TestRun(command=step.text, tests={WHOLE_SUITE: TestResult("failed", message=f"{ending}: {output}")})


def _with_paths_from_root(run: TestRun, folder: str) -> TestRun:
    if folder == ".":
        return run
    tests = {f"{folder}/{test}": replace(result, file=f"{folder}/{result.file}") for test, result in run.tests.items()}
    errors = {f"{folder}/{path}": error for path, error in run.errors.items()}
    return replace(run, tests=tests, errors=errors)


def _paths_named_by(steps: Sequence[Step]) -> set[str]:
    return {path for step in steps for path in _possible_paths(" ".join(step.words), step.folder)}


def _possible_paths(text: str, folder: str) -> Iterator[str]:
    """Each word of a script in any language, taken as a path and as the name of a module."""
    for word in re.findall(r"[\w./-]+", text.replace(ROOT, relpath(".", folder))):
        yield normpath(join(folder, word))
        yield normpath(join(folder, word.replace(".", "/") + ".py"))


def _may_hold_checks(folder: str) -> bool:
    return any(word in folder for word in _CHECKING_WORDS)
