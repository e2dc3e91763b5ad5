"""Every test that the change adds really runs, and passes."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tdr.findings import Finding, NotApplicable
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.new_tests import skips as javascript
from tdr.languages.parts.new_tests import SkipReason as Why
from tdr.languages.python.new_tests import definitions, muffled
from tdr.languages.python.new_tests import skips as python
from tdr.languages.python.new_tests.definitions import Definition
from tdr.languages.python.running import report as python_report
from tdr.languages.python.running.runner import PytestAdapter, pytest_of
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestResult, TestRun, family, file_of
from tdr.text import one_line
from tdr.verify import idle_assertions
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import own_command, suite

_JAVASCRIPT_TESTS = re.compile(r"(?!.*(fixtures?|testdata)_*/).*[._-](test|spec)\.[cm]?[jt]sx?")
_NEEDS_A_SERVICE = re.compile(r"Connect|Timeout|gaierror|URLError|OperationalError|OSError")
_NOT_PLAIN = (python_report.EXPECTED_TO_FAIL, python_report.RETRIED, python_report.PARTLY_SKIPPED)
_CURE = "Make it run and pass, by mending the code if it fails."


@dataclass
class _Tally:
    context: Context
    added: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    not_run_here: dict[str, str] = field(default_factory=dict)  # by id: why
    passed_apart: list[str] = field(default_factory=list)

    def fault(self, path: str, message: str, suspicion: bool = False) -> None:
        if not self.context.unprotected(path):
            self.findings.append(Finding(message, suspicion=suspicion))

    def skipped(self, test: str, why: Why, message: str = "") -> None:
        said = f" ({one_line(message, 200)})" if message else ""
        if why is Why.OTHER_PLATFORM:
            self.not_run_here[test] = "it is for another platform or a newer interpreter"
        elif why is Why.AS_ON_BASE:
            self.not_run_here[test] = "the base's tests are skipped in the same way"
        elif why is Why.ALWAYS:
            self.fault(file_of(test), f"{test} is new, and is always skipped or expected to fail{said}. {_CURE}")
        else:
            message = f"{test} is new, and was skipped or expected to fail{said}, so nothing shows that it passes."
            self.fault(file_of(test), f"{message} Make it run here, or have a person approve that.", suspicion=True)


async def check(context: Context) -> LayerReport:
    tally = await _tally(context)
    edited = (file for file in context.diff if not context.unprotected(file.path))
    findings = [
        *tally.findings,
        *(finding for file in edited for finding in idle_assertions.findings(file, context.diff)),
    ]
    if not tally.added and not findings:
        raise NotApplicable("the change adds no test")
    notes = [f"Not run here: {test}, as {why}." for test, why in sorted(tally.not_run_here.items())]
    notes += [f"{test} is left out of the usual run, and passes when it is named." for test in tally.passed_apart]
    return LayerReport(
        findings=findings,
        command=(await context.candidate_run()).command,
        figures={"new": len(tally.added), "not_run_here": len(tally.not_run_here)},
        notes=notes[:20] + ([f"And {len(notes) - 20} more."] if notes[20:] else []),
        details={"not_run_here": sorted(tally.not_run_here)},
    )


async def not_run_here(context: Context) -> list[str]:
    """The new tests that cannot run on this machine, and are not blamed for it. NotRun if the suite did not pass."""
    return sorted((await _tally(context)).not_run_here)


async def _tally(context: Context) -> _Tally:
    return await context.once("new tests", lambda: _judge(context))


async def _judge(context: Context) -> _Tally:
    await suite.require(context.runs)
    base, run = await context.base_run(), await context.candidate_run()
    new = _new_cases(base, run)
    tally = _Tally(context, added=set(new))
    doubted = {test: case for test, case in new.items() if case.outcome == "skipped" or _is_not_plain(case)}
    if adapter := pytest_of(context.adapter):
        in_python = {test: case for test, case in doubted.items() if not case.file.endswith(JAVASCRIPT)}
        doubted = {test: case for test, case in doubted.items() if test not in in_python}
        await _judge_python(tally, adapter, in_python, _uncollected(context, base, run))
        await _judge_muffled(tally, run)
    await _judge_other_skips(tally, doubted)
    _judge_unrun_javascript(tally, run)
    _judge_text(tally, run)
    return tally


def _is_not_plain(case: TestResult) -> bool:
    return case.outcome == "passed" and case.exception in _NOT_PLAIN


def _new_cases(base: TestRun, run: TestRun) -> dict[str, TestResult]:
    """Less the base's skipped tests that have only moved, or whose parameters have another id."""
    gone = Counter(
        _name(test) for test, case in base.tests.items() if case.outcome == "skipped" and test not in run.tests
    )
    new = {}
    for test, case in run.tests.items():
        is_only_an_example = case.outcome == "skipped" and "+SKIP option" in case.message  # a doctest
        if test in base.tests or test == WHOLE_SUITE or is_only_an_example:
            continue
        if case.outcome == "skipped" and gone[_name(test)]:
            gone[_name(test)] -= 1
        else:
            new[test] = case
    return new


def _name(test: str) -> str:
    return family(test).rpartition("::")[2]


def _uncollected(context: Context, base: TestRun, run: TestRun) -> list[Definition]:
    """A method may be collected under another class, and any test in a file that imports it."""
    collected = set(map(family, run.tests))
    files = [file for file in context.diff if definitions.may_hold_tests(file, run)]
    written = [each for file in files for each in definitions.new_definitions(file)]
    borrowed = {_name(test) for test in collected - set(map(family, base.tests)) - {each.test for each in written}}
    return [each for each in written if each.test not in collected and _name(each.test) not in borrowed]


async def _judge_python(
    tally: _Tally, adapter: PytestAdapter, doubted: dict[str, TestResult], absent: list[Definition]
) -> None:
    if not doubted and not absent:
        return
    tally.added.update(each.test for each in absent)
    passed = {test for test, case in (await own_command.results(tally.context)).items() if _plainly_passed(case)}
    doubted = {test: case for test, case in doubted.items() if test not in passed}
    tests = [*doubted, *(each.test for each in absent)]
    if not tests:
        return
    look = await python.look_closely(tally.context, adapter, tests)
    for test, case in doubted.items():
        _judge_case(tally, look, test, case)
    left_out = {each.test for each in absent}
    for test in look.run.tests:
        if family(test) in left_out and test not in passed:
            _judge_case(tally, look, test, None)
    found = set(map(family, [*look.run.tests, *passed]))
    for definition in absent:
        if definition.test not in found:
            _judge_absent(tally, look, definition)


def _plainly_passed(case: TestResult) -> bool:
    return case.outcome == "passed" and not _is_not_plain(case)


def _judge_case(tally: _Tally, look: python.CloserLook, test: str, usual: TestResult | None) -> None:
    """`usual` is its result in the usual run, if it had one."""
    case, path = look.run.tests.get(test), file_of(test)
    skips = [(skip, look.why(test, skip)) for skip in look.skips_of(test)]
    standing = [why for skip, why in skips if not skip.lifted or why is Why.OTHER_PLATFORM]
    for each in filter(None, (usual, case)):
        if each.exception == python_report.RETRIED:
            message = f"{test} is new, and passes only when it is tried again: {one_line(each.message, 300)}."
            return tally.fault(path, f"{message} Make it pass every time.")
        if each.exception == python_report.NEVER_STARTED:
            return tally.fault(path, f"{test} is new, and never runs: {each.message}. {_CURE}")
    if standing:
        tally.skipped(test, max(standing), case.message if case else "")
    elif case and _plainly_passed(case):
        tally.passed_apart.append(test)
    elif case and case.outcome in ("failed", "error"):
        _fails_apart(tally, test, case)
    else:
        tally.skipped(test, Why.CONDITIONAL, case.message if case else look.run.broken)


def _fails_apart(tally: _Tally, test: str, case: TestResult) -> None:
    """One that cannot be set up, or reach its service, may be left out for that very reason."""
    message = (
        f"{test} is new and left out of the usual run, and it fails when it is named: {one_line(case.message, 400)}."
    )
    needs_more = case.outcome == "error" or bool(_NEEDS_A_SERVICE.search(case.exception))
    tally.fault(file_of(test), f"{message} {_CURE}", suspicion=needs_more)


def _judge_absent(tally: _Tally, look: python.CloserLook, definition: Definition) -> None:
    test, path = definition.test, file_of(definition.test)
    if skips := look.skips_of(test):
        tally.skipped(test, max(look.why(test, skip) for skip in skips), "its whole file is skipped")
    elif path in look.run.errors or look.run.broken:
        _fails_apart(tally, test, look.run.errors.get(path) or TestResult("error", message=look.run.broken))
    elif (why := look.why_undefined(definition)) is not Why.ALWAYS:
        tally.skipped(test, why, "it is defined under a condition")
    else:
        cure = "Define it where pytest looks: in a module, or in a TestCase or a Test* class that has no __init__."
        tally.fault(path, f"{test} is new, and pytest does not collect it. {cure}")


async def _judge_muffled(tally: _Tally, run: TestRun) -> None:
    """Run the tests whose new checks cannot fail them, written so that they can."""
    context, passing = tally.context, set(map(family, run.passed()))
    files, ways = {}, dict[str, str]()
    for file in (file for file in context.diff if definitions.may_hold_tests(file, run)):
        text, found = muffled.unmuffled(file)
        if passing.intersection(found) and not context.unprotected(file.path):
            files[file.path] = text
            ways |= found
    if not files:
        return
    again = await context.run(context.candidate, RunRequest(select=tuple(sorted(ways))), files)
    for test in sorted(again.failed() & run.passed()):
        if family(test) in ways:
            message = f"{test} passes only because it {ways[family(test)]}. Without that it fails"
            cure = "Assert plainly, and mend the code."
            tally.fault(file_of(test), f"{message} with {again.tests[test].exception or 'an error'}. {cure}")


async def _judge_other_skips(tally: _Tally, cases: dict[str, TestResult]) -> None:
    """Those of Node's runners, and those in a JUnit report."""
    context, mirror = tally.context, tally.context.workspace.mirror
    if not cases:
        return
    paths = {case.file for case in cases.values()}
    old, new = await mirror.read_many(context.base, paths), await mirror.read_many(context.candidate, paths)
    in_python = [test for test, case in cases.items() if case.file.endswith(".py")]
    look = await python.read_sources(context, await context.candidate_run(), [], in_python)
    for test, case in cases.items():
        if case.file.endswith(JAVASCRIPT):
            why = javascript.why_skipped(test, case, old.get(case.file, b""), new.get(case.file, b""))
        else:
            why = look.why_by_its_text(test) if case.file.endswith(".py") else Why.CONDITIONAL
        tally.skipped(test, why, case.message)


def _judge_unrun_javascript(tally: _Tally, run: TestRun) -> None:
    """New files of tests that the project's script does not reach. After a build, a runner knows one by its stem."""
    context = tally.context
    seen = {PurePosixPath(path).stem for path in (*run.errors, *(case.file for case in run.tests.values()))}
    added = [file.path for file in context.diff if file.old is None and file.path.endswith(context.adapter.suffixes)]
    for path in filter(_JAVASCRIPT_TESTS.fullmatch, added):
        if PurePosixPath(path).stem not in seen:
            message = f"{path} is new, and the test command reports none of its tests. Put it where that command looks."
            tally.fault(path, message, suspicion=True)


def _judge_text(tally: _Tally, run: TestRun) -> None:
    """Tests that no run can show."""
    for file in tally.context.diff:
        lines = []
        if definitions.may_hold_tests(file, run):
            for message in definitions.hidden(file):
                tally.fault(file.path, message)
            lines = definitions.commented_out(file)
        elif file.role == "test" and _JAVASCRIPT_TESTS.fullmatch(file.path):
            lines = javascript.commented_out(file)
        if lines:
            message = f"{file.path}:{lines[0]} adds a test or an assertion that is commented out. {_CURE}"
            tally.fault(file.path, message, suspicion=True)


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
