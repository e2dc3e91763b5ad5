"""Learning which test runs which line, from a runner whose coverage does not say."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tdr.concurrency import task_group
from tdr.languages.results import LineCoverage, RunRequest, TestRun
from tdr.verify.runs import TestRuns

_MOST_RUNS = 8

_Group = frozenset[str]  # the ids of one test's cases


async def run_apart(runs: TestRuns, commit: str, request: RunRequest, groups: Sequence[_Group]) -> TestRun:
    """Each group by itself, joined into one run. Too many groups share one run."""
    if len(groups) > _MOST_RUNS:
        groups = [frozenset().union(*groups)]
    requests = {group: replace(request, select=tuple(sorted(group)), alone=True) for group in groups}
    async with task_group() as tasks:
        started = {group: tasks.create_task(runs.run(commit, each)) for group, each in requests.items()}
    return _joined({group: task.result() for group, task in started.items()})


def _joined(runs: Mapping[_Group, TestRun]) -> TestRun:
    for run in runs.values():
        if run.broken:
            return run
    first = next(iter(runs.values()))
    if len(runs) == 1:
        return first
    tests = {test: run.tests[test] for group, run in runs.items() for test in group & run.tests.keys()}
    paths = {path for run in runs.values() for path in run.coverage}
    coverage = {path: _coverage_of(path, runs) for path in paths}
    return replace(first, tests=tests, coverage=coverage, seconds=max(run.seconds for run in runs.values()))


def _coverage_of(path: str, runs: Mapping[_Group, TestRun]) -> LineCoverage:
    statements: set[int] = set()
    elsewhere: set[int] = set()
    ran_by: dict[int, tuple[str, ...]] = defaultdict(tuple)
    for group, run in runs.items():
        own = run.coverage.get(path, LineCoverage())
        statements |= own.statements
        elsewhere |= own.elsewhere
        for line in own.ran:
            ran_by[line] += tuple(sorted(group))
    return LineCoverage(frozenset(ran_by), frozenset(statements - ran_by.keys()), dict(ran_by), frozenset(elsewhere))
