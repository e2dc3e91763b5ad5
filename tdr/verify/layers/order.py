"""The suite passes in other orders too, and the new tests pass every time."""

from tdr.text import one_line
from tdr.verify import flakes
from tdr.verify.context import Context, Finding, NotApplicable, Report, Unavailable, task_group
from tdr.verify.layers import suite
from tdr.verify.paths import CODE
from tdr.verify.runs import Request, Run

_REVERSED = 0
_REPEATS = 5
_ALONE = 6  # new tests that are run by themselves, where the runner cannot shuffle
_QUICK_SECONDS = 20  # new tests are repeated only in a suite quicker than this


async def check(context: Context) -> Report:
    if not context.adapter.shuffles and context.adapter.name != "node --test":
        raise NotApplicable(f"{context.adapter.name} cannot run the tests in another order")
    if not any(file.path.endswith(CODE) for file in context.diff):
        raise NotApplicable("no code changed")
    await suite.require(context)
    base, usual = await context.base_run(), await context.candidate_run()
    if not context.adapter.shuffles:
        return await _each_alone(context, base, usual)
    seed = int((await context.workspace.mirror.tree_id(context.candidate))[:7], 16) + 1
    new = sorted(usual.passed() - base.tests.keys())[: flakes.MAX_TESTS] if usual.seconds < _QUICK_SECONDS else []
    async with task_group() as group:
        backwards, shuffled = (group.create_task(_in_order(context, order)) for order in (_REVERSED, seed))
        seen = await flakes.sample(context, context.candidate, new, _REPEATS)
    faults = {test: f"{test} is flaky: it fails only some of the time." for test in seen if len(seen[test]) == 2}
    faults = backwards.result() | shuffled.result() | faults
    return Report(
        findings=[Finding(message) for _, message in sorted(faults.items())],
        command=f"{usual.command}  # reversed, then shuffled with seed {seed}",
        figures={"seed": seed, "orders": 2, "dependent": len(faults), "new_tests_repeated": len(new)},
    )


async def _each_alone(context: Context, base: Run, usual: Run) -> Report:
    """Each file has a process of its own, so a test can only depend on those before it in its file."""
    first = {case.file: test for test, case in reversed(list(usual.tests.items()))}
    new = [t for t, case in usual.tests.items() if case.outcome == "passed" and t not in base.tests]
    chosen = [test for test in new if test not in first.values()][-_ALONE:]
    if not chosen:
        raise NotApplicable(f"{context.adapter.name} cannot shuffle, and no new test follows another in its file")
    async with task_group() as group:
        runs = {t: group.create_task(context.run(context.candidate, Request(select=(t,), alone=True))) for t in chosen}
    findings = [
        Finding(f"{test} passes after the tests before it but not alone: {why}. Let no test depend on another.")
        for test, run in runs.items()
        if test in run.result().failed()
        for why in [one_line(run.result().tests[test].message, 300)]
    ]
    command = f"{usual.command}  # new tests one at a time, by --test-name-pattern"
    return Report(findings=findings, command=command, figures={"alone": len(chosen), "dependent": len(findings)})


async def _in_order(context: Context, seed: int) -> dict[str, str]:
    """Each test that fails in this order through the change's fault, and the message for it."""
    run, usual = await context.run(context.candidate, Request(seed=seed)), await context.candidate_run()
    lost = suite.missing(usual, run)
    if not lost:
        return {}
    base, reordered = await context.base_run(), await context.run(context.base, Request(seed=seed))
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
