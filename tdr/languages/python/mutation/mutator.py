"""Mutation under pytest: says what to mutate and on which tests. The workers of `inside` make and try the mutants."""

import asyncio
import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.findings import Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.parts.mutator import MutantTrial, Mutation, MutationJob, with_kills_of_base
from tdr.languages.python.mutation.workers import PACKAGE, JobFolder, MutationWorkers
from tdr.languages.python.running.runner import PROBE, PytestRunner, pytest_of
from tdr.languages.results import LineCoverage, TestRun
from tdr.sandbox.scratch import async_scratch_folder


@dataclass(frozen=True)
class _Target:
    """A file's lines to mutate, and what they replace."""

    lines: frozenset[int]
    before: bytes = b""
    removed: frozenset[int] = frozenset()


@dataclass(frozen=True, kw_only=True)
class _Round:
    """The mutants of some files, each tried on some tests of one commit."""

    targets: Mapping[str, _Target]
    commit: str
    suite: TestRun  # of that commit, with coverage
    tests: set[str]
    only: list[str] | None = None  # the ids of the mutants, if an earlier round has chosen them


class PythonMutator:
    sample = 24

    async def mutate_changed_lines(self, files: Sequence[FileDiff], job: MutationJob) -> Mutation:
        suite = await job.runs.candidate_run()
        targets = {}
        for file in files:
            lines = file.lines - suite.coverage.get(file.path, LineCoverage()).elsewhere
            if lines:
                targets[file.path] = _Target(lines, file.before, file.removed)
        only = None if job.only is None else sorted(job.only)
        round_ = _Round(targets=targets, commit=job.change.candidate, suite=suite, tests=job.tests, only=only)
        return _mutation(*await _try(round_, job), job)

    async def mutate_tested_lines(self, paths: Sequence[str], job: MutationJob) -> Mutation:
        suite, base = await job.runs.candidate_run(), await job.runs.base_run()
        tested = {path: _lines_run_by(job.new_tests, suite.coverage[path]) for path in paths}
        targets = {path: _Target(lines) for path, lines in tested.items() if lines}
        first = _Round(targets=targets, commit=job.change.candidate, suite=suite, tests=job.new_tests)
        trials, over_the_cap = await _try(first, job)
        judged = [trial.id for trial in trials if trial.outcome in ("killed", "survived")]
        second = replace(first, commit=job.change.base, suite=base, tests=base.passed(), only=judged)
        on_base, _ = await _try(second, job)
        return _mutation(with_kills_of_base(trials, on_base), over_the_cap, job)


def _mutation(trials: list[MutantTrial], over_the_cap: int, job: MutationJob) -> Mutation:
    command = f"TDR's mutation engine over pytest, covering tests only, at most {job.cap} mutants"
    return Mutation(trials=trials, over_the_cap=over_the_cap, command=command)


async def _try(round_: _Round, job: MutationJob) -> tuple[list[MutantTrial], int]:
    """The trials, and the number of mutants over the cap."""
    runner = pytest_of(job.runs)
    if not runner or not round_.targets or not round_.tests:
        return [], 0
    async with async_scratch_folder() as path:
        await finish_in_thread(_write_job, path, round_, job, runner)
        folder = JobFolder(path)
        try:
            await MutationWorkers(job.runs, round_.commit, folder, runner.variables).finish_the_job()
        except Unavailable:
            if round_.commit != job.change.base:  # the base's tests need not be able to kill anything
                raise
        return await asyncio.to_thread(folder.trials, round_.suite)


def _write_job(folder: Path, round_: _Round, job: MutationJob, runner: PytestRunner) -> None:
    """As `inside/job.py` reads it."""
    shutil.copytree(Path(__file__).with_name("inside"), folder / PACKAGE)
    for shared in ("plain_run.py", "launch.py"):
        shutil.copy(PROBE / shared, folder / PACKAGE)
    files = {}
    for number, (path, target) in enumerate(round_.targets.items()):
        (folder / f"before-{number}").write_bytes(target.before)
        coverage = round_.suite.coverage.get(path, LineCoverage())
        files[path] = {
            "lines": list(target.lines),
            "removed": list(target.removed),
            "before": f"before-{number}",
            "tests": dict(_tests_by_statement(coverage, target.lines, round_.tests)),
            "users": sorted(_all_tests(coverage, coverage.tests) & round_.tests),
        }
    # Examples go before properties, and then new tests before old ones.
    ranks = {test: (round_.suite.tests[test].is_property, test not in job.new_tests) for test in sorted(round_.tests)}
    described = {
        "options": runner.options,
        "cap": job.cap,
        "only": round_.only,
        "every_killer": job.every_killer,
        "subprocesses": round_.suite.subprocesses,
        "ranks": ranks,
        "files": files,
    }
    (folder / "job.json").write_text(json.dumps(described))


def _statements(coverage: LineCoverage, last_line: int) -> list[range]:
    """The lines of each statement, which is taken to reach as far as the next."""
    firsts = sorted(coverage.statements)
    return [range(first, following) for first, following in pairwise([*firsts, last_line + 1])]


def _all_tests(coverage: LineCoverage, lines: Collection[int]) -> set[str]:
    return {test for line in lines for test in coverage.tests.get(line, ())}


def _lines_run_by(tests: set[str], coverage: LineCoverage) -> frozenset[int]:
    """All lines of the statements that these tests run."""
    lines: set[int] = set()
    for statement in _statements(coverage, max(coverage.statements, default=0)):
        if not tests.isdisjoint(coverage.tests.get(statement.start, ())):
            lines.update(statement)
    return frozenset(lines)


def _tests_by_statement(
    coverage: LineCoverage, lines: frozenset[int], tests: set[str]
) -> Iterator[tuple[int, list[str]]]:
    """Which of the tests run each statement that holds one of the lines. "" is an import or a subprocess."""
    for statement in _statements(coverage, max(lines)):
        if statement.start in coverage.ran and not lines.isdisjoint(statement):
            ran_it = _all_tests(coverage, statement) or {""}
            yield statement.start, [test for test in ran_it if not test or test in tests]
