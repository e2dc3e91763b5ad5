"""The change can be taken back: reverted where its tests have run, it leaves a base as green as before."""

import asyncio

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.results import RunRequest, TestRun, file_of
from tdr.verify import flakes
from tdr.verify.comparison import lost_tests
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.runs import TestRuns

_LEFT_BEHIND = (
    "no longer passes once the change has run and is reverted. Leave nothing behind that the old code trips on."
)


async def check(change: Change, runs: TestRuns) -> LayerReport:
    await suite.require_green(runs)
    run = await _run_after_revert(change, runs)
    base = await runs.base_run()
    lost = lost_tests(base, run)
    if len(lost) <= flakes.MAX_TESTS:
        lost -= await flakes.flaky_on(runs, change.base, lost, flakes.BASE_TRIES)
    findings = [Finding(f"{test} {_LEFT_BEHIND}", "left_behind", file_of(test), subject=test) for test in sorted(lost)]
    findings += await asyncio.to_thread(_one_way_migrations, change)
    return LayerReport(
        findings=findings,
        decides=bool(base.passed()),
        command=f"{run.command}; git read-tree --reset -u {change.base}; {run.command}",
        figures={"passed_after_revert": len(run.passed()), "passed_on_base": len(base.passed())},
    )


async def _run_after_revert(change: Change, runs: TestRuns) -> TestRun:
    """The base's tests, in the tree in which the candidate's have just run."""
    environment = await runs.environment()
    request = RunRequest(network=runs.network)
    async with runs.turns, environment.tree(change.candidate) as tree:
        await runs.runner.run(environment, tree, request)
        await tree.switch(change.base)
        return await runs.runner.run(environment, tree, request)


def _one_way_migrations(change: Change) -> list[Finding]:
    findings = []
    for file in change.sources():
        if file.language and file.language.migrations:
            for line in file.language.migrations.one_way_steps(file):
                message = f"{file.path}:{line} cannot be undone. Give it a reverse step."
                findings.append(Finding(message, "one_way_migration", file.path, line))
    return findings


LAYER = Layer(tier=3, stage=Stage.STRESSING, check=check, per_project=True)
