"""From the reports of the runners that the test script started to one TestRun."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.encoding import decode
from tdr.languages.javascript.running.launches import Launch, ScriptStep, parse_record
from tdr.languages.javascript.running.rows import WHOLE_FILE, LastLine, Row
from tdr.languages.javascript.running.sources import TestSources
from tdr.languages.javascript.running.tap import read_tap
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_test_code
from tdr.languages.results import Cause, TestResult, TestRun, TestStatus
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.text import plain

_EXITED = "Exit"  # in place of an exception's name, for a script that failed without one
_HUNG = "Hung"  # the name of what `inside/watching.cjs` throws
_ASSERTION = "AssertionError"
_ASSERTION_WORDS = ("Assert", "Property failed", "snapshot", "Snapshot", "expect", "Expect")  # in a message
_TYPE_ERROR = re.compile(r"\bTS\d{4,5}\b")
_OUTCOMES: dict[str, TestStatus] = {"passed": "passed", "failed": "failed", "skipped": "skipped"}
_DISARMED = "a planted test that must fail passed: the runner or its assertions were altered"


@dataclass(frozen=True)
class _ProcessEnd:
    """How a test file's process ended, by `inside/canary.cjs`."""

    file: str  # empty for one process that ran every file
    armed: bool  # whether assertions could still fail
    thrown: str  # an error that nothing caught
    exit: list[str] | None  # the files on the stack when `process.exit` was called


@dataclass
class ReportReader:
    """Takes in each launch in turn. Its methods raise ValueError for a malformed report."""

    root: Path
    sources: TestSources
    tests: dict[str, TestResult] = field(default_factory=dict)
    errors: dict[str, TestResult] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # why the run cannot be believed
    thresholds: list[ScriptStep] = field(default_factory=list)  # each runner's own verdict, where no test failed
    unfinished: str = ""
    canary: bool = False
    _seen: Counter[str] = field(default_factory=Counter)

    def run(self) -> TestRun:
        broken = self.faults[0] if self.faults else ""
        canary = self.canary and not broken
        return TestRun(
            command="", tests=self.tests, errors=self.errors, broken=broken, canary=canary, unfinished=self.unfinished
        )

    def add(self, launch: Launch) -> None:
        if launch.status is None:
            if not launch.finished and launch.call.kind != "script":  # a script may be a server in the background
                self._blame(launch, "was stopped before its end")
            return
        rows, last = _report_of(launch)
        if not last.end:
            self._blame(launch, f"ended early with status {launch.status}")
            return
        if (launch.folder / "disarmed").exists():
            self.faults.append(_DISARMED)
        if launch.call.kind == "vitest":
            self._add_vitest(rows, last)
        elif launch.call.kind in ("node", "script", "tap"):
            self._add_processes(launch, rows)
        else:
            self._add_watched(launch, rows)
        self._add_ending(launch, rows, last)

    def _add_ending(self, launch: Launch, rows: list[Row], last: LastLine) -> None:
        command = self._relative(launch.call.command)
        if last.unhandled:
            self.errors["(unhandled errors)"] = TestResult("error", "", self._relative(last.unhandled[0]))
        if last.unfinished:
            self.unfinished = f"`{command}` stopped before its last test"
        if not last.unhandled and all(row.status in ("passed", "skipped") for row in rows):
            words = [launch.call.kind, f"in {launch.call.script or 'test'}, after its tests"]
            status, launches = launch.status or 0, int(bool(rows))  # with no rows, it has not got as far as its tests
            self.thresholds.append(ScriptStep(words=words, cwd=launch.call.cwd, status=status, launches=launches))

    def _add_watched(self, launch: Launch, rows: list[Row]) -> None:
        """AVA ends its workers when it likes, so there a canary may have had no time."""
        for row in rows:
            self._add_row(row)
        is_armed = (launch.folder / "armed").exists()
        self.canary |= is_armed
        if not is_armed and launch.call.kind != "ava" and any(row.status == "passed" for row in rows):
            self._blame(launch, "ran its tests where TDR could not watch them")

    def _blame(self, launch: Launch, fault: str) -> None:
        self.faults.append(f"`{self._relative(launch.call.command)}` {fault}")

    def _add_vitest(self, rows: list[Row], last: LastLine) -> None:
        results = [row for row in rows if not row.canary]
        for row in results:
            self._add_row(row)
        ended = self._check_canaries([row for row in rows if row.canary])
        with_tests = {row.file for row in results}
        for file in last.expected:
            path = self._relative(file)
            if file not in with_tests:
                self.errors[path] = TestResult("error", path, "Error: No test suite found in file", "Error")
            elif file not in ended and path not in self.errors:
                self.faults.append(f"{path} ended before its last test ran")

    def _check_canaries(self, canaries: list[Row]) -> set[str]:
        """Returns the files that ran as far as their canary. It is planted with `test.fails`, so it should pass."""
        if any("Expect test to fail" in row.message for row in canaries):
            self.faults.append(_DISARMED)
        self.canary |= any(row.status == "passed" for row in canaries)
        return {row.file for row in canaries if row.status != "unknown"}

    def _add_processes(self, launch: Launch, rows: list[Row]) -> None:
        """For a runner that gives each file a process."""
        ends = _process_ends(launch.folder)
        with_tests = {row.file for row in rows if row.name}
        for row in rows:
            if row.name:
                self._add_row(row)
            else:
                self._add_file(row, ends.get(row.file) or ends.get(""), has_tests=row.file in with_tests)
        self._check_ends(launch, rows, ends)

    def _add_file(self, row: Row, end: _ProcessEnd | None, has_tests: bool) -> None:
        thrown, path = end.thrown if end else "", self._relative(row.file)
        if row.status == "failed":
            message = thrown or row.message
            is_a_failed_check = not has_tests and message.startswith((_ASSERTION, _EXITED))
            self._add_row(replace(row, name=WHOLE_FILE if is_a_failed_check else "", message=message))
        elif not has_tests:  # a plain script of assertions
            self._add_row(replace(row, name=WHOLE_FILE))
            if thrown and not self.sources.quotes(path, "uncaughtException"):
                self.faults.append(f"{path} threw an error that was swallowed: {thrown}")

    def _check_ends(self, launch: Launch, rows: list[Row], ends: dict[str, _ProcessEnd]) -> None:
        """Each process that started must have come to its own end, with assertions that work."""
        started = {decode(read_report(file)) for file in launch.folder.glob("start-*")}
        for file in sorted(started):
            self._check_end(self._relative(file) or "the runner", ends.get(file))
        if rows and not started and not any(row.status == "failed" for row in rows):
            self._blame(launch, "ran its tests where TDR could not watch them")

    def _check_end(self, path: str, end: _ProcessEnd | None) -> None:
        if end and not end.armed:
            self.faults.append(_DISARMED)
        elif end and (end.exit is None or self._may_exit(path, end.exit)):
            self.canary = True
        elif path not in self.errors:
            self.faults.append(f"{path} ended before its last test ran")

    def _may_exit(self, path: str, callers: list[str]) -> bool:
        """A test may end its own process, and so may a runner. The code under test may not."""
        own = [self._relative(name) for name in callers if name.startswith("/") and "/node_modules/" not in name]
        if own:
            return own[0] == path or is_test_code(own[0])
        return any("/node_modules/" in name or name.startswith("node:internal/test_runner/") for name in callers)

    def _add_row(self, row: Row) -> None:
        path, message = self._relative(row.file), self._relative(plain(row.message))
        outcome = _OUTCOMES.get(row.status, "error")
        if outcome == "error":
            message = "the runner gave this test no result"
        exception = _exception_in(message)
        if not row.name:
            self.errors[path] = TestResult("error", path, message, exception)
            return
        test = f"{path}::{row.name}"
        self._seen[test] += 1
        if self._seen[test] > 1:
            test = f"{test} ({self._seen[test]})"
        self.tests[test] = TestResult(
            outcome,
            path,
            message,
            exception,
            is_property=self.sources.is_property(path, row.line or row.name),
            conditional=outcome == "skipped" and self.sources.skips_by_platform(path, row.line or row.name),
            cause=Cause.LIMIT if exception == _HUNG else Cause.OTHER,
        )

    def _relative(self, text: str) -> str:
        return text.replace(f"{self.root}/", "")


def _exception_in(message: str) -> str:
    """Many assertions throw a plain `Error`, and are known only by their words."""
    name = re.split(r"\W", message)[0]
    if name not in (_ASSERTION, "TypeError") and _TYPE_ERROR.search(message):
        return NOT_COMPILED
    is_a_crash = name in ("TypeError", "ReferenceError", "SyntaxError")
    if name == _EXITED or (not is_a_crash and any(word in message for word in _ASSERTION_WORDS)):
        return _ASSERTION
    return name


def _report_of(launch: Launch) -> tuple[list[Row], LastLine]:
    if launch.call.kind == "tap":
        return read_tap(decode(read_report(launch.folder / "tap")), launch.call.cwd)
    *lines, last_line = read_report(launch.folder / "report").splitlines() or [b"{}"]
    rows, last = [parse_record(line, Row) for line in lines], parse_record(last_line, LastLine)
    if launch.call.kind == "script" and not rows:
        return [_script_row(launch)], LastLine(end=True)
    return rows, last


def _script_row(launch: Launch) -> Row:
    """For a script that declares no tests, and has only its exit status."""
    row = Row(file=launch.call.file, name="", status="passed")
    if launch.status:
        return replace(row, status="failed", message=f"{_EXITED}: the script ended with status {launch.status}")
    return row


def _process_ends(folder: Path) -> dict[str, _ProcessEnd]:
    ends = [parse_record(read_report(file), _ProcessEnd) for file in folder.glob("end-*.json")]
    return {end.file: end for end in ends}
