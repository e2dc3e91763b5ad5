"""At least one property test runs the changed code, and passes."""

from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.identify import is_code
from tdr.languages.results import LineCoverage, TestRun
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite


async def check(context: Context) -> LayerReport:
    if not any(is_code(file.typed_path) for file in context.sources()):
        raise NotApplicable("no source changed")
    if not context.adapter.suffixes:
        raise Unavailable('Property tests cannot be told apart in a `test` command. Add "properties" to "waive".')
    await suite.require(context.runs)
    base, run = await context.base_run(), await context.candidate_run()
    passed = sorted(test for test in run.passed() if run.tests[test].is_property)
    related = _related(context, passed, base, run)
    lead = "No property test that passes runs the changed code" if passed else "No property test passes"
    cure = f"{lead}. Add one, with Hypothesis or fast-check, that states a rule of the changed code."
    return LayerReport(
        findings=[] if related else [Finding(cure)],
        command=run.command,
        figures={"passed": len(related), "new": sum(test not in base.tests for test in related)},
    )


def _related(context: Context, tests: list[str], base: TestRun, run: TestRun) -> list[str]:
    """Those that run a changed line. Where coverage does not say who ran one, those that the change wrote."""
    owners = {
        test
        for file in context.measurable()
        for line in file.lines
        for test in run.coverage.get(file.path, LineCoverage()).tests.get(line, ())
        if test
    }
    return [test for test in tests if (test in owners if owners else test not in base.tests)]


LAYER = Layer(tier=3, stage=Stage.STRESSING, check=check)
