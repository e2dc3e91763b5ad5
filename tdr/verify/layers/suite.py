"""What passed on the base still passes, in the base's version of the tests and in the candidate's; new tests pass."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from tdr.concurrency import task_group
from tdr.findings import Finding, NotRun, Unavailable
from tdr.languages.paths import is_test_code
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestRun
from tdr.languages.setup_faults import uninstalled_package, unusable_base
from tdr.redaction import redact
from tdr.verify import excuses, flakes
from tdr.verify.base_version import BaseVersion, run_base_version
from tdr.verify.comparison import lost_tests
from tdr.verify.details import ExcusedTest, SuiteDetails
from tdr.verify.edited_tests.judging import judge
from tdr.verify.flakes import Flakiness
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.runs import TestRuns
from tdr.verify.suite_findings import SuiteResults, not_passing, unbelievable

_SLOW_SECONDS = 10  # a longer suite is worth a first look at the changed tests alone


async def check(runs: TestRuns) -> LayerReport:
    return await runs.shared(_judge)


async def require_green(runs: TestRuns) -> None:
    """For a layer that means nothing unless the candidate's own tests pass."""
    try:
        report = await check(runs.whole)
    except Unavailable:
        raise NotRun("not run, as the suite could not be judged") from None
    if not report.details.green:
        raise NotRun("not run, as the suite did not pass")


async def _judge(runs: TestRuns) -> LayerReport:
    early_rejection = await _first_look(runs)
    if early_rejection:
        return early_rejection
    async with task_group() as group:
        group.create_task(_require_a_sound_base(runs))
        group.create_task(runs.candidate_run())
        base_version = await runs.shared(run_base_version)
    base, candidate = await runs.base_run(), await runs.candidate_run()
    environment = await runs.environment()
    _require_comparable(runs, base, candidate, uninstalled_package(candidate, environment))
    if candidate.broken:
        return _report(runs, base, candidate, [unbelievable(candidate)])
    old_failures = base.failed() & candidate.failed()
    if old_failures and environment.shortfall:
        raise Unavailable(f"{min(old_failures)} fails on the base too, perhaps because {environment.shortfall}.")

    results = await _confirmed_results(runs, base, candidate, base_version)
    flakiness = await _flakiness(runs, results)
    findings = await asyncio.to_thread(results.findings, flakiness)
    if not findings and candidate.unfinished:
        fault = f"A test that fails on the base too stops the command: {candidate.unfinished}. Mend that test."
        raise Unavailable(fault)
    report = _report(runs, results.base, candidate, findings, results.excused(flakiness))
    notes = [candidate.weakness, f"Environment: {environment.description}."]
    return replace(report, decides=bool(candidate.passed()), notes=list(filter(None, notes)))


async def _first_look(runs: TestRuns) -> LayerReport | None:
    """Inside a task, a new test that fails need not wait for a slow suite."""
    changed = tuple(file.path for file in runs.change.files if file.new and is_test_code(file.path))
    if not runs.policy.stop_early or not changed:
        return None
    base = await runs.base_run()
    if base.seconds < _SLOW_SECONDS:
        return None
    run = await runs.run(runs.change.candidate, RunRequest(select=changed))
    failing = sorted(run.failed() - base.tests.keys())
    if not failing or unusable_base(base, runs.policy.acceptance_files):
        return None
    if uninstalled_package(run, await runs.environment()):
        return None
    findings = [not_passing("failing_test", test, "is new and", run.tests[test]) for test in failing]
    return _report(runs, base, run, findings)


async def _require_a_sound_base(runs: TestRuns) -> None:
    """If the base's run is broken, no other run is worth waiting for."""
    base = await runs.base_run()
    if base.broken:
        raise Unavailable(unusable_base(base))


def _require_comparable(runs: TestRuns, base: TestRun, candidate: TestRun, environment_fault: str = "") -> None:
    mended = base.errors.keys() - candidate.errors.keys()
    fault = unusable_base(base, [*runs.policy.acceptance_files, *mended]) or environment_fault
    if fault:
        raise Unavailable(fault)
    if candidate.outside:
        raise Unavailable(
            f"The tests imported {candidate.outside[0]}, outside the tree, so they say nothing about the change. "
            "Uninstall that copy from the tests' environment, or stop importing it."
        )
    if WHOLE_SUITE in base.failed() & candidate.failed():
        raise Unavailable("The test command fails on the base too, and gives no report. Have it write JUnit XML.")


async def _confirmed_results(runs: TestRuns, base: TestRun, candidate: TestRun, version: BaseVersion) -> SuiteResults:
    """With the base's run checked again, wherever the verdict rests on it."""
    doubted = {test for test in lost_tests(base, version.run) if version.includes(base.tests[test])}
    baseline = await excuses.baseline(runs, candidate, doubted)
    _require_comparable(runs, baseline.run, candidate)
    return SuiteResults(
        change=runs.change,
        policy=runs.policy,
        base=baseline.run,
        candidate=candidate,
        base_version=version,
        broken_since=baseline.broken_since,
        replaced=(await runs.shared(judge)).replaced if lost_tests(base, candidate) else frozenset(),
    )


async def _flakiness(runs: TestRuns, results: SuiteResults) -> dict[str, Flakiness]:
    """Of the tests that now fail in either version, and passed on the base or pass in the other."""
    kinds = await flakes.classify_failures(runs, results.lost & results.candidate.failed())
    passing_alone = {test for test, kind in kinds.items() if kind is Flakiness.PASSES_ALONE}
    if passing_alone:
        second_run = await runs.run(runs.change.candidate)
        kinds |= dict.fromkeys(passing_alone & second_run.passed(), Flakiness.FAILED_ONCE)
    failing_as_written = results.lost_as_written & results.base_version.run.failed()
    if len(failing_as_written) <= flakes.MAX_TESTS:
        flaky = await flakes.flaky_on(runs, runs.change.base, failing_as_written, flakes.TRIES)
        kinds |= dict.fromkeys(flaky, Flakiness.OLD)
    if len(results.failing_only_as_written) <= flakes.MAX_TESTS:
        seen = await flakes.sample(runs, results.base_version.commit, results.failing_only_as_written, flakes.TRIES)
        kinds |= {test: Flakiness.OLD for test, outcomes in seen.items() if True in outcomes}
    return kinds


def _report(
    runs: TestRuns, base: TestRun, run: TestRun, findings: list[Finding], excused: Sequence[ExcusedTest] = ()
) -> LayerReport:
    green = all(finding.approvable for finding in findings)
    shown = [test for test in run.tests if test not in base.tests or runs.policy.must_pass(test)]
    details = SuiteDetails(
        green=green,
        tests={test: run.tests[test].outcome for test in shown},
        output="" if green else redact(run.output),
        excused=list(excused),
    )
    figures = {
        "passed": len(run.passed()),
        "failed": len(run.failed()),
        "skipped": sum(case.outcome == "skipped" for case in run.tests.values()),
        "new": len(run.tests.keys() - base.tests.keys()),
        "passed_on_base": len(base.passed()),
        "canary": _canary(run),
        "excused": len(excused),
    }
    return LayerReport(findings=findings, command=run.command, figures=figures, details=details, tools=dict(run.tools))


def _canary(run: TestRun) -> str:
    if run.canary:
        return "failed as it must"
    return "ran last as it must" if run.ran_to_the_end else "none"


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check, uses_packages=True)
