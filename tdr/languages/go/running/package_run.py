"""The results of one package's tests, gathered from as many processes as it takes.

A panic ends a package's process, and one test that does not compile keeps it from starting. The tests that this would
hide are run again without the one at fault. An example with a secret name runs last: a process that does not report it
has ended early, whatever it printed.
"""

import functools
import posixpath
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tdr.languages.go.running.compiler import MESSAGE_CHARACTERS, FailedBuild, parses, without_lines
from tdr.languages.go.running.events import GoTest, PackageProcess
from tdr.languages.go.running.tool import GoPackage, GoTool
from tdr.languages.go.syntax import callee, calls_in, is_run, tests_in
from tdr.languages.results import Cause, TestResult, TestStatus
from tdr.languages.shared.check_tool import Complaint
from tdr.languages.shared.grammar import field_text
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.text import clip

LAST_EXAMPLE = f"Example_tdr{secrets.token_hex(8)}"
_LAST_WORDS = f"{LAST_EXAMPLE}.ran"  # on standard error, since a test may have left standard output redirected
_PROCESS = "TestMain"  # stands for a failure of the process that is no test's
_PROPERTY_CHECKS = ("quick.Check", "quick.CheckEqual", "rapid.Check")


@dataclass(frozen=True)
class GoFunction:
    """One that `go test` runs."""

    file: str
    is_property: bool = False


@dataclass(kw_only=True)
class PackageRun:
    package: GoPackage
    go: GoTool
    wanted: set[str] | None = None  # the names of the tests that are still to run; None for all
    is_done: bool = False
    ran_to_the_end: bool = False  # in its last process
    tests: dict[str, TestResult] = field(default_factory=dict)
    errors: dict[str, TestResult] = field(default_factory=dict)
    broken: str = ""
    _functions: dict[str, GoFunction] = field(default_factory=dict)

    def prepare(self) -> None:
        for path in reversed(self.package.test_files):
            self._functions |= functions_in(path, self.go.read(path))
        example = f'func {LAST_EXAMPLE}() {{\n\tprintln("{_LAST_WORDS}")\n\t// Output:\n}}\n'
        source = f"package {self.package.name}_test\n\n{example}"
        self.go.shown[posixpath.normpath(f"{self.package.dir}/zzzz_tdr_test.go")] = source.encode()

    def take(self, process: PackageProcess, hung_after: float) -> None:
        """Of a process that was built. A test that had run for `hung_after` seconds when time was up has hung."""
        self.ran_to_the_end = _take_last_example(process)
        self.is_done = True
        if not process.tests and not self.ran_to_the_end:
            self._take_no_start(process)
            return
        at_fault = set() if self.ran_to_the_end else _at_fault(process, hung_after)
        judged = at_fault | process.ended
        for name, test in process.tests.items():
            if _top(name) in judged:
                self._take_test(name, test, process)
        if not at_fault and process.failed_by_itself:
            self._record(_PROCESS, "failed", "".join(process.lines), "exit")
        if self.ran_to_the_end:
            return
        if process.outcome == "passed" and not at_fault:
            self.broken = f"the tests of {self.package.import_path} ended their process early, with status 0"
        else:
            self._leave_out(judged)

    def take_failed_build(self, process: PackageProcess, complaints: Sequence[Complaint], output: str) -> None:
        """`complaints` are those of the whole command, and `output` is all that it said."""
        build = FailedBuild(self.package, self.go, process.reached_the_compiler)
        in_tests = {path: [each for each in complaints if each.path == path] for path in self.package.test_files}
        went_on = [self._prune(path, own, build) for path, own in in_tests.items() if own]
        self.is_done = not went_on or not all(went_on)
        if self.is_done:
            error = build.error_of_package(complaints, output)
            for path in self.package.test_files:
                self.errors.setdefault(path, replace(error, file=path))

    def _prune(self, path: str, complaints: Sequence[Complaint], build: FailedBuild) -> bool:
        """Hide what does not compile in a file of tests. Says whether the other tests can do without it."""
        source = self.go.read(path)
        pruned = without_lines(source, {each.line for each in complaints})
        first_error = self.errors.setdefault(path, replace(build.error(complaints), file=path))
        for name in self._due().intersection(pruned.functions):
            own = build.error([each for each in complaints if each.line in pruned.functions[name]])
            self._record(name, "error", own.message, NOT_COMPILED, first_error.cause)
            del self._functions[name]
        self.go.shown[path] = pruned.source
        return parses(source) and pruned.source != source and not pruned.lost_its_set_up

    def _take_no_start(self, process: PackageProcess) -> None:
        """`TestMain` or an `init` has ended the process, or has hung."""
        outcome: TestStatus = "skipped" if process.outcome == "passed" else "error"
        message = f"the process ended before any test: {''.join(process.lines)}"
        cause = Cause.LIMIT if process.timed_out else Cause.OTHER
        for name in sorted(self._due()):
            self._record(name, outcome, message, "exit", cause)
        if outcome == "error" and not self._functions:
            self._record(_PROCESS, outcome, message, "exit", cause)

    def _take_test(self, name: str, test: GoTest, process: PackageProcess) -> None:
        message = "".join(test.lines)
        if test.outcome == "failed":
            self._take_failure(name, message, process)
        elif test.outcome:
            self._record(name, test.outcome, message if test.outcome == "skipped" else "")
        elif process.timed_out:
            self._record(name, "failed", f"it did not end in time. {message}", "timeout", Cause.LIMIT)
        elif test.running_since is not None:
            self._record(name, "failed", f"the process ended in it. {message}{''.join(process.lines)}", "exit")

    def _take_failure(self, name: str, message: str, process: PackageProcess) -> None:
        """A test that only fails with its rows has their message. A row's panic is printed under its test."""
        rows = [test for other, test in process.tests.items() if other.startswith(f"{name}/")] if not message else []
        lines = [line for row in rows if row.outcome == "failed" for line in row.lines]
        has_crashed = any(test.has_crashed for test in (process.tests[_top(name)], process.tests[name], *rows))
        self._record(name, "failed", message or "".join(lines), "panic" if has_crashed else "")

    def _record(
        self, name: str, outcome: TestStatus, message: str, exception: str = "", cause: Cause = Cause.OTHER
    ) -> None:
        top, _, subtest = name.partition("/")
        function = self._functions.get(top) or GoFunction(self.package.test_files[0])
        test = f"{function.file}::{top}[{subtest}]" if subtest else f"{function.file}::{top}"
        said = clip(message.strip(), MESSAGE_CHARACTERS)
        self.tests[test] = TestResult(outcome, function.file, said, exception, function.is_property, cause=cause)

    def _due(self) -> set[str]:
        return set(self._functions) if self.wanted is None else self.wanted & self._functions.keys()

    def _leave_out(self, names: set[str]) -> None:
        self.wanted = self._due() - names
        self.is_done = not self.wanted


def _top(name: str) -> str:
    return name.partition("/")[0]


def _take_last_example(process: PackageProcess) -> bool:
    """Whether it ran. It fails if a goroutine that a test left behind prints at that moment, which is no fault."""
    lines = [*process.lines, *(line for test in process.tests.values() for line in test.lines)]
    has_run = any(_LAST_WORDS in line for line in lines)
    example = process.tests.pop(LAST_EXAMPLE, GoTest())
    if has_run and example.outcome == "failed":
        process.outcome = "passed"
    return has_run


def _at_fault(process: PackageProcess, hung_after: float) -> set[str]:
    """The tests that ended the process. Others may have been running beside them, and get another turn."""
    running = {name: test.running_since for name, test in process.tests.items() if test.running_since is not None}
    if process.timed_out:
        return {_top(name) for name, since in running.items() if process.last_heard - since >= hung_after}
    panicked = {_top(name) for name, test in process.tests.items() if test.outcome == "failed" and test.has_crashed}
    return panicked or set(map(_top, running))


@functools.lru_cache(maxsize=1024)
def functions_in(path: str, source: bytes) -> dict[str, GoFunction]:
    """By name."""
    found = {}
    for node in filter(is_run, tests_in(source)):
        is_property = any(callee(call) in _PROPERTY_CHECKS for call in calls_in(node))
        found[field_text(node, "name")] = GoFunction(path, is_property)
    return found
