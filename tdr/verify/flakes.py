"""Telling a test that the change broke from one that was flaky already, by running it many times."""

from collections.abc import Collection

from tdr.languages.results import RunRequest
from tdr.verify.context import Context

TRIES = 12
BASE_TRIES = 40
_MAX_RUNS = 6  # for a runner that cannot repeat within one run
MAX_TESTS = 30  # more failures than this are no chance


async def sample(
    context: Context, commit: str, tests: Collection[str], times: int, hurried: bool = True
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
        run = await context.run(commit, RunRequest(select=tuple(undecided), repeat=times - done))
        passed = run.passed()
        for test in undecided:
            seen[test].update(run.tries.get(test) or [test in passed])
        done += max(map(len, run.tries.values()), default=1)
        if run.broken or not run.tests or (hurried and (run.tries or run.seconds > 30)):
            break
    return seen


async def excuses(context: Context, failing: Collection[str]) -> dict[str, str]:
    """Of tests that passed on the base and have now failed: "old" or "new" flakiness, or "alone" if it passes alone."""
    if not failing or len(failing) > MAX_TESTS:
        return {}
    now = await sample(context, context.candidate, failing, TRIES)
    before = await sample(context, context.base, [test for test in failing if True in now[test]], BASE_TRIES)
    return {
        test: "old" if len(seen) == 2 else "new" if False in now[test] else "alone" for test, seen in before.items()
    }
