"""What the project's own test command runs, beyond TDR's run of its tests, passes too."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tdr.concurrency import task_group
from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.change import Change
from tdr.languages.edited_tests import rewritten_since
from tdr.languages.meaning import same_meaning
from tdr.languages.parts.own_command import FurtherStep, FurtherSteps, StepSort
from tdr.languages.registry import languages
from tdr.languages.results import WHOLE_SUITE, TestResult, TestRun, names
from tdr.settings import SETTINGS_FILES
from tdr.text import one_line
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.runs import TestRuns
from tdr.verify.step_results import StepResults

_ADVICE = (
    'Give it what it needs with "setup", "services" or "env", or set "test" to a command that can run here. '
    f'To go without it, set "waive": ["own_command"]. These go in {SETTINGS_FILES}.'
)


@dataclass
class _Outcome:
    results: list[StepResults] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


async def check(runs: TestRuns) -> LayerReport:
    outcome = await runs.shared(_judge_all)
    passed = sum(len(each.new.passed()) for each in outcome.results)
    return LayerReport(
        findings=outcome.findings,
        command=" && ".join(_in_a_list(each.step) for each in outcome.results),
        figures={"steps": len(outcome.results), "passed": passed},
        notes=outcome.notes,
    )


async def further_results(runs: TestRuns) -> dict[str, TestResult]:
    """The candidate's tests that the command ran beyond the main run, each with a pass if it had one."""
    if "own_command" in (*runs.policy.waive, *runs.settings.waive):
        return {}
    try:
        outcome = await runs.shared(_judge_all)
    except (NotApplicable, Unavailable):
        return {}
    results: dict[str, TestResult] = {}
    for each in outcome.results:
        for test, result in each.new.tests.items():
            has_passed = test in results and results[test].outcome == "passed"
            if test != WHOLE_SUITE and not has_passed:
                results[test] = result
    return results


def _in_a_list(step: FurtherStep) -> str:
    return f"({step.text})" if step.changes_folder else step.text


async def _judge_all(runs: TestRuns) -> _Outcome:
    outcome = _Outcome()
    for command in await _commands(runs):
        await _judge(command, runs.change, outcome)
    return outcome


async def _commands(runs: TestRuns) -> list[FurtherSteps]:
    """One for each language whose command has steps left to run. NotApplicable if there is none."""
    parts = {language.name: language.own_command for language in languages() if language.own_command}
    why_none = NotApplicable(f"the project has no further test command for {' or '.join(parts).title()}")
    commands = []
    for part in parts.values():
        if await part.exists(runs.change, runs):
            await suite.require_green(runs)
            try:
                commands.append(await part.further_steps(runs.change, runs))
            except NotApplicable as reason:
                why_none = reason
    if not commands:
        raise why_none
    return commands


async def _judge(command: FurtherSteps, change: Change, outcome: _Outcome) -> None:
    """Adds to the outcome. A failure counts if it comes twice."""
    before, after = await _run_on_both(command, change)
    results = _paired(command, before, after)
    outcome.results += results
    outcome.notes += [note for each in results for note in each.notes()]
    faults = _faults(results, change)
    again = {}
    if faults:
        again = _faults(_paired(command, before, await command.run(change.candidate)), change)
        outcome.notes += [f"{subject} failed once, and not again." for _, subject in sorted(faults.keys() - again)]
    repeated = [fault for key, fault in faults.items() if key in again]
    for fault in repeated:
        outcome.findings.append(replace(fault, protected=fault.protected or command.unapproved_edits))
    if not repeated:
        _require_judged(command, results)
        outcome.findings += await asyncio.to_thread(_rewritten_tests, command, before, change)
        outcome.findings += await _rewritten_scripts(command, before, change)


async def _run_on_both(command: FurtherSteps, change: Change) -> tuple[list[TestRun], list[TestRun]]:
    """The base's runs and the candidate's. Exit codes of 0 need no comparison, and stand for both."""
    if any(step.sort is StepSort.LISTS_TESTS for step in command.steps):
        async with task_group() as group:
            on_candidate = group.create_task(command.run(change.candidate))
            on_base = group.create_task(command.run(change.base))
        return on_base.result(), on_candidate.result()
    after = await command.run(change.candidate)
    if any(run.failed() for run in after):
        return await command.run(change.base), after
    return after, after


def _paired(command: FurtherSteps, before: Sequence[TestRun], after: Sequence[TestRun]) -> list[StepResults]:
    return [StepResults(*each) for each in zip(command.steps, before, after, strict=True)]


def _faults(results: Sequence[StepResults], change: Change) -> dict[tuple[int, str], Finding]:
    """By the step's number and the fault's subject."""
    return {(number, fault.subject): fault for number, each in enumerate(results) for fault in each.faults(change)}


def _require_judged(command: FurtherSteps, results: Sequence[StepResults]) -> None:
    for each in results:
        why = one_line(each.why_unjudged(), 800)
        if why and each.step.sort is not StepSort.STANDARD:
            raise Unavailable(f"`{each.step.text}`, from {command.origin}, cannot be judged: {why}. {_ADVICE}")


def _rewritten_tests(command: FurtherSteps, before: Sequence[TestRun], change: Change) -> list[Finding]:
    """Of the tests that the steps found in files which are otherwise free to change."""
    edits = [file for file in change.files if file.role != "test" and not change.unprotected(file.path)]
    faults = {}
    for run in before:
        for file in edits:
            fault = rewritten_since(run, file)
            if fault:
                faults[file.path] = fault
    faults |= command.rewritten_examples(edits)
    return [
        Finding(f"{path} holds tests, and {fault}.", "own_command_test_rewritten", path=path, protected=(path,))
        for path, fault in faults.items()
    ]


async def _rewritten_scripts(command: FurtherSteps, before: Sequence[TestRun], change: Change) -> list[Finding]:
    """Run the steps with the base's version of the files that they name, where the change has edited those."""
    paths = await asyncio.to_thread(_edited_among, await command.named_paths(), change)
    if not paths:
        return []
    restored = await change.overlay(change.candidate, change.base, paths)
    faults = _faults(_paired(command, before, await command.run(restored)), change)
    why = f"This is with {', '.join(paths)} as on the base, so the change's edit there hides a failure."
    return [
        Finding(f"{fault.message} {why}", "own_command_script_rewritten", subject=fault.subject, protected=paths)
        for fault in faults.values()
    ]


def _edited_among(places: set[str], change: Change) -> tuple[str, ...]:
    """The old files in these places whose meaning the change alters without permission."""
    paths = []
    for file in change.files:
        is_named = any(names(place, file.path) for place in places)
        if is_named and file.old is not None and not change.unprotected(file.path) and not same_meaning(file):
            paths.append(file.path)
    return tuple(paths)


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check, per_project=True, uses_packages=True)
