"""Which steps of a project's test command the main run of pytest and the linters' layers leave to be run."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from posixpath import basename, normpath

from tdr.languages.change import Change
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.paths import is_test_module
from tdr.languages.python.project_command.as_written import prepare_something
from tdr.languages.python.project_command.options import sort_arguments
from tdr.languages.python.project_command.settings import added_options
from tdr.languages.python.project_command.steps import ROOT, Command, Step
from tdr.languages.python.running.launchers import launcher_of
from tdr.languages.python.running.markers import PYTEST_SETTINGS
from tdr.languages.python.running.runner import PytestRunner
from tdr.languages.python.running.strays import defines_tests
from tdr.languages.python.tool_settings import is_in_use
from tdr.languages.results import Cause, TestRun, names
from tdr.languages.shared.tool_settings import ToolSettings


async def steps_to_run(command: Command, main: PytestRunner, change: Change, runs: CodeRunner) -> list[Step]:
    """A test runner that comes after another program is run again if that program changes the tree."""
    steps: list[Step] = []
    for step in command.steps:
        if step.kind == "install" or await _has_a_layer(step, change):
            continue
        if await _fails_for_known_tests(step, main, change, runs):
            continue
        if not await _main_run_covers(step, main, change, runs):
            steps.append(step)
        elif await prepare_something([each for each in steps if each.kind == "other"], change, runs):
            steps.append(replace(step, kind="pytest"))  # under pytest, unittest's tests too have results of their own
    return steps


async def _has_a_layer(step: Step, change: Change) -> bool:
    """Whether it is a tool that the project has settings for, so that the layer `lint` or `types` runs it."""
    if step.kind != "linter":
        return False
    return is_in_use(step.arguments[0], await ToolSettings.read(change.mirror, change.base))


async def _fails_for_known_tests(step: Step, main: PytestRunner, change: Change, runs: CodeRunner) -> bool:
    """Whether it is the main run's own launcher, whose exit code says nothing while old tests fail."""
    if not main.launcher or step.variables != main.exported:
        return False
    if launcher_of(step, await change.mirror.read_many(change.base, main.launcher[:1])) != main.launcher:
        return False
    return bool((await runs.base_run()).failed() & (await runs.candidate_run()).failed())


async def _main_run_covers(step: Step, main: PytestRunner, change: Change, runs: CodeRunner) -> bool:
    """Whether the main run had all of this step's tests, in the same conditions."""
    if not _runs_tests_like(step, main):
        return False
    arguments = sort_arguments(step.arguments)
    if arguments.exclusions:  # they replace any in the project's settings, and may so let other tests in
        added = added_options(await change.mirror.read_many(change.candidate, PYTEST_SETTINGS))
        if any(word.startswith(("-m", "-k")) for word in added):
            return False
    places = [normpath(path.replace(ROOT, ".")) for path in arguments.paths]
    if not places and step.kind == "pytest":
        return True
    return await _ran_everything_in(places or ["."], await runs.candidate_run(), change)


def _runs_tests_like(step: Step, main: PytestRunner) -> bool:
    """Whether it is a test runner with the main run's folder, variables and options."""
    arguments = sort_arguments(step.arguments)
    if step.folder != "." or step.variables != main.exported or arguments.others:
        return False
    if step.kind == "pytest":
        setup = tuple(word.replace(ROOT, ".") for word in arguments.setup)
        return setup == main.options and bool(main.own.source)
    return step.kind == "unittest"


async def _ran_everything_in(places: Sequence[str], run: TestRun, change: Change) -> bool:
    for place in places:
        if place != "." and not any(names(place, test) for test in run.tests):
            return False
    seen = {result.file for result in run.tests.values()}
    seen.update(path for path, error in run.errors.items() if error.cause is Cause.STRAY)
    inside = [path for path in await change.mirror.files(change.candidate) if _is_within(places, path)]
    unseen = [path for path in inside if _may_have_unseen_tests(path, seen)]
    contents = await change.mirror.read_many(change.candidate, unseen)
    return not await asyncio.to_thread(any, map(defines_tests, contents.values()))


def _is_within(places: Sequence[str], path: str) -> bool:
    return any(place == "." or names(place, path) for place in places)


def _may_have_unseen_tests(path: str, seen: set[str]) -> bool:
    """unittest looks in the `__init__.py` of a package too, and pytest does not."""
    if basename(path) == "__init__.py":
        return "test" in path
    return path.endswith(".py") and is_test_module(path) and path not in seen
