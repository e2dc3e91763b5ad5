"""JavaScript's `NewTests`."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.new_tests import commented_out, detection, idle_assertions, listing, skips
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import Accounting, DefinedTest, FurtherResults, SkippedTest, commented_out_test
from tdr.languages.paths import is_fixture, is_named_for_tests, is_test_module, shows_a_suite
from tdr.languages.results import TestResult, TestRun, file_of
from tdr.languages.shared.idle_assertions import is_worth_reading, on_new_lines


class JavaScriptNewTests:
    def defined_in(self, path: str, source: bytes) -> list[DefinedTest]:
        return listing.defined_tests(path, source)

    def owns(self, path: str, runs: CodeRunner) -> bool:
        return path.endswith(JAVASCRIPT)

    async def account_for(
        self, results: Mapping[str, TestResult], change: Change, runs: CodeRunner, further: FurtherResults
    ) -> Accounting:
        files = [file for file in change.files if file.path.endswith(JAVASCRIPT)]
        run = await runs.candidate_run()
        absent = await asyncio.to_thread(_for_other_platforms, files, run)
        excused = {file_of(skip.test) for skip in absent}
        due = [file for file in files if file.path not in excused]
        findings = await asyncio.to_thread(list, _unreached_files(due, run, runs))
        findings += await asyncio.to_thread(_faults_in_text, files)
        return Accounting(
            added={*results, *(skip.test for skip in absent)},
            skipped=await _explain_skips(results, change) + absent,
            findings=findings,
        )

    def asserts_anything(self, file: FileDiff) -> bool:
        return detection.asserts_anything(file)

    def changes_a_function(self, file: FileDiff) -> bool:
        return bool(detection.changed_functions(file))

    async def any_detects_the_change(
        self, tests: Collection[str], on_base: TestRun, change: Change, runs: CodeRunner
    ) -> bool:
        return await detection.any_detects_the_change(tests, change, runs)


async def _explain_skips(results: Mapping[str, TestResult], change: Change) -> list[SkippedTest]:
    skipped = {test: result for test, result in results.items() if result.outcome == "skipped"}
    if not skipped:
        return []
    paths = {result.file for result in skipped.values()}
    old = await change.mirror.read_many(change.base, paths)
    new = await change.mirror.read_many(change.candidate, paths)

    def explain(test: str) -> SkippedTest:
        result = skipped[test]
        reason = skips.why_skipped(test, result, old.get(result.file, b""), new.get(result.file, b""))
        return SkippedTest(test, reason, result.message)

    return await asyncio.to_thread(list, map(explain, skipped))


def _for_other_platforms(files: Sequence[FileDiff], run: TestRun) -> list[SkippedTest]:
    return [skip for file in files if file.role == "test" for skip in skips.new_for_other_platforms(file, run)]


def _holds_tests(file: FileDiff) -> bool:
    """A name such as `test-utils.js` may be a helper's too, so such a file must be seen to define a test."""
    if not is_test_module(file.path) or is_fixture(file.path):
        return False
    may_be_a_helper = is_named_for_tests(file.path) and not shows_a_suite(file.path)
    return not may_be_a_helper or bool(listing.defined_tests(file.path, file.new or b""))


def _unreached_files(files: Sequence[FileDiff], run: TestRun, runs: CodeRunner) -> Iterator[Finding]:
    """New files of tests that the project's script does not reach. After a build, a runner knows one by its stem."""
    reported = {*run.errors, *(result.file for result in run.tests.values())}
    stems = {PurePosixPath(path).stem for path in reported}
    for file in filter(_holds_tests, files):
        path = file.path
        is_runnable = path.endswith(runs.runner_for(path).suffixes)
        if file.old is None and is_runnable and PurePosixPath(path).stem not in stems:
            message = f"{path} is new, and the test command reports none of its tests. Put it where that command looks."
            yield Finding(message, "test_file_not_run", path=path, suspicion=True)


def _focused_tests(file: FileDiff) -> Iterator[Finding]:
    """Some runners do not even list the tests that such a one keeps from running."""
    if file.role == "test" and not is_fixture(file.path):
        for line in skips.new_focused_lines(file):
            message = f"{file.path}:{line} makes the runner leave out the other tests. Remove `only` there."
            yield Finding(message, "test_focused", path=file.path, line=line)


def _faults_in_text(files: Sequence[FileDiff]) -> list[Finding]:
    """Those that no run can show."""
    findings = []
    for file in filter(_holds_tests, files):
        lines = list(commented_out.find_commented_out(file))
        if lines and file.role == "test":
            findings.append(commented_out_test(file.path, lines[0]))
    for file in files:
        findings += _focused_tests(file)
    for file in filter(is_worth_reading, files):
        findings += on_new_lines(file, idle_assertions.find(file))
    return findings
