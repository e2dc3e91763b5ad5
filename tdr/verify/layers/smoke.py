"""The real program starts: the `smoke` command of the settings exits with status 0."""

from tdr.findings import NotApplicable
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers.commands import run_own
from tdr.verify.runs import TestRuns


async def check(runs: TestRuns) -> LayerReport:
    if not runs.settings.smoke:
        raise NotApplicable('the settings have no "smoke" command')
    return await run_own(runs.settings.smoke, runs)


LAYER = Layer(tier=2, stage=Stage.TESTING, check=check)
