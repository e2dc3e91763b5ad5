"""Telling a test that hangs on the base's code from one that is only slow."""

from collections.abc import Collection

from tdr.languages.results import PATIENCE, Cause, RunRequest, TestRun
from tdr.verify.runs import TestRuns

_MARGIN = 3  # a test hangs if it takes this many times as long as on the candidate


def cut_short(run: TestRun) -> set[str]:
    """The tests for which the run had no more patience."""
    return {test for test in run.failed() if run.tests[test].cause is Cause.LIMIT}


async def only_slow(runs: TestRuns, commit: str, tests: Collection[str]) -> set[str]:
    """Of tests that were cut short on the commit and pass on the candidate: those that pass there, given time."""
    if not tests:
        return set()
    select = tuple(sorted(tests))
    patience = _MARGIN * (await runs.run(runs.change.candidate, RunRequest(select=select))).seconds
    if patience <= PATIENCE:
        return set()
    return (await runs.run(commit, RunRequest(select=select, patience=patience))).passed().intersection(tests)
