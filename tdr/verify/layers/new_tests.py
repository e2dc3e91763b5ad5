"""Every test that the change adds really runs, and passes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

from tdr.findings import Finding, NotApplicable
from tdr.languages.change import Change
from tdr.languages.folder_ids import id_in_repository
from tdr.languages.parts.new_tests import MAKE_IT_RUN, Accounting, SkippedTest, SkipReason, own_name
from tdr.languages.paths import is_test_module
from tdr.languages.registry import languages
from tdr.languages.results import WHOLE_SUITE, TestResult, TestRun, file_of
from tdr.text import one_line
from tdr.verify.details import NewTestsDetails
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import own_command, suite
from tdr.verify.runs import TestRuns

# The skips that a change is not blamed for.
_EXCUSES = {
    SkipReason.OTHER_PLATFORM: "it is for another platform or a newer interpreter",
    SkipReason.AS_ON_BASE: "the base's tests are skipped in the same way",
}
_MAX_NOTES = 20


async def check(change: Change, runs: TestRuns) -> LayerReport:
    accounting = await runs.shared(_account)
    blamed = [_skip_finding(skip) for skip in accounting.skipped if skip.reason not in _EXCUSES]
    findings = [finding for finding in (*blamed, *accounting.findings) if not change.unprotected(finding.path)]
    unread = _unread_files(change)
    if not accounting.added and not findings:
        raise NotApplicable(f"the run lists no new test, and {unread}" if unread else "the change adds no test")
    excused = _excused(accounting)
    notes = [f"Not run here: {test}, as {why}." for test, why in excused.items()]
    notes += [f"{test} is left out of the usual run, and passes when it is named." for test in accounting.passed_apart]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"And {len(notes) - _MAX_NOTES} more."]
    if unread:
        notes.append(f"Only the run's results were checked, as {unread}.")
    return LayerReport(
        findings=findings,
        command=(await runs.candidate_run()).command,
        figures={"new": len(accounting.added), "not_run_here": len(excused)},
        notes=notes,
        details=NewTestsDetails(not_run_here=list(excused)),
    )


async def not_run_here(runs: TestRuns) -> list[str]:
    """The new tests that cannot run on this machine, and are not blamed for it. NotRun if the suite did not pass."""
    tests = []
    for root, own in runs.folders.items():
        tests += [id_in_repository(root, test) for test in _excused(await own.shared(_account))]
    return tests


def new_results(base: TestRun, run: TestRun) -> dict[str, TestResult]:
    """Less the base's skipped tests that have only moved, or whose parameters have another id."""
    gone = base.tests.keys() - run.tests.keys()
    old_skips = Counter(own_name(test) for test in gone if base.tests[test].outcome == "skipped")
    new = {}
    for test, result in run.tests.items():
        if test in base.tests or test == WHOLE_SUITE:
            continue
        if result.outcome == "skipped" and old_skips[own_name(test)]:
            old_skips[own_name(test)] -= 1
        else:
            new[test] = result
    return new


async def _account(runs: TestRuns) -> Accounting:
    await suite.require_green(runs)
    left = new_results(await runs.base_run(), await runs.candidate_run())
    further = partial(own_command.further_results, runs)
    accountings = []
    for reader in filter(None, (language.new_tests for language in languages())):
        own = {test: result for test, result in left.items() if reader.owns(result.file, runs)}
        left = {test: result for test, result in left.items() if test not in own}
        accountings.append(await reader.account_for(own, runs.change, runs, further))
    return _joined([*accountings, _by_results_alone(left)])


def _by_results_alone(results: Mapping[str, TestResult]) -> Accounting:
    """For tests that no language can read, so that nothing tells why one was skipped."""
    accounting = Accounting(added=set(results))
    for test, result in results.items():
        if result.outcome == "skipped":
            accounting.skipped.append(SkippedTest(test, SkipReason.CONDITIONAL, result.message))
    return accounting


def _joined(accountings: Iterable[Accounting]) -> Accounting:
    whole = Accounting()
    for accounting in accountings:
        whole.added |= accounting.added
        whole.skipped += accounting.skipped
        whole.passed_apart += accounting.passed_apart
        whole.findings += accounting.findings
    return whole


def _excused(accounting: Accounting) -> dict[str, str]:
    """Each test's id to its excuse, in order."""
    excuses = {skip.test: _EXCUSES[skip.reason] for skip in accounting.skipped if skip.reason in _EXCUSES}
    return dict(sorted(excuses.items()))


def _skip_finding(skip: SkippedTest) -> Finding:
    test, path = skip.test, file_of(skip.test)
    said = f" ({one_line(skip.message, 200)})" if skip.message else ""
    if skip.reason is SkipReason.ALWAYS:
        message = f"{test} is new, and is always skipped or expected to fail{said}. {MAKE_IT_RUN}"
        return Finding(message, "new_test_always_skipped", path=path, subject=test)
    fault = f"{test} is new, and was skipped or expected to fail{said}, so nothing shows that it passes."
    advice = "Make it run here, or have a person approve that."
    return Finding(f"{fault} {advice}", "new_test_skipped", path=path, subject=f"{test}{said}", suspicion=True)


def _unread_files(change: Change) -> str:
    """In words, the changed files of tests whose language has no reader of them. Empty if there is none."""
    tests = [file for file in change.files if file.new and is_test_module(file.path)]
    unread = [file.path for file in tests if file.language and not file.language.new_tests]
    return f"TDR cannot read the tests in {', '.join(unread[:10])}" if unread else ""


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check, per_project=True)
