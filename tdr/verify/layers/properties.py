"""At least one property test passes."""

from tdr.verify.context import Context, Finding, NotApplicable, Report, Unavailable
from tdr.verify.layers import suite
from tdr.verify.paths import CODE


async def check(context: Context) -> Report:
    if not context.sources(*CODE):
        raise NotApplicable("no source changed")
    if not context.adapter.suffixes:
        raise Unavailable('Property tests cannot be told apart in a `test` command. Add "properties" to "waive".')
    await suite.require(context)
    base, run = await context.base_run(), await context.candidate_run()
    passed = sorted(test for test in run.passed() if run.tests[test].is_property)
    cure = "No property test passes. Add one, with Hypothesis or fast-check, that states a rule of the changed code."
    return Report(
        findings=[] if passed else [Finding(cure)],
        command=run.command,
        figures={"passed": len(passed), "new": sum(test not in base.tests for test in passed)},
    )
