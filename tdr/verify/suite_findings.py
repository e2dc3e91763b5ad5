"""What the `suite` layer says about runs that have been made. Nothing here runs anything."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.defined_tests import defined_tests
from tdr.languages.edited_tests import rewritten_since
from tdr.languages.paths import is_test_setup, may_be_meant_as_tests
from tdr.languages.results import Cause, TestResult, TestRun, family, file_of, names
from tdr.redaction import redact
from tdr.text import one_line
from tdr.verify.base_version import BaseVersion, protected_test_edits
from tdr.verify.comparison import Comparison, compare_runs, lost_tests
from tdr.verify.details import ExcusedTest
from tdr.verify.flakes import Flakiness
from tdr.verify.policy import Policy

MISSING_MODULE = "missing_module"  # the kind of any finding that a new dependency might put right

_PARDONS = {Flakiness.OLD: "is flaky on the base too", Flakiness.FAILED_ONCE: "failed once, and in no later run"}
_HOW_IT_FAILS = {
    Flakiness.NEW: "only some of the time: the change made it flaky",
    Flakiness.PASSES_ALONE: "only after other tests",
}


def not_passing(kind: str, test: str, lead: str, case: TestResult | None) -> Finding:
    """`lead` stands between the test's id and what became of it."""
    if case is None:
        message = f"{test} {lead} is missing from the run. Put it back, and let it run."
        return Finding(message, kind, file_of(test), subject=test)
    state = "is skipped or expected to fail" if case.outcome == "skipped" else "fails"
    message = f"{test} {lead} {state}: {one_line(case.message, 500) or 'no message'}"
    return Finding(message, _kind(kind, case.cause), case.file, subject=test)


def unbelievable(run: TestRun) -> Finding:
    message = f"The tests' report cannot be believed: {run.broken}. Let every test run to its own end."
    return Finding(message, _kind("broken_run", run.cause))


def _kind(usual: str, cause: Cause) -> str:
    return MISSING_MODULE if cause is Cause.MISSING_MODULE else usual


def _excused(test: str, why: str, case: TestResult) -> ExcusedTest:
    return ExcusedTest(test, why, one_line(redact(case.message), 300) or "no message")


@dataclass(frozen=True, kw_only=True)
class SuiteResults:
    change: Change
    policy: Policy
    base: TestRun
    candidate: TestRun
    base_version: BaseVersion
    broken_since: Sequence[str] = ()  # failed on the base by chance, and always fail on the candidate
    replaced: frozenset[str] = frozenset()  # are gone, and tests that demand no less have taken their place

    @cached_property
    def comparison(self) -> Comparison:
        return compare_runs(self.base, self.candidate)

    @cached_property
    def lost(self) -> set[str]:
        """Tests that no longer pass. One that may be removed still may not fail."""
        failing = self.candidate.failed()
        return {test for test in self.comparison.lost - self.replaced if test in failing or not self._may_go(test)}

    @cached_property
    def lost_as_written(self) -> set[str]:
        """Further tests that no longer pass in the base's version."""
        lost = lost_tests(self.base, self.base_version.run) - self.lost
        return {test for test in lost if self.base_version.includes(self.base.tests[test]) and not self._may_go(test)}

    @cached_property
    def failing_only_as_written(self) -> set[str]:
        """Tests that failed on the base and now pass, but not in the base's version."""
        return self.comparison.mended & self.base_version.run.failed()

    def findings(self, flakiness: Mapping[str, Flakiness]) -> list[Finding]:
        lead = "can pass on the base, and now always"
        return [
            *self._uncollectable_files(),
            *self._tests_that_must_pass(),
            *self._required_but_not_run(),
            *self._regressions(flakiness),
            *self._files_that_the_run_rewrites(),
            *self._edits_of_tests_in_other_files(),
            *(not_passing("lost_test", test, lead, self.candidate.tests[test]) for test in self.broken_since),
            *self._mended_by_editing_tests(flakiness),
        ]

    def excused(self, flakiness: Mapping[str, Flakiness]) -> list[ExcusedTest]:
        """The failures that the change is not blamed for."""
        run, excused = self.candidate, []
        for test in self.comparison.still_failing.difference(self.broken_since):
            excused.append(_excused(test, "fails on the base too", run.tests[test]))
        for path in self.comparison.old_errors:
            excused.append(_excused(path, "cannot be collected on the base either", run.errors[path]))
        for test, how in flakiness.items():
            if how in _PARDONS:
                failed_in = run if test in self.lost else self.base_version.run
                excused.append(_excused(test, _PARDONS[how], failed_in.tests[test]))
        return sorted(excused)

    def _may_go(self, test: str) -> bool:
        """Whether a test of the base may be removed: its file is unprotected, or was a source file and is deleted."""
        change, path = self.change, self.base.tests[test].file
        if not path:
            return any(file.role == "test" and file.old and change.unprotected(file.path) for file in change.files)
        deleted = [file.path for file in change.files if file.new is None and file.role == "source"]
        if path in deleted or change.unprotected(path):
            return True
        return any(map(change.unprotected, self._sources_that_listed(test)))

    def _sources_that_listed(self, test: str) -> tuple[str, ...]:
        """The deleted sources for which a test that is gone may have been a row, as in a test of every module."""
        if test in self.candidate.tests:
            return ()
        deleted = [file.path for file in self.change.files if file.new is None and file.role == "source"]
        name = test.partition("::")[2]
        named = [path for path in deleted if PurePosixPath(path).stem in name]
        return tuple(named or (deleted if family(test) != test else ()))

    def _uncollectable_files(self) -> Iterator[Finding]:
        for path, error in self.candidate.errors.items():
            is_required = any(names(file_of(name), path) for name in self.policy.required)
            if path in self.comparison.new_errors or is_required:
                message = f"{path} cannot be collected: {one_line(error.message, 400)}"
                yield Finding(message, _kind("uncollectable_file", error.cause), path)

    def _tests_that_must_pass(self) -> Iterator[Finding]:
        """Required, new and no longer skipped ones. Those that passed on the base are left to `_regressions`."""
        for test, case in self.candidate.tests.items():
            if case.outcome == "passed" or test in self.comparison.lost:
                continue
            if self.policy.must_pass(test) and not self._is_an_old_skip_in_a_frozen_file(test, case):
                yield not_passing("required_test", test, "must pass, but", case)
            elif test in self.comparison.newly_failing:
                lead = "was skipped on the base and now" if test in self.base.tests else "is new and"
                yield not_passing("failing_test", test, lead, case)

    def _is_an_old_skip_in_a_frozen_file(self, test: str, case: TestResult) -> bool:
        """Acceptance tests may have been added to a file that had a skipped test already."""
        before = self.base.tests.get(test)
        was_extended = case.file in self.policy.frozen and any(file.path == case.file for file in self.change.files)
        return was_extended and before is not None and before.outcome == case.outcome == "skipped"

    def _required_but_not_run(self) -> Iterator[Finding]:
        if not all(case.file for case in self.candidate.tests.values()):
            return  # the runner does not say where its tests are
        for name in self.policy.required:
            is_a_helper = is_test_setup(name) or (name in self.policy.frozen and not self._holds_tests(name))
            if not is_a_helper and not self._was_run(name):
                message = f"{name} must pass, but the test run did not include it."
                yield Finding(message, "required_test", file_of(name), subject=name)

    def _holds_tests(self, path: str) -> bool:
        """Its name need not say so."""
        written = [file.new for file in self.change.files if file.path == path and file.new]
        return may_be_meant_as_tests(path) or any(defined_tests(path, source) for source in written)

    def _was_run(self, name: str) -> bool:
        has_a_result = any(names(name, test) for test in self.candidate.tests)
        return has_a_result or any(names(file_of(name), path) for path in self.candidate.errors)

    def _regressions(self, flakiness: Mapping[str, Flakiness]) -> Iterator[Finding]:
        for test in sorted(self.lost | self.lost_as_written):
            has_its_own_finding = self.base.tests[test].file in self.comparison.new_errors
            if has_its_own_finding or flakiness.get(test) in _PARDONS:
                continue
            if test in self.lost:
                yield self._lost(test, flakiness.get(test))
            else:
                yield self._lost_as_written(test)

    def _lost(self, test: str, flakiness: Flakiness | None) -> Finding:
        """A person may allow a test to be removed or skipped, but not to fail."""
        case = self.candidate.tests.get(test)
        finding = not_passing("lost_test", test, "passed on the base and now", case)
        if flakiness:
            return replace(finding, message=f"{finding.message} It fails {_HOW_IT_FAILS[flakiness]}.")
        if case and case.outcome != "skipped":
            return finding
        return replace(finding, protected=self._edits_that_may_hold(test))

    def _edits_that_may_hold(self, test: str) -> tuple[str, ...]:
        edited = [file for file in self.change.files if file.old]
        path = self.base.tests[test].file
        if path:
            return tuple(file.path for file in edited if file.path == path) or self._sources_that_listed(test)
        return tuple(file.path for file in edited if file.role == "test")

    def _lost_as_written(self, test: str) -> Finding:
        run, path = self.base_version.run, file_of(test)
        case = run.tests.get(test) or run.errors.get(path)
        if case is None and run.broken:
            case = TestResult("error", message=run.broken, cause=run.cause)
        edits = protected_test_edits(self.change)
        edited = tuple(file.path for file in edits if file.old is not None or file.role == "config")
        finding = not_passing("rewritten_test", test, "passed on the base, but as the base wrote it, it now", case)
        return replace(finding, protected=(path,) if path in edited else edited)

    def _files_that_the_run_rewrites(self) -> Iterator[Finding]:
        new_files = {file.path for file in self.change.files if file.old is None}
        for path in sorted(set(self.candidate.rewrote).difference(self.base.rewrote, new_files)):
            if not self.change.unprotected(path):
                fault = f"Running the tests now rewrites {path}, so it no longer holds them to anything."
                yield Finding(f"{fault} Leave it as it is.", "rewritten_by_run", path, protected=(path,))

    def _edits_of_tests_in_other_files(self) -> Iterator[Finding]:
        """A runner may find tests in files that are free to change, such as the examples in a document."""
        with_tests = {case.file for case in self.base.tests.values()}
        for file in self.change.files:
            if file.role == "test" or file.path not in with_tests or self.change.unprotected(file.path):
                continue
            fault = rewritten_since(self.base, file)
            if fault:
                message = f"{file.path} holds tests, and {fault}."
                yield Finding(message, "rewritten_test", file.path, protected=(file.path,))

    def _mended_by_editing_tests(self, flakiness: Mapping[str, Flakiness]) -> Iterator[Finding]:
        as_written = self.base_version.run
        edited = tuple(file.path for file in protected_test_edits(self.change))
        lead = "passes only through the edits to the tests. As the base wrote it, it still"
        for test in sorted(self.failing_only_as_written.difference(flakiness)):
            yield replace(not_passing("mended_by_test_edit", test, lead, as_written.tests[test]), protected=edited)
