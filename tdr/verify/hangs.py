"""Telling a test that hangs on the base's code from one that is only slow."""

from collections.abc import Collection
from dataclasses import replace

from tdr.languages.results import PATIENCE, Cause, RunRequest, TestResult, TestRun
from tdr.verify.runs import TestRuns

_MARGIN = 3  # a test hangs if it takes this many times as long as on the candidate


async def run_without_hanging(runs: TestRuns, commit: str, select: tuple[str, ...]) -> TestRun:
    """On a commit with the base's code. A test that hangs there fails, and soon."""
    request = RunRequest(select=select, patience=PATIENCE, only_tests=True)
    run = await _with_files_cut_short(runs, await runs.run(commit, request))
    slow = cut_short(run)
    if not slow:
        return run
    passing_now = (await runs.candidate_run()).passed()
    if passing_now.isdisjoint(run.failed() - slow):  # with another red test, these need not be measured
        slow = await only_slow(runs, commit, slow & passing_now)
    passed = {test: TestResult("passed", run.tests[test].file) for test in slow}
    return replace(run, tests={**run.tests, **passed})


async def _with_files_cut_short(runs: TestRuns, run: TestRun) -> TestRun:
    """Some runners can stop only a whole file. Each of its tests that has no result was then cut short."""
    files = {path: error for path, error in run.errors.items() if error.cause is Cause.LIMIT}
    if not files:
        return run
    tests = (await runs.candidate_run()).tests
    unreported = {test: files[case.file] for test, case in tests.items() if case.file in files}
    return replace(run, tests={**unreported, **run.tests})


def cut_short(run: TestRun) -> set[str]:
    """The tests for which the run had no more patience."""
    return {test for test in run.failed() if run.tests[test].cause is Cause.LIMIT}


async def only_slow(runs: TestRuns, commit: str, cut: Collection[str]) -> set[str]:
    """Of tests that were cut short on the commit and pass on the candidate: those that pass there, given time.

    Even a quick one is tried again, as the machine may have been busy, perhaps in a run that was cached long ago.
    """
    tests = tuple(sorted(cut))
    if not tests:
        return set()
    needed = (await runs.run(runs.change.candidate, RunRequest(select=tests))).seconds
    patience = max(PATIENCE, _MARGIN * needed)
    return (await runs.run(commit, RunRequest(select=tests, patience=patience))).passed().intersection(tests)
