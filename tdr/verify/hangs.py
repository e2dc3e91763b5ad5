"""Telling a test that hangs on the base's code from one that is only slow."""

from dataclasses import replace

from tdr.languages.results import PATIENCE, Cause, RunRequest, TestResult, TestRun
from tdr.verify.runs import TestRuns

_MARGIN = 3  # a test hangs if it takes this many times as long as on the candidate


async def run_without_hanging(runs: TestRuns, commit: str, select: tuple[str, ...]) -> TestRun:
    """On a commit with the base's code. A test that hangs there fails, and soon."""
    run = await runs.run(commit, RunRequest(select=select, patience=PATIENCE))
    return await with_slow_tests_passed(runs, commit, run)


def cut_short(run: TestRun) -> set[str]:
    """The tests for which the run had no more patience."""
    return {test for test in run.failed() if run.tests[test].cause is Cause.LIMIT}


async def _slow_among(runs: TestRuns, commit: str, run: TestRun) -> set[str]:
    """The tests that were cut short in this run of the commit, and that pass there once they are given time."""
    if not cut_short(run):
        return set()
    tests = tuple(sorted(cut_short(run) & (await runs.candidate_run()).passed()))
    if not tests:
        return set()
    patience = _MARGIN * (await runs.run(runs.change.candidate, RunRequest(select=tests))).seconds
    if patience <= PATIENCE:
        return set()
    return (await runs.run(commit, RunRequest(select=tests, patience=patience))).passed().intersection(tests)


async def with_slow_tests_passed(runs: TestRuns, commit: str, run: TestRun) -> TestRun:
    """So that they are not taken for red."""
    passed = {test: TestResult("passed", run.tests[test].file) for test in await _slow_among(runs, commit, run)}
    return replace(run, tests={**run.tests, **passed})
