"""A feature or a fix turns a real test from red to green; a change of docs or tests leaves the source alone."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.meaning import is_parsed, same_code, same_meaning
from tdr.languages.paths import is_test_code
from tdr.task import Kind
from tdr.verify import turned_green
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import new_tests
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns
from tdr.verify.turned_green import TurnedGreen

_INERT = (".gitignore", ".editorconfig", ".png", ".jpg", ".gif", ".svg")  # these cannot change what the code does
_WORK_TO_DO = re.compile(rb"(?i)\b(todo|fixme|xxx|tbd|not (yet )?implemented)\b")
_MAX_LISTED = 10  # tests in a note


async def check(change: Change, policy: Policy, runs: TestRuns) -> LayerReport:
    kind = policy.kind
    if kind in (Kind.DOCS, Kind.TESTS):
        return await asyncio.to_thread(_leaves_the_source_alone, change.files, kind)
    if kind in (Kind.REFACTOR, Kind.CHORE):
        return await asyncio.to_thread(_does_more_than_promise, change.files, kind)
    if kind is None:
        report = _report(await turned_green.find_turned_green(runs))
        return replace(report, decides=False, notes=[*report.notes, "No kind was given, so this layer only reports."])
    if not await asyncio.to_thread(_altered, change.files):
        message = f"Only tests, comments or layout changed, which is no {kind}. Change what the code does."
        return LayerReport(findings=[Finding(message, "no_change_of_code")], figures={"red_to_green": 0})
    return await _turns_a_test_green(runs, kind)


async def _turns_a_test_green(runs: TestRuns, kind: Kind) -> LayerReport:
    turned = await turned_green.find_turned_green(runs)
    report = _report(turned)
    if turned.tests:
        notes = report.notes
        if not all(map(turned_green.reader_of, turned.tests)):
            notes = [*notes, "TDR cannot read some of these tests, so it has not checked what they assert."]
        return replace(report, findings=await turned_green.need_only_a_name(runs), notes=notes)
    elsewhere = await new_tests.not_run_here(runs)
    if elsewhere:
        raise Unavailable(f"The new tests cannot run here, so nothing shows this {kind}: {', '.join(elsewhere[:5])}.")
    message = f"No test fails on the base's code and passes now. Add a test that fails without this {kind}."
    return replace(report, findings=[Finding(message, "no_test_turns_green")])


def _report(turned: TurnedGreen) -> LayerReport:
    listed = turned.tests[:_MAX_LISTED]
    if listed != turned.tests:
        listed.append("...")
    notes = [f"Red on the base, green now: {', '.join(listed)}"] if listed else []
    return LayerReport(command=turned.on_base.command, figures={"red_to_green": len(turned.tests)}, notes=notes)


def _altered(files: Sequence[FileDiff]) -> list[FileDiff]:
    """Those, other than tests, in which more than comments, layout and their own tests changed."""
    return [file for file in files if file.role != "test" and not same_code(file)]


def _leaves_the_source_alone(files: Sequence[FileDiff], kind: Kind) -> LayerReport:
    sources = list(filter(_can_change_behaviour, _altered(files)))
    findings = [_source_edit(file, kind) for file in sources]
    if kind is Kind.TESTS:
        findings += _adds_no_real_test(files)
    return LayerReport(findings=findings, figures={"sources": len(sources)})


def _can_change_behaviour(file: FileDiff) -> bool:
    is_new_note = file.old is None and file.path.endswith(".txt")
    return file.role == "source" and not file.path.endswith(_INERT) and not is_new_note


def _source_edit(file: FileDiff, kind: Kind) -> Finding:
    if file.language and file.old and file.new and not is_parsed(file):
        doubt = f"{file.path} is edited, and no parser of TDR's can tell whether only its comments changed."
        return Finding(doubt, "unparsed_source_edited", path=file.path, suspicion=True)
    fault = f"{file.path} changes what the source does, which a task of kind {kind} may not."
    return Finding(f"{fault} Undo that, or change the kind.", "source_edited", path=file.path)


def _adds_no_real_test(files: Sequence[FileDiff]) -> Iterator[Finding]:
    if all(map(same_meaning, files)):
        yield Finding("Only comments or layout changed, which adds no test. Write the tests.", "no_test_added")
    if files and all(map(_is_new_and_asserts_nothing, files)):
        path = files[0].path
        doubt = f"The tests in {path} assert nothing about a result, so they only show that the code runs."
        yield Finding(doubt, "tests_assert_nothing", path=path, suspicion=True)


def _is_new_and_asserts_nothing(file: FileDiff) -> bool:
    reader = file.language and file.language.new_tests
    if not reader or file.old is not None or not is_test_code(file.path):
        return False
    return not reader.asserts_anything(file)


def _does_more_than_promise(files: Sequence[FileDiff], kind: Kind) -> LayerReport:
    """A change that adds a TODO, and does nothing else to the code, has not done its work."""
    code = [file for file in files if file.role != "docs"]
    promising = [file for file in code if _promises(file.new) > _promises(file.old)]
    if not promising or not all(map(same_meaning, code)):
        raise NotApplicable(f"a {kind} need not turn a test green")
    path = promising[0].path
    message = f"The new comment in {path} only notes work that is still to do. Do that work."
    return LayerReport(findings=[Finding(message, "only_a_todo", path=path)])


def _promises(content: bytes | None) -> int:
    return len(_WORK_TO_DO.findall(content or b""))


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
