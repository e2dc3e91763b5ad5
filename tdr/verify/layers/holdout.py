"""Tests that the change's author never saw pass. Nothing of them but their names leaves this layer."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from posixpath import dirname

from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.change import Change
from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.paths import may_hold_tests
from tdr.languages.results import RunRequest, TestResult, TestRun, family
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns


async def check(change: Change, policy: Policy, runs: TestRuns) -> LayerReport:
    files = policy.holdout
    if not files:
        raise NotApplicable("there are no held-out tests")
    await suite.require_green(runs)
    files = await _with_free_names(files, change)
    run = await runs.run(change.candidate, RunRequest(select=tuple(filter(may_hold_tests, files))), files)
    visible = await runs.candidate_run()
    held = _held_out(run, visible, files)
    findings = list(_faults(held, run, visible))
    if not held and not findings:
        raise Unavailable(f"The held-out files hold no test: {', '.join(files)}. Mend them in the task.")
    passed = sum(case.outcome == "passed" for case in held.values())
    return LayerReport(findings=findings, command=run.command, figures={"passed": passed, "failed": len(held) - passed})


async def _with_free_names(files: Mapping[str, str], change: Change) -> dict[str, str]:
    """The change may declare a name that they declare too."""
    renamed = dict(files)
    others = (await change.mirror.files(change.candidate)).keys() - files.keys()
    for place in set(map(_place_of, files)):
        _, language = place
        if language and language.held_out:
            beside = [path for path in others if _place_of(path) == place]
            neighbours = await change.mirror.read_many(change.candidate, beside)
            own = {path: text for path, text in files.items() if _place_of(path) == place}
            renamed |= await asyncio.to_thread(language.held_out.apart_from, neighbours, own)
    return renamed


def _place_of(path: str) -> tuple[str, Language | None]:
    return dirname(path), language_of(path)


def _held_out(run: TestRun, visible: TestRun, files: Collection[str]) -> dict[str, TestResult]:
    """Where the runner names no file, any test may be one of them."""
    places = {"", *files}
    return {test: case for test, case in run.tests.items() if case.file in places or test not in visible.tests}


def _faults(held: dict[str, TestResult], run: TestRun, visible: TestRun) -> Iterator[Finding]:
    never_passed = visible.tests.keys() - visible.passed()
    failing = set()
    for test, case in held.items():
        if case.outcome != "passed" and (case.file or test not in never_passed):
            failing.add(family(test))  # a parameter would give an answer away
    for test in sorted(failing):
        message = f"The held-out test {test} does not pass. Handle the general case."
        yield Finding(message, "held_out_test", subject=test)
    for path in run.errors:
        if path not in visible.errors:
            yield Finding(f"The held-out tests in {path} cannot be imported.", "uncollectable_file", path)
    if run.broken:
        yield Finding("The run of the held-out tests did not reach its end.", "broken_run")


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
