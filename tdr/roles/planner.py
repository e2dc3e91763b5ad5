"""The planner model, which refines the rules' rating with the repository in view."""

import json
from contextlib import suppress
from dataclasses import replace

from tdr.documents import Json
from tdr.errors import InputError
from tdr.models.caller import UnreadableReply
from tdr.roles.desk import Assignment, Desk
from tdr.roles.plan import Recommendation
from tdr.roles.planner_kinds import STRICT
from tdr.roles.planner_rules import estimates
from tdr.roles.replies import as_list, as_text, json_objects
from tdr.task import Flow, Kind, Subtask
from tdr.text import one_line

_SCHEMA = {"type": "object", "properties": {"flow": {"enum": list(Flow)}}, "required": ["flow"]}


async def refine(desk: Desk, plan: Recommendation) -> Recommendation:
    def read(text: str) -> Recommendation:
        for reply in json_objects(text):
            with suppress(InputError):
                return _revised(plan, reply)
        raise UnreadableReply(f'no JSON with a "flow" in: {one_line(text, 300)}')

    shown = {key: value for key, value in plan.as_json().items() if key not in ("minutes", "tokens", "version")}
    rating = json.dumps(shown, ensure_ascii=False)
    return await desk.do(
        Assignment(template="plan", step="plan", variables={"rating": rating}, read=read, schema=_SCHEMA)
    )


def _revised(plan: Recommendation, reply: Json) -> Recommendation:
    """What the reply leaves out, or gives in another form, stays as the rules had it."""
    flow = Flow.parse(as_text(reply.get("flow")))
    if plan.flow == Flow.ADVANCED and flow != plan.flow:  # only a person may take risky work off that flow
        return replace(plan, reasons=(*plan.reasons, f"The planner model thinks that {flow} would do."))
    plan = replace(plan, flow=flow)
    allowed = STRICT if plan.kind in STRICT else tuple(Kind)  # only the request's own words may spare it a red test
    if reply.get("kind") in allowed:
        plan = replace(plan, kind=Kind(reply["kind"]))
    if isinstance(lines := reply.get("lines"), int) and lines > 0:
        plan = replace(plan, size="small" if lines < 100 else "medium" if lines <= 500 else "large")
    if isinstance(files := reply.get("files"), int) and files > 0:
        plan = replace(plan, files="1-2" if files < 3 else "3-5" if files < 6 else "6+")
    items = [item if isinstance(item, dict) else {"title": item} for item in as_list(reply.get("subtasks"))[:20]]
    subtasks = tuple(Subtask(one_line(as_text(item.get("title"))), as_text(item.get("description"))) for item in items)
    reasons = tuple(one_line(as_text(reason), 300) for reason in as_list(reply.get("reasons")))
    plan = replace(plan, subtasks=subtasks or plan.subtasks, reasons=reasons or plan.reasons)
    minutes, tokens = estimates(plan.size, len(plan.subtasks))
    return replace(plan, minutes=minutes, tokens=tokens)
