"""Which failing tests are not the change's fault. One is excused only if it fails on the base now."""

from collections.abc import Collection
from dataclasses import dataclass, field

from tdr.languages.results import TestRun
from tdr.verify import flakes, hangs
from tdr.verify.runs import TestRuns

_BASE_CHECKS = 5


@dataclass(frozen=True)
class Baseline:
    """The base's results, checked against what the base does at this moment."""

    run: TestRun
    broken_since: list[str] = field(default_factory=list)  # failed there by chance, and always fail on the candidate


async def baseline(runs: TestRuns, candidate: TestRun, also_doubted: Collection[str]) -> Baseline:
    """The base's run may come from the cache, or have met a flake or a service that was down."""
    base = await runs.base_run()
    if not hangs.cut_short(base) <= candidate.passed():  # it may be only slow, and broken by the change
        base = await runs.run_base_again()
    doubted = {*also_doubted, *(test for test in base.tests if _needs_the_base(test, base, candidate))}
    rerun = doubted
    if not base.recalled:  # a run of a moment ago is doubted only where it would excuse a failure
        rerun = doubted & base.failed() & candidate.failed()
    times = _BASE_CHECKS if len(rerun) <= flakes.MAX_TESTS else 1
    seen = await flakes.sample(runs, runs.change.base, rerun, times, hurried=False)
    if base.recalled and any(_is_stale(base.tests[test].outcome, seen[test]) for test in rerun):
        base = await runs.run_base_again()
    return Baseline(base, await _broken_since(runs, base.failed() & candidate.failed(), seen))


async def _broken_since(runs: TestRuns, failing_in_both: set[str], on_the_base: dict[str, set[bool]]) -> list[str]:
    can_pass = sorted(test for test in failing_in_both if True in on_the_base.get(test, ()))
    now = await flakes.sample(runs, runs.change.candidate, can_pass, flakes.BASE_TRIES)
    return [test for test in can_pass if now[test] == {False}]


async def confirmed_red(runs: TestRuns, tests: Collection[str]) -> TestRun:
    """The base's run, made anew if the cache says that one of these tests did not pass there and now it does."""
    base = await runs.base_run()
    if base.recalled:
        red = set(base.tests) - base.passed() - hangs.cut_short(base)
        seen = await flakes.sample(runs, runs.change.base, red.intersection(tests), 1)
        if any(True in outcomes for outcomes in seen.values()):
            return await runs.run_base_again()
    return base


def _needs_the_base(test: str, base: TestRun, candidate: TestRun) -> bool:
    """Whether the verdict on this test rests on what the base did."""
    before, after = base.tests[test], candidate.tests.get(test)
    if after is None:
        return True
    skipped_alike = before.outcome == after.outcome == "skipped" and before.message == after.message
    return after.outcome != "passed" and not skipped_alike


def _is_stale(cached_outcome: str, passes_now: set[bool]) -> bool:
    """A skip can only be confirmed by a whole run."""
    return cached_outcome == "skipped" or passes_now != {cached_outcome == "passed"}
