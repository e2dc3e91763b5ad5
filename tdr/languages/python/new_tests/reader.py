"""Python's `NewTests`."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_code
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import (
    Accounting,
    DefinedTest,
    FurtherResults,
    SkippedTest,
    commented_out_test,
    own_name,
)
from tdr.languages.python.new_tests import definitions, detection, idle_assertions, listing, run_apart
from tdr.languages.python.new_tests.definitions import NewDefinition
from tdr.languages.python.new_tests.ineffective_checks import made_strict
from tdr.languages.python.new_tests.skips import SkipReasons
from tdr.languages.python.running.runner import pytest_of
from tdr.languages.python.syntax import changed_functions
from tdr.languages.results import RunRequest, TestResult, TestRun, family, file_of
from tdr.languages.shared.idle_assertions import is_worth_reading, on_new_lines


class PythonNewTests:
    def defined_in(self, path: str, source: bytes) -> list[DefinedTest]:
        return listing.defined_tests(source)

    def owns(self, path: str, runs: CodeRunner) -> bool:
        """pytest finds doctests in documents too."""
        return path.endswith(".py") or (not is_code(path) and bool(pytest_of(runs)))

    async def account_for(
        self, results: Mapping[str, TestResult], change: Change, runs: CodeRunner, further: FurtherResults
    ) -> Accounting:
        tests = {test: result for test, result in results.items() if not _is_only_an_example(result)}
        doubtful = {test: result for test, result in tests.items() if run_apart.is_doubtful(result)}
        run = await runs.candidate_run()
        files = [file for file in change.files if definitions.is_meant_to_run(file, run)]
        pytest = pytest_of(runs)
        if pytest:
            uncollected = await asyncio.to_thread(_uncollected, files, await runs.base_run(), run)
            accounting = await run_apart.account_for(doubtful, uncollected, pytest, change, runs, further)
            accounting.added.update(definition.test for definition in uncollected)
            accounting.findings += await _fail_once_strict(files, change, runs)
        else:
            accounting = Accounting(skipped=await _explain_by_text(doubtful, change, runs))
        accounting.added.update(tests)
        accounting.findings += await asyncio.to_thread(_faults_in_text, files, change)
        return accounting

    def asserts_anything(self, file: FileDiff) -> bool:
        return detection.asserts_anything(file)

    def changes_a_function(self, file: FileDiff) -> bool:
        return bool(changed_functions(file))

    async def any_detects_the_change(
        self, tests: Collection[str], on_base: TestRun, change: Change, runs: CodeRunner
    ) -> bool:
        return await detection.any_detects_the_change(tests, on_base, change, runs)


def _is_only_an_example(result: TestResult) -> bool:
    """A doctest that is marked not to be run."""
    return result.outcome == "skipped" and "+SKIP option" in result.message


def _uncollected(files: Sequence[FileDiff], base: TestRun, run: TestRun) -> list[NewDefinition]:
    """A method may be collected under another class, and any test in a file that imports it."""
    written = [definition for file in files for definition in definitions.new_definitions(file)]
    collected = set(map(family, run.tests))
    unexplained = collected - set(map(family, base.tests)) - {definition.test for definition in written}
    collected_elsewhere = set(map(own_name, unexplained))
    return [each for each in written if each.test not in collected and own_name(each.test) not in collected_elsewhere]


async def _explain_by_text(skipped: Mapping[str, TestResult], change: Change, runs: CodeRunner) -> list[SkippedTest]:
    """For a runner that only writes a report."""
    if not skipped:
        return []
    reasons = await SkipReasons.read(set(map(file_of, skipped)), await runs.candidate_run(), change, runs)

    def explain(test: str) -> SkippedTest:
        return SkippedTest(test, reasons.by_text_alone(test), skipped[test].message)

    return await asyncio.to_thread(list, map(explain, skipped))


async def _fail_once_strict(files: Sequence[FileDiff], change: Change, runs: CodeRunner) -> list[Finding]:
    """Run the tests whose new checks cannot fail them, written so that they can."""
    passed = (await runs.candidate_run()).passed()
    passed_functions = set(map(family, passed))
    texts: dict[str, str] = {}
    faults: dict[str, str] = {}
    for file in files:
        strict = await asyncio.to_thread(made_strict, file)
        if passed_functions.intersection(strict.faults) and not change.unprotected(file.path):
            texts[file.path] = strict.text
            faults |= strict.faults
    if not faults:
        return []
    again = await runs.run(change.candidate, RunRequest(select=tuple(sorted(faults))), texts)
    failed = [test for test in sorted(again.failed() & passed) if family(test) in faults]
    return [_ineffective_check(test, faults[family(test)], again.tests[test]) for test in failed]


def _ineffective_check(test: str, fault: str, failure: TestResult) -> Finding:
    message = f"{test} passes only because it {fault}. Without that it fails with {failure.exception or 'an error'}."
    advice = "Assert plainly, and mend the code."
    return Finding(f"{message} {advice}", "ineffective_check", path=file_of(test), subject=test)


def _faults_in_text(files: Sequence[FileDiff], change: Change) -> list[Finding]:
    """Those that no run can show."""
    findings: list[Finding] = []
    for file in files:
        findings += definitions.hidden_tests(file)
        lines = list(definitions.commented_out(file))
        if lines:
            findings.append(commented_out_test(file.path, lines[0]))
    words = idle_assertions.words_in(change.files)
    for file in filter(is_worth_reading, change.files):
        if file.language_name == "python":
            findings += on_new_lines(file, idle_assertions.find(file, words))
    return findings
