"""The real program starts: the `smoke` command of the settings exits with status 0."""

from tdr.findings import NotApplicable
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers.commands import run_own


async def check(context: Context) -> LayerReport:
    if not context.policy.settings.smoke:
        raise NotApplicable('the settings have no "smoke" command')
    return await run_own(context.policy.settings.smoke, context)


LAYER = Layer(tier=2, stage=Stage.TESTING, check=check)
