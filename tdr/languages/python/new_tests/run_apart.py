"""A closer look at new tests that did not plainly pass: pytest runs them apart, with the project's filters lifted."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import MAKE_IT_RUN, Accounting, FurtherResults, SkippedTest, SkipReason
from tdr.languages.python.new_tests.definitions import NewDefinition
from tdr.languages.python.new_tests.skipped_rows import passing_unskipped
from tdr.languages.python.new_tests.skips import SkipReasons
from tdr.languages.python.running.events import Skip
from tdr.languages.python.running.report import EXPECTED_TO_FAIL, NEVER_STARTED, PARTLY_SKIPPED, RETRIED
from tdr.languages.python.running.runner import PytestRunner
from tdr.languages.results import RunRequest, TestResult, family, file_of
from tdr.text import one_line

# Parts of the names of exceptions.
_SERVICE_ERRORS = ("Connect", "Timeout", "gaierror", "URLError", "OperationalError", "OSError")


def is_doubtful(result: TestResult) -> bool:
    """Whether it was skipped, or passed with a catch."""
    has_a_catch = result.outcome == "passed" and result.exception in (EXPECTED_TO_FAIL, RETRIED, PARTLY_SKIPPED)
    return result.outcome == "skipped" or has_a_catch


def _passed_plainly(result: TestResult) -> bool:
    return result.outcome == "passed" and not is_doubtful(result)


async def account_for(
    doubtful: Mapping[str, TestResult],
    uncollected: Sequence[NewDefinition],
    pytest: PytestRunner,
    change: Change,
    runs: CodeRunner,
    further: FurtherResults,
) -> Accounting:
    """A test that passes under the project's own command needs no more explaining."""
    if not doubtful and not uncollected:
        return Accounting()
    passed = {test for test, result in (await further()).items() if _passed_plainly(result)}
    doubtful = {test: result for test, result in doubtful.items() if test not in passed}
    tests = {*map(family, doubtful), *(definition.test for definition in uncollected)}
    if not tests:
        return Accounting()
    environment = await runs.environment()
    request = RunRequest(select=tuple(sorted(tests)), network=runs.network)
    async with runs.turns, environment.tree(change.candidate) as tree:
        run, skips = await pytest.observe(environment, tree, request, closely=True)
    paths = {*map(file_of, tests), *(path for skip in skips for path, _ in skip.places)}
    judge = _Judge(await SkipReasons.read(paths, run, change, runs), skips)
    accounting = await asyncio.to_thread(judge.account_for, doubtful, uncollected, passed)
    conditional = [skip.test for skip in accounting.skipped if skip.reason is SkipReason.CONDITIONAL]
    needless = await passing_unskipped(conditional, skips, change, runs)
    accounting.skipped = [skip for skip in accounting.skipped if skip.test not in needless]
    accounting.passed_apart += sorted(needless)
    return accounting


class _Judge:
    def __init__(self, reasons: SkipReasons, skips: Sequence[Skip]) -> None:
        self.reasons = reasons
        self.run = reasons.run
        self.accounting = Accounting()
        self.skips_by_scope: dict[str, list[Skip]] = defaultdict(list)
        for skip in skips:
            self.skips_by_scope[skip.scope].append(skip)

    def account_for(
        self, doubtful: Mapping[str, TestResult], uncollected: Sequence[NewDefinition], passed: set[str]
    ) -> Accounting:
        for test, usual in doubtful.items():
            self._judge_result(test, usual)
        left_out = {definition.test for definition in uncollected}
        for test, result in self.run.tests.items():
            if family(test) in left_out and test not in passed:
                self._judge_result(test, result)
        found = set(map(family, [*self.run.tests, *passed]))
        for definition in uncollected:
            if definition.test not in found:
                self._judge_absence(definition)
        return self.accounting

    def _judge_result(self, test: str, first: TestResult) -> None:
        """`first` is its result in the usual run, or in this one if it had none."""
        result = self.run.tests.get(test)
        fault = _fault_of_any_run(test, first) or (result and _fault_of_any_run(test, result))
        reasons = self._standing_reasons(test)
        if fault:
            self.accounting.findings.append(fault)
        elif reasons:
            self._skipped(test, max(reasons), result.message if result else "")
        elif not result:
            self._skipped(test, SkipReason.CONDITIONAL, self.run.broken)
        elif is_doubtful(result):
            self._skipped(test, SkipReason.CONDITIONAL, result.message)
        elif result.outcome == "passed":
            self.accounting.passed_apart.append(test)
        else:
            self.accounting.findings.append(_fails_apart(test, result))

    def _judge_absence(self, definition: NewDefinition) -> None:
        """Of a test that pytest does not list even when it is named."""
        test, path = definition.test, file_of(definition.test)
        reasons = [self.reasons.of_skip(test, skip) for skip in self._skips_of(test)]
        if reasons:
            self._skipped(test, max(reasons), "its whole file is skipped")
            return
        if path in self.run.errors or self.run.broken:
            error = self.run.errors.get(path) or TestResult("error", message=self.run.broken)
            self.accounting.findings.append(_fails_apart(test, error))
            return
        reason = self.reasons.of_definition(definition)
        if reason is not SkipReason.ALWAYS:
            self._skipped(test, reason, "it is defined under a condition")
            return
        advice = "Define it where pytest looks: in a module, or in a TestCase or a Test* class that has no __init__."
        message = f"{test} is new, and pytest does not collect it. {advice}"
        self.accounting.findings.append(Finding(message, "new_test_not_collected", path=path, subject=test))

    def _standing_reasons(self, test: str) -> list[SkipReason]:
        """A skip that was lifted for this run no longer counts, unless the test is for another platform."""
        reasons = []
        for skip in self._skips_of(test):
            reason = self.reasons.of_skip(test, skip)
            if not skip.lifted or reason is SkipReason.OTHER_PLATFORM:
                reasons.append(reason)
        return reasons

    def _skips_of(self, test: str) -> list[Skip]:
        """Also those of its class, its file and its folders."""
        name = family(test)
        around = [name[:at] for at in range(len(name)) if name.startswith(("/", "::"), at)]
        return [skip for scope in ("", *around, test) for skip in self.skips_by_scope.get(scope, ())]

    def _skipped(self, test: str, reason: SkipReason, message: str) -> None:
        self.accounting.skipped.append(SkippedTest(test, reason, message))


def _fault_of_any_run(test: str, result: TestResult) -> Finding | None:
    """One that no other run of the test can make up for."""
    if result.exception == RETRIED:
        fault = f"{test} is new, and passes only when it is tried again: {one_line(result.message, 300)}."
        return Finding(f"{fault} Make it pass every time.", "new_test_retried", path=file_of(test), subject=test)
    if result.exception == NEVER_STARTED:
        message = f"{test} is new, and never runs: {result.message}. {MAKE_IT_RUN}"
        return Finding(message, "new_test_never_starts", path=file_of(test), subject=test)
    return None


def _fails_apart(test: str, result: TestResult) -> Finding:
    """One that cannot be set up, or reach its service, may be left out for that very reason."""
    fault = f"{test} is new and left out of the usual run, and it fails when it is named"
    message = f"{fault}: {one_line(result.message, 400)}. {MAKE_IT_RUN}"
    needs_more = result.outcome == "error" or any(word in result.exception for word in _SERVICE_ERRORS)
    subject = f"{test}: {result.exception}"  # so that a person who clears one error does not clear another
    return Finding(message, "new_test_fails_apart", path=file_of(test), subject=subject, suspicion=needs_more)
