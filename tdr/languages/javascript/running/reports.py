"""From the reports of the runners that the test script started to one Run."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tdr.documents import Json
from tdr.languages.javascript.running.launches import Launch
from tdr.languages.javascript.running.sources import TestSources
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_test_code
from tdr.languages.results import TestResult, TestRun, TestStatus
from tdr.text import plain

EXITED = "Exit"  # in place of an exception's name, for a script that failed without one
_OUTCOMES: dict[str, TestStatus] = {"passed": "passed", "failed": "failed", "skipped": "skipped"}
_DISARMED = "a planted test that must fail passed: the runner or its assertions were altered"


@dataclass
class Results:
    """Takes in each launch in turn. Its methods raise ValueError, KeyError or TypeError for a malformed report."""

    root: Path
    sources: TestSources
    whole: bool  # the run was not narrowed, so a runner's own thresholds hold
    tests: dict[str, TestResult] = field(default_factory=dict)
    errors: dict[str, TestResult] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # why the run cannot be believed
    canary: bool = False
    _seen: Counter[str] = field(default_factory=Counter)

    def run(self) -> TestRun:
        broken = self.faults[0] if self.faults else ""
        return TestRun(
            command="", tests=self.tests, errors=self.errors, broken=broken, canary=self.canary and not broken
        )

    def add(self, launch: Launch) -> None:
        if launch.status is None:
            if not launch.finished and launch.kind != "script":  # a script may be a server in the background
                self.faults.append(f"`{self._short(launch.words)}` was stopped before its end")
            return
        *rows, last = [json.loads(line) for line in read_report(launch.folder / "report").splitlines()] or [{}]
        if launch.kind == "script" and not rows:
            rows, last = [_script_row(launch)], {"end": True}
        if not last.get("end"):
            self.faults.append(f"`{self._short(launch.words)}` ended early with status {launch.status}")
            return
        if launch.kind == "vitest":
            self._add_vitest(rows, last)
        else:
            self._add_node(launch, rows)
        failed = last.get("unhandled") or any(row["status"] not in ("passed", "skipped") for row in rows)
        if launch.status and not failed and self.whole:
            self.faults.append(f"`{self._short(launch.words)}` shows no failure, but exited with {launch.status}")

    def add_failed_steps(self, folder: Path) -> None:
        """Steps such as a linter, whose failure the script went on from."""
        for file in folder.glob("step-*.json"):
            step = json.loads(read_report(file))
            case = TestResult("failed", "package.json", f"this step of the test script exited with {step['status']}")
            self.tests[f"package.json::{self._short(step['name'])}"] = case

    def _add_vitest(self, rows: list[Json], last: Json) -> None:
        canaries = [row for row in rows if row.get("canary")]
        for row in rows:
            if not row.get("canary"):
                self._add_row(row)
        if last["unhandled"]:
            self.errors["(unhandled errors)"] = TestResult("error", "", self._short(last["unhandled"][0]))
        if any("Expect test to fail" in row["message"] for row in canaries):
            self.faults.append(_DISARMED)
        self.canary |= any(row["status"] == "passed" for row in canaries)  # it is planted with `test.fails`
        ended = {row["file"] for row in canaries if row["status"] != "unknown"}
        with_tests = {row["file"] for row in rows if not row.get("canary")}
        for file in last["expected"]:
            path = self._short(file)
            if file not in with_tests:
                self.errors[path] = TestResult("error", path, "Error: No test suite found in file", "Error")
            elif file not in ended and path not in self.errors:
                self.faults.append(f"{path} ended before its last test ran")

    def _add_node(self, launch: Launch, rows: list[Json]) -> None:
        records = [json.loads(read_report(file)) for file in launch.folder.glob("end-*.json")]
        ends = {record["file"]: record for record in records}  # "" is one process that ran every file
        with_tests = {row["file"] for row in rows if row["name"]}
        for row in rows:
            end = ends.get(row["file"]) or ends.get("")
            if row["name"]:
                self._add_row(row)
            elif row["status"] == "failed":
                self._add_row(row | {"message": (end and end["thrown"]) or row["message"]})
            elif row["file"] not in with_tests:  # a plain script of assertions
                self._add_row(row | {"name": "(file)"})
                if end and end["thrown"] and "uncaughtException" not in self.sources.text(self._short(row["file"])):
                    self.faults.append(f"{self._short(row['file'])} threw an error that was swallowed: {end['thrown']}")
        started = {read_report(file).decode() for file in launch.folder.glob("start-*")}
        for file in sorted(started):
            self._check_end(self._short(file) or "the runner", ends.get(file))
        if rows and not started and not any(row["status"] == "failed" for row in rows):
            self.faults.append(f"`{self._short(launch.words)}` ran its tests where TDR could not watch them")

    def _check_end(self, path: str, end: Json | None) -> None:
        if end and not end["armed"]:
            self.faults.append(_DISARMED)
        elif end and (end["exit"] is None or self._may_exit(path, end["exit"])):
            self.canary = True
        elif path not in self.errors:
            self.faults.append(f"{path} ended before its last test ran")

    def _may_exit(self, path: str, callers: list[str]) -> bool:
        """A test may end its own process, and so may a runner. The code under test may not."""
        own = [self._short(name) for name in callers if name.startswith("/") and "/node_modules/" not in name]
        if own:
            return own[0] == path or is_test_code(own[0])
        return any("/node_modules/" in name or name.startswith("node:internal/test_runner/") for name in callers)

    def _add_row(self, row: Json) -> None:
        path, message = self._short(row["file"]), self._short(plain(row["message"]))
        outcome = _OUTCOMES.get(row["status"], "error")
        if outcome == "error":
            message = "the runner gave this test no result"
        exception = re.split(r"\W", message)[0]
        if not row["name"]:
            self.errors[path] = TestResult("error", path, message, exception)
            return
        test = f"{path}::{row['name']}"
        self._seen[test] += 1
        if self._seen[test] > 1:
            test = f"{test} ({self._seen[test]})"
        is_property = self.sources.is_property(path, row["line"])
        conditional = outcome == "skipped" and self.sources.skips_by_platform(path, row["line"])
        self.tests[test] = TestResult(outcome, path, message, exception, is_property, conditional=conditional)

    def _short(self, text: str) -> str:
        return text.replace(f"{self.root}/", "")


def _script_row(launch: Launch) -> Json:
    """For a script that declares no tests, and has only its exit status."""
    status, message = (
        ("failed", f"{EXITED}: the script ended with status {launch.status}") if launch.status else ("passed", "")
    )
    return {"file": launch.call["file"], "name": "", "line": 0, "status": status, "message": message}
