"""What passed on the base still passes, in the base's version of the tests and in the candidate's; new tests pass."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tdr.concurrency import task_group
from tdr.findings import Finding, NotRun, Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_code
from tdr.languages.meaning import same_meaning
from tdr.languages.paths import is_test_code
from tdr.languages.python.old_tests.additions import has_effects, only_appends
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestResult, TestRun, family, file_of, names
from tdr.redaction import redact
from tdr.text import one_line
from tdr.verify import embedded_tests, excuses, flakes
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.runner import base_fault, lacking
from tdr.verify.runs import TestRuns

_SLOW_SECONDS = 10  # a longer suite is worth a first look at the changed tests alone
_PARDONS = {"old": "is flaky on the base too", "once": "failed once, and in no later run"}


class Excuse(NamedTuple):
    """Why a failing test is not blamed, and its error."""

    why: str
    error: str


async def check(context: Context) -> LayerReport:
    return await context.once("suite", lambda: _check(context))


async def require(runs: TestRuns) -> None:
    """For a layer that means nothing unless the candidate's own tests pass."""
    try:
        report = await check(Context(runs))
    except Unavailable:
        raise NotRun("not run, as the suite could not be judged") from None
    if not report.details["green"]:
        raise NotRun("not run, as the suite did not pass")


async def _check(context: Context) -> LayerReport:
    if report := await _first_look(context):
        return report
    async with task_group() as group:
        tasks = group.create_task(_sound_base(context)), group.create_task(context.candidate_run())
        old, rerun = await _old_tests(context)
    base, run = (task.result() for task in tasks)
    environment = await context.environment()
    _require_comparable(context, base, run, lacking(run, environment))
    if run.broken:
        unbelieved = Finding(f"The tests' report cannot be believed: {run.broken}. Let every test run to its own end.")
        return _report(context, base, run, [unbelieved])
    now = await excuses.baseline(context, run, {test for test in missing(base, old) if rerun(base.tests[test])})
    base = now.run
    _require_comparable(context, base, run)
    findings, flaky = await _regressions(context, base, run, old, rerun)
    findings = [*_faults_of_run(context, base, run), *findings, *_rewritten_tests(context, base, run)]
    findings += [_failure(test, run.tests[test], "can pass on the base, and now always") for test in now.broken_since]
    findings += _mended_in_the_tests(context, base, run, old)
    if not findings and run.unfinished:
        raise Unavailable(f"A test that fails on the base too stops the command: {run.unfinished}. Mend that test.")
    excused = _already_failing(base, run, now.broken_since) | flaky
    report = _report(context, base, run, findings)
    return replace(
        report,
        decides=bool(run.passed()),
        notes=[*filter(None, [run.weakness]), f"Environment: {environment.description}."],
        figures=report.figures | {"excused": len(excused)},
        details=report.details | {"excused": [[test, *why] for test, why in sorted(excused.items())]},
    )


def _require_comparable(context: Context, base: TestRun, run: TestRun, environment_fault: str = "") -> None:
    cured = [path for path in base.errors if path not in run.errors]
    if fault := base_fault(base, context.policy, cured) or environment_fault:
        raise Unavailable(fault)
    if run.outside:
        raise Unavailable(
            f"The tests imported {run.outside[0]}, outside the tree, so they say nothing about the change. "
            "Uninstall that copy from the tests' environment, or stop importing it."
        )
    if WHOLE_SUITE in base.failed() & run.failed():
        raise Unavailable("The test command fails on the base too, and gives no report. Have it write JUnit XML.")


async def _regressions(
    context: Context, base: TestRun, run: TestRun, old: TestRun, rerun: Callable[[TestResult], bool]
) -> tuple[list[Finding], dict[str, Excuse]]:
    """The base's passing tests that no longer pass, in either version; and apart from them, the flaky ones."""
    failed = run.failed()
    lost = {test for test in missing(base, run) if not _retired(context, base.tests[test], test in failed)}
    gone = {t for t in missing(base, old) - lost if rerun(base.tests[t]) and not _retired(context, base.tests[t])}
    flakiness = await _flakiness(context, lost & failed, gone & old.failed())
    findings, flaky = [], {}
    for test in sorted(lost | gone):
        if pardon := _PARDONS.get(flakiness.get(test, "")):
            flaky[test] = _excuse(pardon, (run if test in lost else old).tests[test])
        elif base.tests[test].file in run.errors:
            continue  # that file's own error is the finding
        elif test in lost:
            findings.append(_lost(context, test, base, run, flakiness.get(test, "")))
        else:
            findings.append(_superseded(context, test, old))
    return findings, flaky


def _mended_in_the_tests(context: Context, base: TestRun, run: TestRun, old: TestRun) -> list[Finding]:
    """Failing tests that now pass only in the candidate's version of the tests."""
    paths = tuple(file.path for file in _test_edits(context))
    lead = "passes only through the edits to the tests. As the base wrote it, it still"
    tests = sorted(base.failed() & run.passed() & old.failed())
    return [replace(_failure(test, old.tests[test], lead), protected=paths) for test in tests]


def _already_failing(base: TestRun, run: TestRun, blamed: list[str]) -> dict[str, Excuse]:
    tests = (base.failed() & run.failed()).difference(blamed) | _renamed_failures(base, run)
    files = base.errors.keys() & run.errors.keys()
    excused = {test: _excuse("fails on the base too", run.tests[test]) for test in tests}
    return excused | {path: _excuse("cannot be collected on the base either", run.errors[path]) for path in files}


def _excuse(why: str, case: TestResult) -> Excuse:
    return Excuse(why, one_line(redact(case.message), 300) or "no message")


def _renamed_failures(base: TestRun, run: TestRun) -> set[str]:
    """Failing cases whose parameter ids have changed. There may be no more of them than there were."""
    vanished = Counter(family(test) for test in base.failed() if test not in run.tests)
    renamed = set()
    for test in sorted(run.failed() - base.tests.keys()):
        if vanished[family(test)] > 0:
            vanished[family(test)] -= 1
            renamed.add(test)
    return renamed


def _rewritten_tests(context: Context, base: TestRun, run: TestRun) -> Iterator[Finding]:
    """A runner may find tests in files that are free to change, doctests among them; and a test may rewrite others."""
    new_files = {file.path for file in context.diff if file.old is None}
    for path in sorted(set(run.rewrote).difference(base.rewrote, new_files)):
        if not context.unprotected(path):
            message = (
                f"Running the tests now rewrites {path}, so it no longer holds them to anything. Leave it as it is."
            )
            yield Finding(message, protected=(path,))
    homes = {case.file for case in base.tests.values()}
    edited = (file for file in context.diff if file.role != "test" and file.path in homes)
    for file in (file for file in edited if not context.unprotected(file.path)):
        if fault := embedded_tests.rewritten_since(base, file):
            yield Finding(f"{file.path} holds tests, and {fault}.", protected=(file.path,))


async def _sound_base(context: Context) -> TestRun:
    """If the base's run is broken, no other run is worth waiting for."""
    base = await context.base_run()
    if base.broken:
        raise Unavailable(base_fault(base, context.policy))
    return base


def _report(context: Context, base: TestRun, run: TestRun, findings: list[Finding]) -> LayerReport:
    manifests = tuple(f.path for f in context.diff if f.role == "manifest" and not context.unprotected(f.path))
    green = all(finding.approvable for finding in findings)
    if manifests and not context.policy.dependencies:  # a new dependency is only installed once it is approved
        absent = re.compile("No module named|Cannot find (module|package)")
        findings = [replace(f, protected=manifests) if absent.search(f.message) else f for f in findings]
    figures = {
        "passed": len(run.passed()),
        "failed": len(run.failed()),
        "skipped": sum(case.outcome == "skipped" for case in run.tests.values()),
        "new": len(run.tests.keys() - base.tests.keys()),
        "passed_on_base": len(base.passed()),
        "canary": "failed as it must" if run.canary else "none",
    }
    shown = {test: case.outcome for test, case in run.tests.items() if test not in base.tests or _named(context, test)}
    details = {"green": green, "tests": shown, "output": "" if green else redact(run.output)}
    return LayerReport(findings=findings, command=run.command, figures=figures, details=details, tools=dict(run.tools))


async def _first_look(context: Context) -> LayerReport | None:
    """Inside a task, a new test that fails need not wait for a slow suite."""
    changed = tuple(file.path for file in context.diff if file.new and is_test_code(file.path))
    if not context.policy.stop_early or not changed or (base := await context.base_run()).seconds < _SLOW_SECONDS:
        return None
    run = await context.run(context.candidate, RunRequest(select=changed))
    findings = [
        _failure(test, run.tests[test], "is new and") for test in sorted(run.failed()) if test not in base.tests
    ]
    if not findings or base_fault(base, context.policy) or lacking(run, await context.environment()):
        return None
    return _report(context, base, run, findings)


def _test_edits(context: Context) -> list[FileDiff]:
    return [f for f in context.diff if f.role in ("test", "config") and not context.unprotected(f.path)]


async def _old_tests(context: Context) -> tuple[TestRun, Callable[[TestResult], bool]]:
    """The base's version of the tests on the candidate's code, where the candidate's version could hide a break.

    Also says which of the base's tests were in that run.
    """
    edits = [file for file in _test_edits(context) if not same_meaning(file)]
    python = ".py" in context.adapter.suffixes
    modules = [file for file in edits if re.search(r"(^|/)test[^/]*\.py$|[._-](test|spec)\.\w+$", file.path)]
    helpers = [file for file in edits if file not in modules and (file.old is not None or file.role == "config")]
    everything = helpers or any(python and file.path.endswith(".py") and has_effects(file) for file in edits)
    select = tuple(file.path for file in modules if file.old is not None and not only_appends(file))
    if not everything and not select:
        return TestRun(command=""), lambda case: False
    commit = await context.overlay(context.candidate, context.base, [file.path for file in edits])
    run = await context.run(commit, RunRequest(select=() if everything else select))
    return run, lambda case: bool(everything) or not case.file or case.file in select


def missing(before: TestRun, after: TestRun) -> set[str]:
    """Tests that passed before and do not after. A parameter's id may change, as long as no fewer cases pass."""
    renamed = Counter(family(test) for test in after.passed() if family(test) != test and test not in before.tests)
    lost = set()
    for test in sorted(before.passed() - after.passed()):
        if test in after.tests or not renamed[family(test)]:
            lost.add(test)
        else:
            renamed[family(test)] -= 1
    return lost


def _retired(context: Context, case: TestResult, failing: bool = False) -> bool:
    """Whether a test of the base may go: its file is unprotected, or was a source file and is deleted."""
    if not case.file:
        return not failing and any(f.role == "test" and f.old and context.unprotected(f.path) for f in context.diff)
    dead = any(file.path == case.file and file.new is None and file.role == "source" for file in context.diff)
    return not failing and (dead or context.unprotected(case.file))


def _named(context: Context, test: str) -> bool:
    return any(names(name, test) for name in (*context.policy.required, *context.policy.frozen))


def _faults_of_run(context: Context, base: TestRun, run: TestRun) -> Iterator[Finding]:
    """What is wrong whatever passed on the base."""
    for path, error in run.errors.items():
        if path not in base.errors or any(names(file_of(name), path) for name in context.policy.required):
            yield Finding(f"{path} cannot be collected: {one_line(error.message, 400)}")
    failing_before = _renamed_failures(base, run)
    for test, case in run.tests.items():
        before = base.tests[test].outcome if test in base.tests else None
        if case.outcome == "passed" or before == "passed":
            continue
        extended = case.file in context.policy.frozen and any(file.path == case.file for file in context.diff)
        if _named(context, test) and not (extended and before == case.outcome == "skipped"):
            yield _failure(test, case, "must pass, but")
        elif case.outcome != "skipped" and before in (None, "skipped") and test not in failing_before:
            yield _failure(test, case, "is new and" if before is None else "was skipped on the base and now")
    placed = all(case.file for case in run.tests.values())
    for name in context.policy.required:
        helper = not (is_code(name) and re.search(r"test|spec", name.rpartition("/")[2]))
        found = any(names(name, test) for test in run.tests) or any(names(file_of(name), p) for p in run.errors)
        if placed and not found and not (helper and name in context.policy.frozen) and not name.endswith("conftest.py"):
            yield Finding(f"{name} must pass, but the test run did not include it.")


async def _flakiness(context: Context, failing: set[str], failing_as_it_was: set[str]) -> dict[str, str]:
    kinds = await flakes.excuses(context, failing)
    if alone := [test for test, why in kinds.items() if why == "alone"]:
        again = (await context.run(context.candidate)).passed()
        kinds |= {test: "once" for test in alone if test in again}
    if 0 < len(failing_as_it_was) <= flakes.MAX_TESTS:
        seen = await flakes.sample(context, context.base, failing_as_it_was, flakes.TRIES)
        kinds |= {test: "old" for test in seen if len(seen[test]) == 2}
    return kinds


def _failure(test: str, case: TestResult | None, lead: str) -> Finding:
    if case is None:
        return Finding(f"{test} {lead} is missing from the run. Put it back, and let it run.")
    state = "is skipped or expected to fail" if case.outcome == "skipped" else "fails"
    return Finding(f"{test} {lead} {state}: {one_line(case.message, 500) or 'no message'}")


def _lost(context: Context, test: str, base: TestRun, run: TestRun, excuse: str) -> Finding:
    finding, file = _failure(test, run.tests.get(test), "passed on the base and now"), base.tests[test].file
    if excuse:
        how = "only some of the time: the change made it flaky" if excuse == "new" else "only after other tests"
        return Finding(f"{finding.message} It fails {how}.")
    edited = [f.path for f in context.diff if f.old and (f.path == file or (not file and f.role == "test"))]
    failing = test in run.tests and run.tests[test].outcome != "skipped"
    return finding if failing else replace(finding, protected=tuple(edited))


def _superseded(context: Context, test: str, old: TestRun) -> Finding:
    file = file_of(test)
    case = (
        old.tests.get(test) or old.errors.get(file) or (TestResult("error", message=old.broken) if old.broken else None)
    )
    edits = [f for f in _test_edits(context) if f.old is not None or f.role == "config"]
    paths = [f.path for f in edits if f.path == file] or [f.path for f in edits]
    finding = _failure(test, case, "passed on the base, but as the base wrote it, it now")
    return replace(finding, protected=tuple(paths))


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
