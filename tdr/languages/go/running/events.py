"""What `go test -json` says of each package's process."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from tdr.languages.results import TestStatus

_OUTCOMES: dict[str, TestStatus] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = ("=== ", "--- PASS", "--- FAIL", "--- SKIP")
_NOT_LOADED = "[setup failed]"
_NOT_BUILT = ("[build failed]", _NOT_LOADED)
_TIMED_OUT = "panic: test timed out after "
_CRASHES = ("panic: ", "fatal error: ")


class _Event(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    time: datetime | None = None


_DECODER = msgspec.json.Decoder(_Event)


@dataclass
class GoTest:
    """A test or a subtest."""

    outcome: TestStatus | None = None  # None if it never ended
    lines: list[str] = field(default_factory=list)
    running_since: float | None = None  # None while it waits for its turn, and once it has ended

    @property
    def has_crashed(self) -> bool:
        return any(line.startswith(_CRASHES) for line in self.lines)


@dataclass
class PackageProcess:
    tests: dict[str, GoTest] = field(default_factory=lambda: defaultdict(GoTest))
    lines: list[str] = field(default_factory=list)  # that belong to no test
    outcome: TestStatus | None = None
    is_built: bool = True
    reached_the_compiler: bool = False  # of one that is not built: all that it imports was found
    timed_out: bool = False
    last_heard: float = 0
    _follows_its_summary: bool = False

    @property
    def ended(self) -> set[str]:
        """The tests that have a result, less their subtests."""
        return {name for name, test in self.tests.items() if test.outcome and "/" not in name}

    @property
    def failed_by_itself(self) -> bool:
        """As when `TestMain` finds a leak after the tests."""
        has_a_failed_test = any(test.outcome == "failed" for test in self.tests.values())
        return self.outcome != "passed" and not self.timed_out and not has_a_failed_test

    def add(self, event: _Event) -> None:
        self.last_heard = event.time.timestamp() if event.time else self.last_heard
        self.timed_out |= event.output.startswith(_TIMED_OUT)
        is_the_packages = self._follows_its_summary and event.action in _OUTCOMES  # `go` gives it to an unended test
        self._follows_its_summary = event.output.startswith((f"ok  \t{event.package}\t", f"FAIL\t{event.package}\t"))
        if event.test and not is_the_packages:
            self._add_to(self.tests[event.test], event)
        elif event.action == "output":
            self.lines.append(event.output)
        elif event.action in _OUTCOMES:
            self.outcome = _OUTCOMES[event.action]

    def _add_to(self, test: GoTest, event: _Event) -> None:
        if event.action in ("run", "cont"):
            test.running_since = self.last_heard
        elif event.action == "pause":
            test.running_since = None
        elif event.action in _OUTCOMES:
            test.running_since = None
            if test.outcome != "failed":  # a test can print what looks like another result
                test.outcome = _OUTCOMES[event.action]
        elif _is_news(event):
            test.lines.append(event.output)


@dataclass
class GoReport:
    processes: dict[str, PackageProcess] = field(default_factory=lambda: defaultdict(PackageProcess))
    building: list[str] = field(default_factory=list)  # what the compiler said
    text: list[str] = field(default_factory=list)  # for people


def read_events(output: str) -> GoReport:
    report = GoReport()
    for line in output.split("\n"):
        try:
            event = _DECODER.decode(line)
        except msgspec.MsgspecError:
            event = _Event("output", output=f"{line}\n" if line else "")  # before Go 1.24, a failed build is plain text
        if _is_news(event) or event.output.lstrip().startswith("--- FAIL"):
            report.text.append(event.output)
        if event.action == "build-output":
            report.building.append(event.output)
        elif event.package:
            report.processes[event.package].add(event)
        if not event.test and event.output.startswith("FAIL\t") and event.output.rstrip().endswith(_NOT_BUILT):
            process = report.processes[event.output.split()[1]]
            process.is_built = False
            process.reached_the_compiler = _NOT_LOADED not in event.output
    return report


def _is_news(event: _Event) -> bool:
    return bool(event.output) and not event.output.lstrip().startswith(_FRAMING)
