"""Testing the tree that a merge would give, since two sides that each pass can fail together."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from tdr.errors import EnvironmentFault
from tdr.languages.results import WHOLE_SUITE, names
from tdr.verify import Policy, TestRun, check_base, missing_package, run_tests
from tdr.workspace.workspace import Workspace

RERUNS = 3
_MAX_SELECTED = 100  # with more failures than this, a rerun takes the whole suite


@dataclass(frozen=True)
class MergedTestsResult:
    broken: dict[str, str] = field(default_factory=dict)  # tests or test files that the merge breaks, with their errors
    already_red: list[str] = field(default_factory=list)  # these fail without the merge too
    flaky: list[str] = field(default_factory=list)  # these failed, and passed when run again
    none_passed: bool = False  # so the run shows nothing about the merge


@dataclass(frozen=True)
class MergedTests:
    policy: Policy
    workspace: Workspace
    touched: Collection[str] | None = None  # the paths that the merge changes; with None, every project is run

    async def judge(self, merged: str, own: str) -> MergedTestsResult:
        """What fails on `merged` and not on the user's `own` commit. EnvironmentFault if the tests cannot tell."""
        run = await self._first_run(merged)
        red = _failures(run)
        red_once = await self.failing_on(own, red)
        already_red = await self.failing_on(own, red_once)  # one bad run excuses nothing
        if WHOLE_SUITE in already_red:
            raise EnvironmentFault(f"The test command fails with and without the merge: {red[WHOLE_SUITE]}")
        suspects = red.keys() - already_red
        broken = await self._confirm(merged, suspects)
        flaky = [] if broken else sorted(suspects)
        none_passed = not suspects and not run.passed()
        errors = {test: red[test] for test in sorted(broken)}
        return MergedTestsResult(errors, sorted(already_red), flaky, none_passed)

    async def failing_on(self, commit: str, tests: Collection[str]) -> set[str]:
        """Those of these tests that fail in a new run of the commit's whole suite."""
        if not tests:
            return set()
        failures = _failures(await self._run(commit))
        return {test for test in tests if any(names(failure, test) for failure in failures)}

    async def _first_run(self, commit: str) -> TestRun:
        with suppress(EnvironmentFault):  # as for a test file that cannot be imported, which may be the merge's doing
            return await check_base(commit, self.policy, self.workspace, self.touched)  # cached by tree
        run = await self._run(commit)
        missing = await missing_package(run, commit, self.policy, self.workspace)
        if missing:
            raise EnvironmentFault(missing)
        return run

    async def _confirm(self, commit: str, suspects: set[str]) -> set[str]:
        """Those that keep failing: by themselves, which is quick to see, or else among the other tests."""
        if WHOLE_SUITE not in suspects and len(suspects) <= _MAX_SELECTED:
            alone = await self._never_passing(commit, suspects, select=sorted(suspects))
            if alone:
                return alone
        return await self._never_passing(commit, suspects, select=[])

    async def _never_passing(self, commit: str, tests: set[str], select: list[str]) -> set[str]:
        for _ in range(RERUNS):
            if not tests:
                break
            run = await self._run(commit, select)
            tests = {test for test in tests if not _passes(test, run)}
        return tests

    async def _run(self, commit: str, select: Collection[str] = ()) -> TestRun:
        return await run_tests(commit, self.policy, self.workspace, select=tuple(select), touched=self.touched or ())


def _failures(run: TestRun) -> dict[str, str]:
    if run.broken:
        return {WHOLE_SUITE: run.broken}
    cases = {test: run.tests[test] for test in run.failed()} | dict(run.errors)
    return {name: case.message for name, case in cases.items()}


def _passes(name: str, run: TestRun) -> bool:
    """Whether a test, all of a file or the whole suite ran and passed."""
    failed = [failure for failure in _failures(run) if name == WHOLE_SUITE or names(name, failure)]
    passed = [test for test in run.passed() if name == WHOLE_SUITE or names(name, test)]
    return bool(passed) and not failed and not run.broken
