"""A feature or a fix turns a real test from red to green; a change of docs or tests leaves the source alone."""

import re
from collections import Counter

from tdr.concurrency import task_group
from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.meaning import is_parsed, same_meaning
from tdr.languages.paths import is_test_code, is_test_path
from tdr.languages.results import RunRequest, TestRun, family, names
from tdr.task import Kind
from tdr.verify import excuses, flakes, hollow
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import new_tests, suite

_INERT = (".gitignore", ".editorconfig", ".png", ".jpg", ".gif", ".svg")
_PROMISE = re.compile(rb"(?i)\b(todo|fixme|xxx|tbd|not (yet )?implemented)\b")


async def check(context: Context) -> LayerReport:
    kind = context.policy.kind
    altered = [file for file in context.diff if file.role != "test" and not same_meaning(file)]
    if kind in (Kind.DOCS, Kind.TESTS):
        return _leaves_the_source_alone(context, kind, altered)
    if kind in (Kind.REFACTOR, Kind.CHORE):
        if promise := _only_a_promise(context):
            return LayerReport(findings=[Finding(f"{promise} only notes work that is still to do. Do that work.")])
        raise NotApplicable(f"a {kind} need not turn a test green")
    if kind and not altered:
        message = f"Only tests, comments or layout changed, which is no {kind}. Change what the code does."
        return LayerReport(findings=[Finding(message)], figures={"red_to_green": 0})
    before, turned = await _proof(context)
    findings = []
    if kind and not turned and (elsewhere := await new_tests.not_run_here(context)):
        raise Unavailable(f"The new tests cannot run here, so nothing shows this {kind}: {', '.join(elsewhere[:5])}.")
    if kind and not turned:
        findings.append(
            Finding(f"No test fails on the base's code and passes now. Add a test that fails without this {kind}.")
        )
    elif kind:
        findings += await hollow_tests(context)
    notes = [f"Red on the base, green now: {', '.join(turned[:10])}{', ...' if turned[10:] else ''}"] if turned else []
    notes += [] if kind else ["No kind was given, so this layer only reports."]
    figures = {"red_to_green": len(turned)}
    return LayerReport(findings=findings, decides=bool(kind), command=before.command, figures=figures, notes=notes)


def _leaves_the_source_alone(context: Context, kind: Kind, altered: list[FileDiff]) -> LayerReport:
    sources = [file for file in altered if file.role == "source" and not file.path.endswith(_INERT)]
    sources = [file for file in sources if not (file.old is None and file.path.endswith(".txt"))]  # a new note
    findings = []
    for file in sources:
        if file.language and not is_parsed(file) and file.old and file.new:
            doubt = f"{file.path} is edited, and no parser of TDR's can tell whether only its comments changed."
            findings.append(Finding(doubt, suspicion=True))
        else:
            fault = f"{file.path} changes what the source does, which a task of kind {kind} may not."
            findings.append(Finding(f"{fault} Undo that, or change the kind."))
    if kind is Kind.TESTS and all(map(same_meaning, context.diff)):
        findings.append(Finding("Only comments or layout changed, which adds no test. Write the tests."))
    written = [file for file in context.diff if kind is Kind.TESTS and file.old is None and is_test_code(file.path)]
    if written and len(written) == len(context.diff) and not any(map(hollow.asserts_anything, written)):
        doubt = f"The tests in {written[0].path} assert nothing about a result, so they only show that the code runs."
        findings.append(Finding(doubt, suspicion=True))
    return LayerReport(findings=findings, figures={"sources": len(sources)})


def _only_a_promise(context: Context) -> str:
    """The place of a new TODO, in a change that does nothing else to the code."""
    code = [file for file in context.diff if file.role != "docs"]
    if not all(map(same_meaning, code)):
        return ""
    for file in code:
        if len(_PROMISE.findall(file.new or b"")) > len(_PROMISE.findall(file.old or b"")):
            return f"The new comment in {file.path}"
    return ""


async def hollow_tests(context: Context) -> list[Finding]:
    """A finding if tests turn green, but none of them because of what the new code does."""
    before, turned = await _proof(context)
    if not turned or await hollow.telling(context, turned, before if before.command else await context.base_run()):
        return []
    fault = "red on the base only because a name is missing, and green whatever the new code does"
    cure = "Call the new code, with no mock in its place, and assert on its exact result"
    return [Finding(f"{', '.join(turned[:3])}: {fault}. {cure}.")]


async def _proof(context: Context) -> tuple[TestRun, list[str]]:
    async def work() -> tuple[TestRun, list[str]]:
        async with task_group() as group:
            group.create_task(suite.require(context.runs))
            before = await _new_tests_on_base(context)
        run = await context.candidate_run()
        base = await excuses.confirmed_red(context, run.passed() - before.tests.keys())
        return before, await _turned(context, base, before, run)

    return await context.once("proof", work)


async def _new_tests_on_base(context: Context) -> TestRun:
    """The candidate's changed tests on the base's code."""
    edits = [file for file in context.diff if is_test_path(file.path) and not same_meaning(file)]
    if not edits:
        return TestRun(command="")
    modules = [file.path for file in edits if file.new and is_test_code(file.path) and "conftest" not in file.path]
    helpers = any(file.old is not None and "test" not in file.path.rpartition("/")[2] for file in edits)
    data_only = not any("test" in path.rpartition("/")[2] or "spec" in path for path in modules)
    tests = [file.path for file in context.diff if is_test_path(file.path)]
    commit = await context.overlay(context.base, context.candidate, tests)
    return await context.run(commit, RunRequest(select=() if helpers or data_only else tuple(modules)))


async def _turned(context: Context, base: TestRun, before: TestRun, run: TestRun) -> list[str]:
    """The tests that pass now and did not on the base's code."""
    passed, passed_before, edited = base.passed(), before.passed(), {file.path for file in context.diff}
    renamed = Counter(family(test) for test in passed | passed_before if test not in run.tests)
    turned, by_chance = list[str](), list[str]()
    for test in sorted(run.passed() - passed_before):
        if test in passed and test not in before.failed() and not context.unprotected(run.tests[test].file):
            continue
        if test in passed and test not in before.tests and run.tests[test].file not in before.errors:
            continue
        if test not in base.tests and test not in before.tests and renamed[family(test)]:
            renamed[family(test)] -= 1
        elif test in base.tests and run.tests[test].file not in edited:
            named = any(names(name, test) for name in context.policy.required)
            (turned if named else by_chance).append(test)
        else:
            turned.append(test)
    if turned or not by_chance:
        return turned
    # A flaky test may have failed on the base by chance. It counts if it no longer fails at all.
    seen = await flakes.sample(context, context.candidate, by_chance[: flakes.MAX_TESTS], flakes.TRIES)
    return [test for test in seen if seen[test] == {True}]


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
