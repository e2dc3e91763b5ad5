"""The suite passes in other orders too, and the new tests pass every time."""

from tdr.concurrency import task_group
from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.results import RunRequest, TestRun
from tdr.text import one_line
from tdr.verify import flakes
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite

_REVERSED = 0
_REPEATS = 5
_ALONE = 6  # new tests that are run by themselves, where the runner cannot shuffle


async def check(context: Context) -> LayerReport:
    if not context.adapter.shuffles and context.adapter.name != "node --test":
        raise NotApplicable(f"{context.adapter.name} cannot run the tests in another order")
    if not any(file.language for file in context.diff):
        raise NotApplicable("no code changed")
    await suite.require(context.runs)
    base, usual = await context.base_run(), await context.candidate_run()
    new = [test for test, case in usual.tests.items() if case.outcome == "passed" and test not in base.tests]
    if not usual.passed():
        raise NotApplicable("no test passes")
    if not context.adapter.shuffles:
        return await _each_alone(context, new, usual)
    seed = int((await context.workspace.mirror.tree_id(context.candidate))[:7], 16) + 1
    async with task_group() as group:
        backwards, shuffled = (group.create_task(_in_order(context, order)) for order in (_REVERSED, seed))
        flaky = await _flaky(context, new)
    faults = backwards.result() | shuffled.result() | flaky
    return LayerReport(
        findings=[Finding(message) for _, message in sorted(faults.items())],
        command=f"{usual.command}  # reversed, then shuffled with seed {seed}",
        figures={"seed": seed, "orders": 2, "dependent": len(faults), "new_tests_repeated": len(new)},
    )


async def _flaky(context: Context, tests: list[str]) -> dict[str, str]:
    seen = await flakes.sample(context, context.candidate, tests, _REPEATS, hurried=False)
    return {test: f"{test} is flaky: it fails only some of the time." for test in seen if len(seen[test]) == 2}


async def _each_alone(context: Context, new: list[str], usual: TestRun) -> LayerReport:
    """Each file has a process of its own, so a test can only depend on those before it in its file."""
    if not new:
        raise NotApplicable(f"{context.adapter.name} cannot shuffle, and no test is new")
    firsts = set({case.file: test for test, case in reversed(list(usual.tests.items()))}.values())
    chosen = [test for test in new if test not in firsts][-_ALONE:]
    async with task_group() as group:
        runs = {
            t: group.create_task(context.run(context.candidate, RunRequest(select=(t,), alone=True))) for t in chosen
        }
        flaky = await _flaky(context, new)
    faults = {
        test: f"{test} passes after the tests before it but not alone: {why}. Let no test depend on another."
        for test, run in runs.items()
        if test in run.result().failed()
        for why in [one_line(run.result().tests[test].message, 300)]
    }
    faults |= flaky
    return LayerReport(
        findings=[Finding(message) for message in faults.values()],
        command=f"{usual.command}  # new tests repeated, and one at a time by --test-name-pattern",
        figures={"alone": len(chosen), "dependent": len(faults), "new_tests_repeated": len(new)},
    )


async def _in_order(context: Context, seed: int) -> dict[str, str]:
    """Each test that fails in this order through the change's fault, and the message for it."""
    run, usual = await context.run(context.candidate, RunRequest(seed=seed)), await context.candidate_run()
    lost = suite.missing(usual, run)
    if not lost:
        return {}
    base, reordered = await context.base_run(), await context.run(context.base, RunRequest(seed=seed))
    if run.broken and reordered.broken:
        raise Unavailable(f"The base's suite cannot be run in another order either: {reordered.broken}.")
    lost -= base.tests.keys() - reordered.passed()
    excuses = await flakes.excuses(context, lost & base.tests.keys())
    order = "in reverse" if seed == _REVERSED else f"shuffled with seed {seed}"
    return {
        test: f"{test} passes in the usual order but not {order}: {one_line(why, 300)}. Let no test depend on another."
        for test in lost
        if excuses.get(test) != "old"
        for why in [run.tests[test].message if test in run.tests else run.broken]
    }


LAYER = Layer(tier=2, stage=Stage.STRESSING, check=check)
