"""The steps of a test script that are no test runners. One that fails is a failing test, so the base can excuse it."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tdr.languages.javascript.running.kinds import runner_among
from tdr.languages.javascript.running.launches import ScriptPlan, ScriptStep
from tdr.languages.javascript.running.package import Package, calls_scripts
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_run_unasked
from tdr.languages.results import TestResult
from tdr.text import one_line, plain

_COMPARED_BY_LINT = ("eslint", "xo", "standard", "biome", "oxlint", "prettier")  # that layer knows which lines moved
# A line and a column: `a.js:3:1`, `a.ts(3,1)`, `a.js: line 3, col 1`, or the start of a row below a file's name.
_PLACE = re.compile(r"(?<=[a-z]):\d+:\d+|(?<=[a-z])\(\d+,\d+\)|: line \d+, col \d+|^\W*\d+:\d+(?=\s)")
_NO_COMPLAINT = re.compile(r"^\s*at |node_modules/|node:internal/|\bwarning\b|⚠", re.IGNORECASE)


def results_of(steps: Iterable[ScriptStep], plan: ScriptPlan) -> dict[str, TestResult]:
    """A step that passes is no test, or a mended linter's complaint would be a test that turns green."""
    results = {}
    for step in sorted(steps, key=lambda step: bool(step.status)):  # a failure has the last word
        name = " ".join(step.words)
        manifest = posixpath.relpath(f"{step.cwd}/package.json", plan.root)
        if step.status and (plan.checks or name in plan.steps):
            message = f"this step of the test script exited with {step.status}"
            results[f"{manifest}::{name}"] = TestResult("failed", manifest, message)
            for case, complaint in _complaints(step, plan.root):
                results[f"{manifest}::{name}[{case}]"] = TestResult("failed", manifest, complaint)
        elif name in plan.steps:
            results[f"{manifest}::{name}"] = TestResult("passed", manifest)
    return results


def _complaints(step: ScriptStep, root: str) -> Iterator[tuple[str, str]]:
    """Each line that names a place in the code, after a name for it that stays the same when the code moves.

    Each is a failing case of its step. So the base excuses as many as it has, and no more.
    """
    if step.words[0] in _COMPARED_BY_LINT:
        return
    seen: Counter[str] = Counter()
    for line in plain(step.output).replace(f"{root}/", "").splitlines():
        if _PLACE.search(line) and not _NO_COMPLAINT.search(line):
            case = one_line(_PLACE.sub("", line), 100)
            seen[case] += 1
            yield (case if seen[case] == 1 else f"{case} ({seen[case]})"), one_line(line, 400)


def status_that_hides_tests(steps: Iterable[ScriptStep], paths: Collection[str]) -> int:
    """That of a failed step which may have left tests unrun, so that no excuse will do. 0 if there is none."""
    return next((step.status for step in steps if step.status and _may_hide_tests(step, paths)), 0)


def _may_hide_tests(step: ScriptStep, paths: Collection[str]) -> bool:
    """A script goes on past a failed Node program, so one that fails all the same has stopped half-way.

    One that ran tests is a runner that TDR cannot read, where an old failure would hide every new one.
    """
    if any(map(is_run_unasked, step.ran)):
        return True
    package = Package.read(read_report(Path(step.cwd, "package.json")), paths)
    starts_a_runner = bool(runner_among(package.programs_called_by(step.words)))
    if calls_scripts(step.words[0]):
        return starts_a_runner or any(word.startswith("test") for word in step.words)
    return starts_a_runner and not step.launches
