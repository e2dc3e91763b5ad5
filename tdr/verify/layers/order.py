"""The suite passes in other orders too, and the new tests pass every time."""

from tdr.concurrency import task_group
from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.change import Change
from tdr.languages.results import REVERSED, RunRequest, TestRun, file_of
from tdr.text import one_line
from tdr.verify import flakes
from tdr.verify.comparison import lost_tests
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.runs import TestRuns

_REPEATS = 5
_FURTHER_SEEDS = range(5, 13)  # for the base, where the same seed gives it another order
_MAX_ALONE = 6  # new tests that are run by themselves, where the runner cannot shuffle


async def check(change: Change, runs: TestRuns) -> LayerReport:
    if not runs.runner.shuffles and not runs.runner.isolates:
        raise NotApplicable(f"{runs.runner.name} cannot run the tests in another order")
    if not any(file.language for file in change.files):
        raise NotApplicable("no code changed")
    await suite.require_green(runs)
    base, usual = await runs.base_run(), await runs.candidate_run()
    if not usual.passed():
        raise NotApplicable("no test passes")
    new = [test for test, case in usual.tests.items() if case.outcome == "passed" and test not in base.tests]
    if runs.runner.shuffles:
        return await _in_other_orders(runs, new, usual)
    return await _each_alone(runs, new, usual)


async def _in_other_orders(runs: TestRuns, new: list[str], usual: TestRun) -> LayerReport:
    tree = await runs.change.mirror.tree_id(runs.change.candidate)
    seed = int(tree[:7], 16) + 1
    async with task_group() as group:
        backwards = group.create_task(_failing_in_order(runs, REVERSED))
        shuffled = group.create_task(_failing_in_order(runs, seed))
        flaky = await _flaky(runs, new)
    first_order, first_faults = backwards.result()
    second_order, second_faults = shuffled.result()
    faults = first_faults | second_faults | flaky
    return LayerReport(
        findings=[faults[test] for test in sorted(faults)],
        command=f"{usual.command}  # {first_order}, then {second_order}",
        figures={"seed": seed, "orders": 2, "dependent": len(faults), "new_tests_repeated": len(new)},
    )


async def _failing_in_order(runs: TestRuns, seed: int) -> tuple[str, dict[str, Finding]]:
    """The order in words, and each test that fails in it through the change's fault."""
    run = await runs.run(runs.change.candidate, RunRequest(seed=seed))
    order = run.own_order or ("in reverse" if seed == REVERSED else f"shuffled with seed {seed}")
    lost = lost_tests(await runs.candidate_run(), run)
    if not lost:
        return order, {}
    base = await runs.base_run()
    base_in_order = await runs.run(runs.change.base, RunRequest(seed=seed))
    if run.broken and base_in_order.broken:
        raise Unavailable(f"The base's suite cannot be run in another order either: {base_in_order.broken}.")
    lost -= base.tests.keys() - base_in_order.passed()
    if run.own_order:
        lost -= await _failing_in_further_orders(runs, lost & base.tests.keys())
    flakiness = await flakes.classify_failures(runs, lost & base.tests.keys())
    faults = {}
    for test in lost:
        if flakiness.get(test) is not flakes.Flakiness.OLD:
            error = run.tests[test].message if test in run.tests else run.broken
            faults[test] = _depends_on_order(test, f"passes in the usual order but not {order}", error)
    return order, faults


async def _failing_in_further_orders(runs: TestRuns, tests: set[str]) -> set[str]:
    """Those of the base's tests that depend on the order there too. One shuffle may miss that by chance."""
    failing: set[str] = set()
    for seed in _FURTHER_SEEDS:
        if failing == tests:
            break
        failing |= tests & (await runs.run(runs.change.base, RunRequest(seed=seed))).failed()
    return failing


async def _each_alone(runs: TestRuns, new: list[str], usual: TestRun) -> LayerReport:
    """Each file has a process of its own, so a test can only depend on those before it in its file."""
    if not new:
        raise NotApplicable(f"{runs.runner.name} cannot shuffle, and no test is new")
    first_of_file: dict[str, str] = {}
    for test, case in usual.tests.items():
        first_of_file.setdefault(case.file, test)
    chosen = [test for test in new if test != first_of_file[usual.tests[test].file]][-_MAX_ALONE:]
    async with task_group() as group:
        trials = [group.create_task(_failing_alone(runs, test)) for test in chosen]
        flaky = await _flaky(runs, new)
    faults: dict[str, Finding] = {}
    for trial in trials:
        faults |= trial.result()
    faults |= flaky
    return LayerReport(
        findings=list(faults.values()),
        command=f"{usual.command}  # new tests repeated, and one at a time",
        figures={"alone": len(chosen), "dependent": len(faults), "new_tests_repeated": len(new)},
    )


async def _failing_alone(runs: TestRuns, test: str) -> dict[str, Finding]:
    run = await runs.run(runs.change.candidate, RunRequest(select=(test,), alone=True))
    if test not in run.failed():
        return {}
    return {test: _depends_on_order(test, "passes after the tests before it but not alone", run.tests[test].message)}


async def _flaky(runs: TestRuns, tests: list[str]) -> dict[str, Finding]:
    faults = {}
    for test in sorted(await flakes.flaky_on(runs, runs.change.candidate, tests, _REPEATS, hurried=False)):
        message = f"{test} is flaky: it fails only some of the time."
        faults[test] = Finding(message, "flaky_test", file_of(test), subject=test)
    return faults


def _depends_on_order(test: str, how: str, error: str) -> Finding:
    message = f"{test} {how}: {one_line(error, 300)}. Let no test depend on another."
    return Finding(message, "order_dependent_test", file_of(test), subject=test)


LAYER = Layer(tier=2, stage=Stage.STRESSING, check=check)
