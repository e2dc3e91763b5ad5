"""The real program starts: the `smoke` command of the settings exits with status 0."""

from tdr.verify.context import Context, NotApplicable, Report
from tdr.verify.layers.commands import run_own


async def check(context: Context) -> Report:
    if not context.policy.settings.smoke:
        raise NotApplicable('the settings have no "smoke" command')
    return await run_own(context.policy.settings.smoke, context)
