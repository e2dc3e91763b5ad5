"""Telling a test that the change broke from one that was flaky already, by running it many times."""

from collections.abc import Collection
from enum import Enum, auto

from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.results import RunRequest, TestRun
from tdr.verify.runs import TestRuns

TRIES = 12
BASE_TRIES = 40
MAX_TESTS = 30  # more failures than this are no chance
_MAX_RUNS = 6  # for a runner that cannot repeat within one run
_SLOW_SECONDS = 30


class Flakiness(Enum):
    """Of a test that passed on the base, failed on the candidate, and can pass there."""

    OLD = auto()  # it fails some of the time on the base too
    NEW = auto()  # it fails some of the time, and only on the candidate
    PASSES_ALONE = auto()  # it never fails by itself
    FAILED_ONCE = auto()  # nor did it in a second run of the whole suite


async def sample(
    runs: CodeRunner, commit: str, tests: Collection[str], times: int, hurried: bool = True
) -> dict[str, set[bool]]:
    """For each test, whether it passed, failed or did both when run by itself up to `times` times.

    If `hurried`, slow tests are run fewer times. That must only ever make an excuse harder to get.
    """
    seen: dict[str, set[bool]] = {test: set() for test in tests}
    done = 0
    for _ in range(_MAX_RUNS):
        undecided = sorted(test for test in tests if len(seen[test]) < 2)
        if not undecided or done >= times:
            break
        run = await runs.run(commit, RunRequest(select=tuple(undecided), repeat=times - done))
        passed = run.passed()
        for test in undecided:
            seen[test].update(run.tries.get(test) or [test in passed])
        done += max(map(len, run.tries.values()), default=1)
        if not _is_worth_repeating(run, hurried):
            break
    return seen


def _is_worth_repeating(run: TestRun, hurried: bool) -> bool:
    if run.broken or not run.tests:
        return False
    has_had_its_time = bool(run.tries) or run.seconds > _SLOW_SECONDS
    return not (hurried and has_had_its_time)


async def flaky_on(runs: CodeRunner, commit: str, tests: Collection[str], times: int, hurried: bool = True) -> set[str]:
    """Those that are seen both to pass and to fail."""
    seen = await sample(runs, commit, tests, times, hurried)
    return {test for test, outcomes in seen.items() if len(outcomes) == 2}


async def classify_failures(runs: TestRuns, failing: Collection[str]) -> dict[str, Flakiness]:
    """Of tests that passed on the base and have now failed. One that never passes is left out."""
    if len(failing) > MAX_TESTS:
        return {}
    now = await sample(runs, runs.change.candidate, failing, TRIES)
    can_pass = [test for test in failing if True in now[test]]
    flaky_before = await flaky_on(runs, runs.change.base, can_pass, BASE_TRIES)
    kinds = {}
    for test in can_pass:
        if test in flaky_before:
            kinds[test] = Flakiness.OLD
        else:
            kinds[test] = Flakiness.NEW if False in now[test] else Flakiness.PASSES_ALONE
    return kinds
