"""The steps of a test script that are no test runners. One that fails is a failing test, so the base can excuse it."""

import posixpath
from collections.abc import Collection, Iterable
from pathlib import Path

from tdr.languages.javascript.running.kinds import runner_among
from tdr.languages.javascript.running.launches import ScriptPlan, ScriptStep
from tdr.languages.javascript.running.package import Package, calls_scripts
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_run_unasked
from tdr.languages.results import TestResult


def results_of(steps: Iterable[ScriptStep], plan: ScriptPlan) -> dict[str, TestResult]:
    """A step that passes is no test, or a mended linter's complaint would be a test that turns green."""
    results = {}
    for step in sorted(steps, key=lambda step: bool(step.status)):  # a failure has the last word
        name = " ".join(step.words)
        manifest = posixpath.relpath(f"{step.cwd}/package.json", plan.root)
        if step.status and (plan.checks or name in plan.steps):
            message = f"this step of the test script exited with {step.status}"
            results[f"{manifest}::{name}"] = TestResult("failed", manifest, message)
        elif name in plan.steps:
            results[f"{manifest}::{name}"] = TestResult("passed", manifest)
    return results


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
