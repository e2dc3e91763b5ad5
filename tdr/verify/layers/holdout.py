"""Tests that the change's author never saw pass. Nothing of them but their names leaves this layer."""

from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.identify import is_code
from tdr.languages.results import RunRequest, family
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite


async def check(context: Context) -> LayerReport:
    files = context.policy.holdout
    if not files:
        raise NotApplicable("there are no held-out tests")
    await suite.require(context.runs)
    select = tuple(path for path in files if is_code(path) and not path.endswith(("conftest.py", "__init__.py")))
    run = await context.run(context.candidate, RunRequest(select=select), files)
    visible = await context.candidate_run()
    held = {t: case for t, case in run.tests.items() if case.file in files or not case.file or t not in visible.tests}
    known = visible.tests.keys() - visible.passed()
    failing = {family(t) for t, case in held.items() if case.outcome != "passed" and (case.file or t not in known)}
    messages = [f"The held-out test {test} does not pass. Handle the general case." for test in sorted(failing)]
    messages += [
        f"The held-out tests in {path} cannot be imported." for path in run.errors if path not in visible.errors
    ]
    if run.broken:
        messages.append("The run of the held-out tests did not reach its end.")
    if not held and not messages:
        raise Unavailable(f"The held-out files hold no test: {', '.join(files)}. Mend them in the task.")
    passed = sum(case.outcome == "passed" for case in held.values())
    figures = {"passed": passed, "failed": len(held) - passed}
    return LayerReport(findings=[Finding(message) for message in messages], command=run.command, figures=figures)


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
