"""Comparing one step of a project's own test command on the base and on the candidate."""

from collections.abc import Iterator
from dataclasses import dataclass

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.parts.own_command import FurtherStep, StepSort
from tdr.languages.results import WHOLE_SUITE, Cause, TestRun
from tdr.text import one_line
from tdr.verify.comparison import lost_tests

_MAX_OLD_FAILURES = 10  # to note for one step


@dataclass(frozen=True)
class StepResults:
    step: FurtherStep
    old: TestRun
    new: TestRun

    def why_unjudged(self) -> str:
        """Empty if the step can tell a good change from a bad one."""
        old, new = self.old, self.new
        uncollected = {
            path for path in old.errors.keys() & new.errors.keys() if old.errors[path].cause is not Cause.STRAY
        }
        if old.broken and new.broken:
            return f"on the base too, {old.broken}"
        if WHOLE_SUITE in old.failed() & new.failed():
            return f"it fails on the base too, with {old.tests[WHOLE_SUITE].message}"
        if uncollected:
            path = min(uncollected)
            return f"{path} cannot be collected on the base either: {old.errors[path].message}"
        if not old.tests and not new.tests and not new.errors:
            return "it finds no test"
        if new.failed() and not old.passed() and not new.passed():
            return f"none of its tests passes, on the base either: {new.tests[min(new.failed())].message}"
        return ""

    def notes(self) -> Iterator[str]:
        text, why = self.step.text, self.why_unjudged()
        if why:
            yield f"`{text}` cannot be judged: {one_line(why, 300)}"
        elif self.step.sort is StepSort.EXIT_CODE:
            yield f"`{text}` gives only an exit code."
        old_failures = (self.old.failed() & self.new.failed()) - {WHOLE_SUITE}
        for test in sorted(old_failures)[:_MAX_OLD_FAILURES]:
            yield f"{test} fails under `{text}` on the base too: {one_line(self.new.tests[test].message, 200)}"

    def faults(self, change: Change) -> Iterator[Finding]:
        """What the change makes worse. The subject of each is a test, a file, or "the run"."""
        old, new = self.old, self.new
        if new.broken:
            if not old.broken:
                yield self._fault("own_command_broken", "the run", f"whose report cannot be believed: {new.broken}.")
            return
        for path in sorted(new.errors.keys() - old.errors.keys()):
            error = one_line(new.errors[path].message, 400)
            yield self._fault("own_command_uncollected", path, f"where {path} cannot be collected: {error}")
        for test in sorted(new.failed() - old.failed()):
            what = "which passed on the base and now" if test == WHOLE_SUITE else f"where {test}"
            yield self._fault("own_command_fails", test, f"{what} fails: {one_line(new.tests[test].message, 800)}")
        yield from self._lost_tests(change)

    def _lost_tests(self, change: Change) -> Iterator[Finding]:
        edited = {file.path for file in change.files}
        deleted_sources = {file.path for file in change.files if file.new is None and file.role == "source"}
        for test in sorted(lost_tests(self.old, self.new) - self.new.failed()):
            path = self.old.tests[test].file
            is_example_of_deleted_code = path in deleted_sources and "::test" not in test
            if path in self.new.errors or change.unprotected(path) or is_example_of_deleted_code:
                continue
            what = f"where {test} passed on the base and is now skipped or missing. Let it run."
            yield self._fault("own_command_lost_test", test, what, tuple(edited & {path}))

    def _fault(self, kind: str, subject: str, what: str, protected: tuple[str, ...] = ()) -> Finding:
        message = f"The project's test command runs `{self.step.text}`, {what}"
        return Finding(message, kind, subject=subject, protected=protected)
