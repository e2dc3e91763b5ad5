"""Do the tests notice small faults put into the changed lines? Each language brings its own engine."""

from dataclasses import replace

from tdr.findings import Finding, NotApplicable
from tdr.languages.python.syntax import changed_functions
from tdr.task import Kind
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import red_green, suite


async def check(context: Context) -> LayerReport:
    await suite.require(context.runs)
    if not context.adapter.suffixes:
        raise NotApplicable(f"there is no mutation engine for {context.adapter.name}")
    if context.policy.kind != Kind.TESTS and not context.measurable():
        raise NotApplicable("the changed lines offer nothing to mutate")
    try:
        report = await context.adapter.mutate(context)
    except NotApplicable:
        if findings := await _hollow(context):
            return LayerReport(findings=findings)
        raise
    doubtful = report.figures["survived"] and not report.findings
    return replace(report, findings=await _hollow(context)) if doubtful else report


async def _hollow(context: Context) -> list[Finding]:
    """A short function has too few mutants to show up an empty test, and `red_green` asks only of a feature or fix."""
    asked = context.policy.kind in (Kind.FEATURE, Kind.FIX, Kind.TESTS)
    functions = any(file.lines and changed_functions(file) for file in context.sources(".py"))
    return await red_green.hollow_tests(context) if functions and not asked else []


LAYER = Layer(tier=2, stage=Stage.STRESSING, check=check)
