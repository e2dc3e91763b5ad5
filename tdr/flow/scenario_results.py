"""Whether each of a job's scenarios has a test that passed."""

import asyncio
from dataclasses import replace

from tdr.findings import Mender
from tdr.flow import scenarios, work
from tdr.flow.run import JobRun
from tdr.languages.identify import is_code
from tdr.languages.paths import is_test_path
from tdr.languages.results import file_of
from tdr.task import Kind
from tdr.verify import Evidence, Reason, Verdict


async def passing_tests(run: JobRun, evidence: Evidence) -> dict[str, list[str]]:
    """Each scenario's passing tests. Tests that the task brings are their own scenarios."""
    ids = [test for test, outcome in evidence.tests.items() if outcome == "passed"]
    passed = scenarios.PassedTests(ids)
    selected = {selector: passed.selected_by(selector) for selector in run.own_tests}
    own = {selector: tests for selector, tests in selected.items() if tests}
    wanted = run.spec.failure_modes if run.own_tests else run.spec.all_scenarios
    if not wanted or run.kind == Kind.DOCS:
        return own

    changed = {change.path for change in await work.changes(run) if is_test_path(change.path)}
    with_results = set(filter(is_code, map(file_of, ids)))  # a source file may hold its own tests
    files = await run.mirror.read_many(run.work.head, changed | with_results)
    matched = await asyncio.to_thread(scenarios.match, wanted, files)
    return own | {scenario: passed.of(tests) for scenario, tests in matched.items()}


async def requiring_scenarios(run: JobRun, evidence: Evidence) -> Evidence:
    """A scenario with no passing test turns an acceptance into a rejection."""
    if evidence.verdict != Verdict.ACCEPTED:
        return evidence
    reasons = [_untested(scenario) for scenario, tests in (await passing_tests(run, evidence)).items() if not tests]
    return replace(evidence, verdict=Verdict.REJECTED, reasons=reasons) if reasons else evidence


def _untested(scenario: str) -> Reason:
    message = f'No passing test is named for "{scenario}". Add one.'
    return Reason("scenarios", message, kind="untested_scenario", subject=scenario, mender=Mender.REVIEWER)
