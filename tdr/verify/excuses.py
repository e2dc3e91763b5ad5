"""Which failing tests are not the change's fault. One is excused only if it fails on the base now."""

from collections.abc import Collection
from dataclasses import dataclass, field

from tdr.languages.results import TestRun
from tdr.verify import flakes
from tdr.verify.context import Context

_BASE_CHECKS = 5


@dataclass(frozen=True)
class Baseline:
    """The base's results, checked against what the base does at this moment."""

    run: TestRun
    broken_since: list[str] = field(default_factory=list)  # failed there by chance, and always fail on the candidate


async def baseline(context: Context, candidate: TestRun, also_doubted: Collection[str]) -> Baseline:
    """The base's run may come from the cache, or have met a flake or a service that was down."""
    base = await context.base_run()
    doubted = {*also_doubted, *(test for test in base.tests if _needs_the_base(test, base, candidate))}
    rerun = doubted if base.recalled else doubted & base.failed() & candidate.failed()
    times = _BASE_CHECKS if len(rerun) <= flakes.MAX_TESTS else 1
    seen = await flakes.sample(context, context.base, rerun, times, hurried=False)
    if base.recalled and any(_is_stale(base.tests[test].outcome, seen[test]) for test in rerun):
        base = await context.run_base_again()
    can_pass = sorted(test for test in base.failed() & candidate.failed() if True in seen.get(test, ()))
    now = await flakes.sample(context, context.candidate, can_pass, flakes.BASE_TRIES)
    return Baseline(base, [test for test in can_pass if now[test] == {False}])


async def confirmed_red(context: Context, tests: Collection[str]) -> TestRun:
    """The base's run, made anew if the cache says that one of these tests did not pass there and now it does."""
    base = await context.base_run()
    red = set(base.tests) - base.passed() if base.recalled else set()
    seen = await flakes.sample(context, context.base, red.intersection(tests), 1)
    return await context.run_base_again() if any(True in passes for passes in seen.values()) else base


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
