"""From the lines that the probe wrote to a Run."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tdr.documents import Json
from tdr.languages.results import LineCoverage, TestResult, TestRun, file_of

# In `Case.exception` of a test that passed, but not plainly. The probe spells them too.
EXPECTED_TO_FAIL, RETRIED, PARTLY_SKIPPED = "XPass", "Rerun", "SkippedSubtest"
NEVER_STARTED = "NeverStarted"  # of a skipped one: a coroutine that nothing awaits, or a test with no rows

_TESTS_FAILED, _NO_TESTS = 1, 5  # pytest's exit statuses
_WEIGHT = {"passed": 0, "skipped": 1, "failed": 2, "error": 2}


class Forged(ValueError):
    """The report has a line that the probe did not write."""


@dataclass(frozen=True)
class Skip:
    """One skip or expected failure that took effect."""

    scope: str  # the test's id, or the file or folder that was skipped whole
    places: tuple[tuple[str, int], ...]  # the files and lines of the tree that made it, innermost first
    lifted: bool = False  # a hook added it, and the test was run without it


@dataclass
class Events:
    """A report, folded as it is read."""

    tests: dict[str, TestResult] = field(default_factory=dict)
    errors: dict[str, TestResult] = field(default_factory=dict)
    tries: dict[str, list[set[str]]] = field(default_factory=dict)  # the outcomes of each start of a test
    canaries: list[bool] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    last: dict[str, Json] = field(default_factory=dict)  # by kind of event

    @classmethod
    def read(cls, report: bytes, token: str) -> "Events":
        events = cls()
        for event in _lines(report, token.encode()):
            events._add(event)
        return events

    def _add(self, event: Json) -> None:
        self.last[event["event"]] = event
        about = {key: event[key] for key in ("message", "exception", "is_property") if key in event}
        match event["event"]:
            case "start":
                self.tries.setdefault(event["test"], []).append(set())
            case "result":
                self._add_result(event["test"], TestResult(event["outcome"], file_of(event["test"]), **about))
            case "error" if event["exception"] or event["file"] not in self.errors:
                self.errors[event["file"] or "."] = TestResult("error", event["file"], **about)
            case "canary":
                self.canaries.append(event["passed"])
            case "skip":
                places = tuple((path, line) for path, line in event["places"])
                self.skips.append(Skip(event["scope"], places, event.get("lifted", False)))

    def _add_result(self, test: str, case: TestResult) -> None:
        """Of a test's results, the first of the worst stands."""
        known = self.tests.get(test)
        if not known or _WEIGHT[case.outcome] > _WEIGHT[known.outcome]:
            self.tests[test] = case
        if test in self.tries:
            self.tries[test][-1].add(case.outcome)

    def fill(self, run: TestRun, ending: str, whole: bool) -> TestRun:
        """`ending` says how the process ended; `whole`, whether it was asked for every test."""
        end = self.last.get("end", {})
        repeated = any(len(tries) > 1 for tries in self.tries.values())
        tries = {test: [outcomes == {"passed"} for outcomes in each] for test, each in self.tries.items()}
        run = replace(
            run,
            tests=self.tests,
            errors=self.errors,
            tries=tries if repeated else {},
            outside=tuple(end.get("outside", ())),
            coverage={path: _coverage(lines, end["contexts"]) for path, lines in end.get("coverage", {}).items()},
            subprocesses=end.get("subprocesses", False),
            canary=bool(self.canaries) and not any(self.canaries),
            tools=end.get("tools", {}) | ({"coverage": end["coverage_version"]} if "coverage" in end else {}),
        )
        return replace(run, broken=self._why_broken(run, ending, whole))

    def _why_broken(self, run: TestRun, ending: str, whole: bool) -> str:
        last_words = " ".join(run.output.split())[-400:]
        if "end" not in self.last:
            where = f"in {self.last['start']['test']}" if "start" in self.last else "before any test had run"
            return f"the run {ending} {where}"
        if "collected" not in self.last:
            return f"pytest did not start ({last_words})"
        unrun = [test for test in self.last["collected"]["tests"] if test not in self.tests]
        if unrun or len(self.canaries) < self.last.get("planted", {}).get("count", 0):
            return f"the run stopped early, without a result for {unrun[0] if unrun else 'its last test'}"
        if any(self.canaries):
            return "a planted test that must fail has passed, so the runner or its assertions have been disarmed"
        status = self.last["end"]["status"]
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


def _lines(report: bytes, token: bytes) -> Iterator[Any]:
    for line in io.BytesIO(report):
        if not line.startswith(token):
            raise Forged
        try:
            yield json.loads(line[len(token) :])
        except ValueError:
            raise Forged from None


def _coverage(file: Json, contexts: list[str]) -> LineCoverage:
    tests = {int(line): tuple(contexts[number] for number in numbers) for line, numbers in file["tests"].items()}
    return LineCoverage(frozenset(file["ran"]), frozenset(file["missed"]), tests)
