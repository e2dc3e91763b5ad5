"""Tests that the change's author never saw pass. Nothing of them but their names leaves this layer."""

from tdr.verify.context import Context, Finding, NotApplicable, Report, Unavailable
from tdr.verify.layers import suite
from tdr.verify.paths import CODE
from tdr.verify.runs import Request, family


async def check(context: Context) -> Report:
    files = context.policy.holdout
    if not files:
        raise NotApplicable("there are no held-out tests")
    await suite.require(context)
    select = tuple(path for path in files if path.endswith(CODE) and not path.endswith(("conftest.py", "__init__.py")))
    run = await context.run(context.candidate, Request(select=select), files)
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
    return Report(findings=[Finding(message) for message in messages], command=run.command, figures=figures)
