"""Mutation under Node. Stryker makes the mutants; TDR runs them, so that only a failing test counts as a kill."""

from collections.abc import Mapping, Sequence

from tdr.findings import NotApplicable
from tdr.languages.diff import FileDiff
from tdr.languages.javascript.mutation import stryker
from tdr.languages.javascript.mutation.trials import ScriptTrials
from tdr.languages.javascript.running.runner import NodeRunner
from tdr.languages.parts.mutator import MutantTrial, Mutation, MutationJob, with_kills_of_base
from tdr.languages.parts.runner import TestRunner
from tdr.languages.results import LineCoverage, TestRun


class JavaScriptMutator:
    async def mutate_changed_lines(self, files: Sequence[FileDiff], job: MutationJob) -> Mutation:
        runner = job.runs.runner_for(files[0].typed_path)
        return await _mutate({file.path: file.lines for file in files}, runner, job, base=None)

    async def mutate_tested_lines(self, paths: Sequence[str], job: MutationJob) -> Mutation:
        suite, base = await job.runs.candidate_run(), await job.runs.base_run()
        lines = {
            path: _lines_run_by(job.new_tests, suite.coverage[path], base.coverage.get(path, LineCoverage()))
            for path in paths
        }
        lines = {path: tested for path, tested in lines.items() if tested}
        return await _mutate(lines, job.runs.runner_for(paths[0]), job, base)


async def _mutate(
    lines: Mapping[str, frozenset[int]], runner: TestRunner, job: MutationJob, base: TestRun | None
) -> Mutation:
    """Given the base's run, the mutants are tried on its tests too."""
    if not isinstance(runner, NodeRunner):
        raise NotApplicable(f"there is no mutation engine for {runner.name}")
    suite = await job.runs.candidate_run()
    mutants = await stryker.list_mutants(lines, job)
    covered = [mutant for mutant in mutants if _is_covered(mutant.trial, suite)]
    uncovered = [mutant.trial for mutant in mutants if not _is_covered(mutant.trial, suite)]
    chosen = sorted(covered, key=lambda mutant: mutant.trial.id)[: job.cap]
    trials = await ScriptTrials(job.runs, runner, job.change.candidate, suite).run(chosen, with_controls=True)
    if base and base.passed():
        on_base = await ScriptTrials(job.runs, runner, job.change.base, base).run(chosen, with_controls=False)
        trials = with_kills_of_base(trials, on_base)
    return Mutation(
        trials=trials + uncovered,
        over_the_cap=len(covered) - len(chosen),
        command=f"Stryker's mutants, each under {runner.name}, at most {job.cap}",
        tools={"stryker": stryker.VERSION},
    )


def _lines_run_by(tests: set[str], coverage: LineCoverage, on_base: LineCoverage) -> frozenset[int]:
    """Vitest does not say which test ran a line, so there the lines that the base missed come first."""
    names_tests = any(map(any, coverage.tests.values()))
    if names_tests:
        return frozenset(line for line in coverage.ran if not tests.isdisjoint(coverage.tests.get(line, ())))
    return coverage.ran - on_base.ran or coverage.ran


def _is_covered(trial: MutantTrial, suite: TestRun) -> bool:
    """Whether the statement that holds its line has run."""
    coverage = suite.coverage.get(trial.path, LineCoverage())
    earlier = [line for line in coverage.statements if line <= trial.line]
    return max(earlier, default=min(coverage.statements, default=0)) in coverage.ran
