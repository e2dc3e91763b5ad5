"""The planner model, which refines the rules' rating with the repository in view."""

import json
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from tdr.documents import Json
from tdr.errors import InputError
from tdr.models.caller import Caller
from tdr.models.faults import UnreadableReply
from tdr.roles.assignment import Assignment, Brief
from tdr.roles.plan import PlannedSubtask, Recommendation, files_of, size_of
from tdr.roles.planner_kinds import NEED_A_RED_TEST
from tdr.roles.prompts import Prompts
from tdr.roles.replies import as_list, as_text, outermost_objects
from tdr.roles.runner import RoleRunner
from tdr.roles.shell import ScannedShell
from tdr.task import Flow, Kind
from tdr.text import one_line

_SCHEMA = {"type": "object", "properties": {"flow": {"enum": list(Flow)}}, "required": ["flow"]}
_MOST_SUBTASKS = 20


async def refine(plan: Recommendation, request: str, caller: Caller, shell: ScannedShell) -> Recommendation:
    """Raises what `RoleRunner.do` raises."""
    assignment = Assignment(
        template="plan",
        step="plan",
        variables={"rating": _shown(plan)},
        read=partial(_read, plan),
        schema=_SCHEMA,
    )
    runner = RoleRunner(caller, Prompts({}, {}), shell, Brief(task=request, kind=plan.kind))
    return await runner.do(assignment)


def _shown(plan: Recommendation) -> str:
    subtasks = [{"title": subtask.title, "description": subtask.description} for subtask in plan.subtasks]
    return json.dumps(msgspec.to_builtins(plan) | {"subtasks": subtasks}, ensure_ascii=False)


def _read(plan: Recommendation, text: str) -> Recommendation:
    for reply in outermost_objects(text):
        with suppress(InputError):
            return _revised(plan, reply)
    raise UnreadableReply(f'no JSON with a "flow" in: {one_line(text, 300)}')


def _revised(plan: Recommendation, reply: Json) -> Recommendation:
    """What the reply leaves out, or gives in another form, stays as the rules had it."""
    flow = Flow.parse(as_text(reply.get("flow")))
    if plan.flow == Flow.ADVANCED and flow != plan.flow:  # only a person may take risky work off that flow
        return replace(plan, reasons=(*plan.reasons, f"The planner model thinks that {flow} would do."))
    lines, files = _count(reply.get("lines")), _count(reply.get("files"))
    listed = as_list(reply.get("subtasks"))[:_MOST_SUBTASKS]
    subtasks = tuple(_subtask(place, item) for place, item in enumerate(listed))
    reasons = tuple(one_line(as_text(reason), 300) for reason in as_list(reply.get("reasons")))
    return replace(
        plan,
        flow=flow,
        kind=_kind(plan.kind, reply.get("kind")),
        size=size_of(lines) if lines else plan.size,
        files=files_of(files) if files else plan.files,
        subtasks=subtasks or plan.subtasks,
        reasons=reasons or plan.reasons,
    )


def _kind(by_rules: Kind, said: object) -> Kind:
    """Only the request's own words may spare it a red test."""
    if said not in list(Kind):
        return by_rules
    if by_rules in NEED_A_RED_TEST and said not in NEED_A_RED_TEST:
        return by_rules
    return Kind(str(said))


def _count(value: object) -> int:
    return max(value, 0) if isinstance(value, int) else 0


def _subtask(place: int, item: object) -> PlannedSubtask:
    if not isinstance(item, dict):
        return PlannedSubtask(place, one_line(as_text(item)), "")
    return PlannedSubtask(place, one_line(as_text(item.get("title"))), as_text(item.get("description")))
