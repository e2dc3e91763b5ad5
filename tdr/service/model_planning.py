"""Asking the planner's model to improve on the plan that the rules made."""

import asyncio

from msgspec.structs import replace

from tdr.errors import TdrError
from tdr.languages.environments.building import environment_of
from tdr.models.caller import Caller
from tdr.models.faults import AllLimited, NoModelLeft
from tdr.models.litellm_setup import preload
from tdr.roles import planner
from tdr.roles.conversation import Exhausted
from tdr.roles.plan import Recommendation
from tdr.roles.replies import Blocked
from tdr.roles.shell import ScannedShell
from tdr.service.day_meter import DayMeter
from tdr.service.working_home import WorkingHome
from tdr.text import one_line


async def refine_plan(opened: WorkingHome, by_rules: Recommendation, text: str, plan_id: str) -> Recommendation:
    """Whatever goes wrong with the model, the rules' plan stands."""
    meter = DayMeter(opened, plan_id)
    try:
        workspace, _ = await asyncio.gather(opened.workspace(), preload())
        branch = await opened.branch()
        tip = await branch.peek()
        environment = await environment_of(workspace, tip, opened.settings)
        async with environment.tree(tip) as tree:
            caller = Caller("planner", None, opened.models(), meter, plan_id, patient=False)
            shell = ScannedShell(environment, tree, meter, workspace.sandbox.isolates)
            return await planner.refine(by_rules, text, caller, shell)
    except (TdrError, AllLimited, NoModelLeft, Blocked, Exhausted) as error:
        why = f"Rated by rules alone. {one_line(str(error), 300)}"
        return replace(by_rules, reasons=(*by_rules.reasons, why))
