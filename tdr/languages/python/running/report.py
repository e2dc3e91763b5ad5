"""From the events that the probe wrote to a TestRun."""

from dataclasses import dataclass, field, replace
from typing import Self

from tdr.languages.python.running import events
from tdr.languages.python.running.events import Skip
from tdr.languages.results import Cause, LineCoverage, TestResult, TestRun, cause_of_ending, cut_short, file_of
from tdr.sandbox import ProcessResult

# In `TestResult.exception` of a test that passed, but not plainly. The probe spells them too.
EXPECTED_TO_FAIL, RETRIED, PARTLY_SKIPPED = "XPass", "Rerun", "SkippedSubtest"
NEVER_STARTED = "NeverStarted"  # of a skipped one: a coroutine that nothing awaits, or a test with no rows
_OUT_OF_PATIENCE = "OutOfPatience"

_TESTS_FAILED, _NO_TESTS = 1, 5  # pytest's exit statuses
_GRAVITY = {"passed": 0, "skipped": 1, "failed": 2, "error": 2}


@dataclass
class ProbeReport:
    """What the events add up to."""

    tests: dict[str, TestResult] = field(default_factory=dict)
    errors: dict[str, TestResult] = field(default_factory=dict)
    tries: dict[str, list[set[str]]] = field(default_factory=dict)  # the outcomes of each start of a test
    skips: list[Skip] = field(default_factory=list)
    collected: list[str] | None = None  # None if pytest never got that far
    planted: int = 0
    canaries: list[bool] = field(default_factory=list)  # whether each passed
    last_started: str = ""
    end: events.SessionEnded | None = None

    @classmethod
    def read(cls, content: bytes, token: str) -> Self:
        report = cls()
        for event in events.read_events(content, token):
            report._add(event)
        return report

    def _add(self, event: events.ProbeEvent) -> None:
        match event:
            case events.TestStarted():
                self.last_started = event.test
                self.tries.setdefault(event.test, []).append(set())
            case events.TestEnded():
                self._add_result(event)
            case events.CollectionError():
                self._add_error(event)
            case events.TestsCollected():
                self.collected = event.tests
            case events.CanariesPlanted():
                self.planted = event.count
            case events.CanaryEnded():
                self.canaries.append(event.passed)
            case Skip():
                self.skips.append(event)
            case events.SessionEnded():
                self.end = event

    def _add_result(self, event: events.TestEnded) -> None:
        """Of a test's results, the first of the worst stands."""
        test = event.test
        known = self.tests.get(test)
        if not known or _GRAVITY[event.outcome] > _GRAVITY[known.outcome]:
            self.tests[test] = TestResult(
                event.outcome,
                file_of(test),
                event.message,
                event.exception,
                event.is_property,
                cause=Cause.LIMIT if event.exception == _OUT_OF_PATIENCE else Cause.OTHER,
                raised_in=event.raised_in,
            )
        if test in self.tries:
            self.tries[test][-1].add(event.outcome)

    def _add_error(self, event: events.CollectionError) -> None:
        """pytest tells of each twice. The account that names the exception is the better one."""
        if event.exception or event.file not in self.errors:
            error = TestResult("error", event.file, event.message, event.exception, raised_in=event.raised_in)
            self.errors[event.file or "."] = error

    def fill(self, run: TestRun, process: ProcessResult, whole: bool) -> TestRun:
        """`whole` says whether the process was asked for every test."""
        canary = bool(self.canaries) and not any(self.canaries)
        run = replace(run, tests=self.tests, errors=self.errors, tries=self._repeats(), canary=canary)
        if not self.end:
            where = f"in {self.last_started}" if self.last_started else "before any test had run"
            broken = f"the run {cut_short(process.ended, process.status)} {where}"
            return replace(run, broken=broken, cause=cause_of_ending(process.ended))
        tools = dict(self.end.tools)
        if self.end.coverage_version:
            tools["coverage"] = self.end.coverage_version
        return replace(
            run,
            broken=self._why_broken(run, self.end.status, whole),
            outside=self.end.outside,
            coverage={path: _coverage(file, self.end.contexts) for path, file in self.end.coverage.items()},
            subprocesses=self.end.subprocesses,
            tools=tools,
        )

    def _repeats(self) -> dict[str, list[bool]]:
        """Whether each try of each test passed; empty if no test was repeated."""
        if all(len(tries) == 1 for tries in self.tries.values()):
            return {}
        return {test: [outcomes == {"passed"} for outcomes in tries] for test, tries in self.tries.items()}

    def _why_broken(self, run: TestRun, status: int, whole: bool) -> str:
        last_words = " ".join(run.output.split())[-400:]
        if self.collected is None:
            return f"pytest did not start ({last_words})"
        unrun = [test for test in self.collected if test not in self.tests]
        if unrun or len(self.canaries) < self.planted:
            return f"the run stopped early, without a result for {unrun[0] if unrun else 'its last test'}"
        if any(self.canaries):
            return "a planted test that must fail has passed, so the runner or its assertions have been disarmed"
        if not _explains(run, status, whole):
            return f"pytest exited with status {status}, which no test's result explains ({last_words})"
        return ""


def _explains(run: TestRun, status: int, whole: bool) -> bool:
    """A plugin that judges the session, as for unused snapshots, may rightly fail a run of some of the tests."""
    if status == _TESTS_FAILED:
        return bool(run.failed() or run.errors) or not whole
    if not run.tests:
        return status in (0, _NO_TESTS) or bool(run.errors) or not whole
    return status == 0


def _coverage(file: events.MeasuredFile, contexts: list[str]) -> LineCoverage:
    tests = {int(line): tuple(contexts[place] for place in places) for line, places in file.tests.items()}
    return LineCoverage(file.ran, file.missed, tests)
