"""The projects that share one root folder, and running the tests of all of them as one suite."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tdr.errors import EnvironmentFault
from tdr.languages.environments.environment import Environment
from tdr.languages.identify import is_code, language_of
from tdr.languages.language import Language
from tdr.languages.parts.runner import TestRunner
from tdr.languages.registry import languages
from tdr.languages.results import Cause, LineCoverage, RunRequest, TestResult, TestRun, file_of
from tdr.settings import SETTINGS_FILES
from tdr.workspace.tree import Tree


@dataclass(frozen=True)
class Project:
    """Code in one folder whose tests one runner runs."""

    runner: TestRunner
    language: Language | None = field(repr=False)  # None for the `test` setting, which may run any

    def holds(self, path: str) -> bool:
        return self.language in (None, language_of(path))


@dataclass(frozen=True)
class Projects(TestRunner):
    """The projects whose tests judge a change, as one test runner.

    With no members, TDR cannot run the tests. Whatever needs them is then a fault of the set-up, and never a pass.
    """

    members: tuple[Project, ...]
    unknown_test: str = ""  # with no members: one of the tests that cannot be run

    @property
    def _runners(self) -> list[TestRunner]:
        return [project.runner for project in self.members]

    def runner_for(self, path: str) -> TestRunner:
        """That of the file's project. A file that is in none may matter to any, so it gets them all."""
        for project in self.members:
            if project.holds(path):
                return project.runner
        return self

    @property
    def name(self) -> str:
        return " and ".join(runner.name for runner in self._runners) or "an unknown test runner"

    @property
    def command(self) -> str:
        self.require_a_runner()
        return " && ".join(runner.command for runner in self._runners)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(suffix for runner in self._runners for suffix in runner.suffixes)

    def measures(self, path: str) -> bool:
        return any(runner.measures(path) for runner in self._runners)

    @property
    def shuffles(self) -> bool:
        return any(runner.shuffles for runner in self._runners)

    @property
    def isolates(self) -> bool:
        return any(runner.isolates for runner in self._runners)

    @property
    def property_library(self) -> str:
        return " or ".join(runner.property_library for runner in self._runners if runner.property_library)

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        self.require_a_runner()
        if len(self.members) == 1:
            return _with_causes(await self.members[0].runner.run(environment, tree, request))
        runs = []
        for project in self.members:
            share = _share_of(project, request)
            if share.select or not request.select:
                runs.append(await project.runner.run(environment, tree, share))
        return _with_causes(merge_runs(runs))

    def require_a_runner(self) -> None:
        if self.members:
            return
        example = self.unknown_test or "this repository's"
        language = language_of(self.unknown_test)
        advice = language.runners.advice if language and language.runners else ""
        raise EnvironmentFault(
            f'TDR does not know how to run tests such as {example}. Set "test" in {SETTINGS_FILES}, to a command '
            f"that runs all the tests and writes JUnit XML to {{report}}. {advice}".strip()
        )


def _share_of(project: Project, request: RunRequest) -> RunRequest:
    """What one of several projects is asked. A selected folder or data file goes to each."""
    select = tuple(name for name in request.select if project.holds(file_of(name)) or not is_code(file_of(name)))
    cover = tuple(filter(project.runner.measures, request.cover))
    return replace(request, select=select, cover=cover, repeat=1)  # not every runner can repeat, so none does


def merge_runs(runs: Sequence[TestRun]) -> TestRun:
    """The runs of several projects as one, which is believed only if each of them is."""
    return functools.reduce(_merge_two, runs) if runs else TestRun(command="")


def _merge_two(first: TestRun, second: TestRun) -> TestRun:
    at_fault = first if first.broken else second
    return TestRun(
        command="; ".join(filter(None, (first.command, second.command))),
        tests={**first.tests, **second.tests},
        errors={**first.errors, **second.errors},
        broken=at_fault.broken,
        cause=at_fault.cause,
        outside=first.outside + second.outside,
        coverage=_joint_coverage(first.coverage, second.coverage),
        subprocesses=first.subprocesses or second.subprocesses,
        canary=first.canary and second.canary,
        ran_to_the_end=all(run.canary or run.ran_to_the_end for run in (first, second)),
        own_order=first.own_order or second.own_order,
        rewrote=first.rewrote + second.rewrote,
        recalled=first.recalled or second.recalled,
        unbuilt={**first.unbuilt, **second.unbuilt},
        unmeasured=first.unmeasured or second.unmeasured,
        weakness=first.weakness or second.weakness,
        unfinished=first.unfinished or second.unfinished,
        tools={**first.tools, **second.tools},
        output=first.output + second.output,
        seconds=first.seconds + second.seconds,
    )


def _joint_coverage(first: Mapping[str, LineCoverage], second: Mapping[str, LineCoverage]) -> dict[str, LineCoverage]:
    """Two suites may run different lines of one file."""
    joint = {**first, **second}
    for path in first.keys() & second.keys():
        one, other = first[path], second[path]
        ran = one.ran | other.ran
        tests = {line: (*one.tests.get(line, ()), *other.tests.get(line, ())) for line in {*one.tests, *other.tests}}
        joint[path] = replace(other, ran=ran, missed=other.missed - ran, tests=tests)
    return joint


def _with_causes(run: TestRun) -> TestRun:
    """Each language is asked about each error, since one project's tests can start another language's programs."""
    return replace(
        run,
        tests={test: _with_cause(case) for test, case in run.tests.items()},
        errors={path: _with_cause(error) for path, error in run.errors.items()},
        cause=_cause_of(run.broken) if run.cause is Cause.OTHER else run.cause,
    )


def _with_cause(case: TestResult) -> TestResult:
    if case.outcome == "passed" or case.cause is not Cause.OTHER:
        return case
    return replace(case, cause=_cause_of(case.message))


def _cause_of(message: str) -> Cause:
    for language in languages():
        cause = language.runners.cause_of(message) if language.runners else Cause.OTHER
        if cause is not Cause.OTHER:
            return cause
    return Cause.OTHER
