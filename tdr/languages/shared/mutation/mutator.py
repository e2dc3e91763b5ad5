"""The `Mutator` part of a language that tree-sitter reads."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from tdr.languages.diff import FileDiff
from tdr.languages.parts.mutator import Mutation, MutationJob, with_kills_of_base
from tdr.languages.results import LineCoverage, TestRun, file_of
from tdr.languages.shared.grammar import Grammar
from tdr.languages.shared.mutation.mutants import FileMutant, mutants_of
from tdr.languages.shared.mutation.operators import MutationRules
from tdr.languages.shared.mutation.trials import TreeTrials

_Lines = Mapping[str, frozenset[int]]  # by path


@dataclass(frozen=True)
class TreeSitterMutator:
    grammar: Grammar
    rules: MutationRules
    sample = 12

    async def mutate_changed_lines(self, files: Sequence[FileDiff], job: MutationJob) -> Mutation:
        return await self._mutate({file.path: file.lines for file in files}, job, base=None)

    async def mutate_tested_lines(self, paths: Sequence[str], job: MutationJob) -> Mutation:
        suite, base = await job.runs.candidate_run(), await job.runs.base_run()
        return await self._mutate(lines_run_by(job.new_tests, paths, suite, base), job, base)

    def grammar_for(self, path: str, source: bytes) -> Grammar:
        return self.grammar

    async def tests_of(self, path: str, job: MutationJob) -> tuple[str, ...]:
        """What to select, for a fault in this source. Nothing means all, as where coverage names no tests."""
        suite = await job.runs.candidate_run()
        by_line = suite.coverage.get(path, LineCoverage()).tests
        files = {file_of(test) for tests in by_line.values() for test in tests}
        return () if "" in files else tuple(sorted(files))

    async def _mutate(self, lines: _Lines, job: MutationJob, base: TestRun | None) -> Mutation:
        """Given the base's run, the mutants are tried on its tests too."""
        suite = await job.runs.candidate_run()
        mutants = await self._mutants(lines, job, suite)
        covered = [mutant for mutant in mutants if _may_be_noticed(mutant, suite)]
        uncovered = [mutant.trial for mutant in mutants if not _may_be_noticed(mutant, suite)]
        select = {path: await self._selection(path, job) for path in lines}

        trials_on = partial(TreeTrials, runs=job.runs, select=select, cap=job.cap, every_killer=job.every_killer)
        here = trials_on(commit=job.change.candidate, usual=suite)
        trials = await here.run(covered, self.rules.fatal)
        if base and base.passed():
            judged = {trial.id for trial in trials}
            there = trials_on(commit=job.change.base, usual=base)
            on_base = await there.run([mutant for mutant in covered if mutant.trial.id in judged])
            trials = with_kills_of_base(trials, on_base)
        command = f"TDR's mutants, each built and tested, at most {job.cap}; {here.not_compiled} more did not compile"
        return Mutation(trials=trials + uncovered, over_the_cap=len(here.waiting), command=command)

    async def _mutants(self, lines: _Lines, job: MutationJob, suite: TestRun) -> list[FileMutant]:
        here = {path: lines[path] - suite.coverage.get(path, LineCoverage()).elsewhere for path in lines}
        sources = await job.change.mirror.read_many(job.change.candidate, here)
        mutants = await asyncio.to_thread(self._list, sources, here)
        return [mutant for mutant in mutants if job.only is None or mutant.trial.id in job.only]

    async def _selection(self, path: str, job: MutationJob) -> tuple[str, ...]:
        if job.every_killer:
            return tuple(sorted(job.tests))
        return await self.tests_of(path, job)

    def _list(self, sources: Mapping[str, bytes], lines: _Lines) -> list[FileMutant]:
        """In the order of their ids, so that the cap takes the same sample each time."""
        mutants: list[FileMutant] = []
        for path, source in sources.items():
            mutants += mutants_of(path, source, lines[path], self.grammar_for(path, source), self.rules)
        return sorted(mutants, key=lambda mutant: mutant.trial.id)


def lines_run_by(tests: set[str], paths: Sequence[str], suite: TestRun, base: TestRun) -> dict[str, frozenset[int]]:
    """Where coverage does not say which test ran a line, those that the base missed; with none, all that ran."""
    coverage = {path: suite.coverage[path] for path in paths}
    lines = {}
    for path, now in coverage.items():
        if any(map(any, now.tests.values())):
            lines[path] = frozenset(line for line in now.ran if not tests.isdisjoint(now.tests.get(line, ())))
        else:
            lines[path] = now.ran - base.coverage.get(path, LineCoverage()).ran
    if not any(lines.values()):
        lines = {path: now.ran for path, now in coverage.items() if not any(map(any, now.tests.values()))}
    return {path: tested for path, tested in lines.items() if tested}


def has_run(line: int, coverage: LineCoverage) -> bool:
    """Whether the statement that holds a line has."""
    earlier = [start for start in coverage.statements if start <= line]
    return max(earlier, default=min(coverage.statements, default=0)) in coverage.ran


def _may_be_noticed(mutant: FileMutant, suite: TestRun) -> bool:
    """Coverage knows nothing of a constant, so one counts if any of its file has run."""
    coverage = suite.coverage.get(mutant.trial.path, LineCoverage())
    if not mutant.body:
        return bool(coverage.ran)
    return has_run(mutant.trial.line, coverage)
