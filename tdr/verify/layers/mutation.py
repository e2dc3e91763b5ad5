"""The tests notice small faults that are put into the changed lines."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from tdr.findings import Finding, Mender, NotApplicable
from tdr.languages.change import Change
from tdr.languages.identify import is_code, language_of
from tdr.languages.language import Language
from tdr.languages.parts.mutator import Mutation, MutationJob, Mutator
from tdr.task import Kind
from tdr.verify import turned_green
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.mutation_score import score
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns

_PathsByLanguage = dict[Language, list[str]]


async def check(change: Change, policy: Policy, runs: TestRuns) -> LayerReport:
    await suite.require_green(runs)
    if not runs.runner.suffixes:
        raise NotApplicable(f"there is no mutation engine for {runs.runner.name}")
    paths = await _paths_by_language(policy, runs)
    lacking = _languages_without_a_mutator(change)
    if lacking and not paths:
        raise NotApplicable(f"there is no mutation engine for {lacking}")
    if not paths:
        raise NotApplicable("the changed lines offer nothing to mutate")
    report = await _judge(paths, change, policy, runs)
    if lacking:
        return replace(report, notes=[*report.notes, f"Not mutated, as there is no engine for it: {lacking}."])
    return report


def _languages_without_a_mutator(change: Change) -> str:
    """Their names, of those in which a source has changed."""
    changed = {file.language for file in change.sources() if file.lines}
    return ", ".join(sorted(language.name for language in changed if language and not language.mutator))


async def _judge(paths: _PathsByLanguage, change: Change, policy: Policy, runs: TestRuns) -> LayerReport:
    try:
        report = score(await _mutate_all(paths, change, policy, runs), policy)
    except NotApplicable:
        findings = await _tests_that_prove_nothing(change, policy, runs)
        if not findings:
            raise
        return LayerReport(findings=findings)
    if report.figures["survived"] and not report.findings:
        return replace(report, findings=await _tests_that_prove_nothing(change, policy, runs))
    return report


async def _mutate_all(paths: _PathsByLanguage, change: Change, policy: Policy, runs: TestRuns) -> Mutation:
    """Each language gets an equal share of the cap."""
    if not (await runs.candidate_run()).passed():
        raise NotApplicable("there is no passing test that could kill a mutant")
    mutators = {language: language.mutator for language in paths if language.mutator}
    cap = policy.settings.thresholds.mutants
    mutations = []
    for number, (language, mutator) in enumerate(mutators.items()):
        share = len(range(number, cap, len(mutators)))  # as if dealt out in turn
        job = await _job(language, share, change, runs)
        mutations.append(await _mutate(mutator, paths[language], job, policy, runs))
    return _joined(mutations)


async def _paths_by_language(policy: Policy, runs: TestRuns) -> _PathsByLanguage:
    """The changed sources that can be mutated; for a change of tests alone, all that the run covered."""
    if policy.kind is Kind.TESTS:
        languages = {path: language_of(path) for path in (await runs.candidate_run()).coverage}
    else:
        languages = {file.path: file.language for file in await runs.mutable()}
    paths: _PathsByLanguage = {}
    for path, language in languages.items():
        if language and language.mutator:
            paths.setdefault(language, []).append(path)
    return paths


async def _job(language: Language, cap: int, change: Change, runs: TestRuns) -> MutationJob:
    """Its new tests are the passing ones that the base lacks; with none, those in changed files."""
    run, base = await runs.candidate_run(), await runs.base_run()
    changed = {file.path for file in change.files}
    new_tests = run.passed() - base.tests.keys()
    new_tests = new_tests or {test for test in run.passed() if run.tests[test].file in changed}
    tests = {test for test in run.passed() if not _is_in_another_language(run.tests[test].file, language)}
    return MutationJob(change=change, runs=runs, tests=tests, new_tests=new_tests & tests, cap=cap)


def _is_in_another_language(path: str, language: Language) -> bool:
    return is_code(path) and language_of(path) is not language


async def _mutate(mutator: Mutator, paths: Sequence[str], job: MutationJob, policy: Policy, runs: TestRuns) -> Mutation:
    if policy.kind is Kind.TESTS:
        return await mutator.mutate_tested_lines(paths, job)
    return await mutator.mutate_changed_lines([file for file in await runs.mutable() if file.path in paths], job)


def _joined(mutations: Sequence[Mutation]) -> Mutation:
    return Mutation(
        trials=[trial for mutation in mutations for trial in mutation.trials],
        over_the_cap=sum(mutation.over_the_cap for mutation in mutations),
        command="; ".join(mutation.command for mutation in mutations),
        tools={name: version for mutation in mutations for name, version in mutation.tools.items()},
    )


async def _tests_that_prove_nothing(change: Change, policy: Policy, runs: TestRuns) -> list[Finding]:
    """A short function has too few mutants to show up an empty test, and `red_green` asks only of a feature or fix."""
    if policy.kind in (Kind.FEATURE, Kind.FIX, Kind.TESTS) or not await asyncio.to_thread(_changes_a_function, change):
        return []
    return [replace(finding, mender=Mender.REVIEWER) for finding in await turned_green.need_only_a_name(runs.whole)]


def _changes_a_function(change: Change) -> bool:
    for file in change.sources():
        reader = file.language and file.language.new_tests
        if reader and file.lines and reader.changes_a_function(file):
            return True
    return False


LAYER = Layer(tier=2, stage=Stage.STRESSING, check=check, per_project=True)
