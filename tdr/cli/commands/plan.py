"""`tdr plan`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdr.cli.commands.add import report_queued
from tdr.cli.options import AsJson, OptionalText, parse_flow, working_home
from tdr.cli.output import say, say_json
from tdr.cli.signals import wait_for
from tdr.errors import InputError
from tdr.task import Flow

if TYPE_CHECKING:
    from tdr.service.planning import SavedPlan

_WHAT_FLOWS_DO = {
    Flow.SIMPLIFIED: "Executor; the suite, red to green",
    Flow.FULL: "SPEC, frozen tests, mutation, Auditor",
    Flow.ADVANCED: "the same on the top models, with hostile and held-out tests",
}


def plan(
    context: typer.Context,
    text: OptionalText = None,
    confirm: Annotated[str | None, typer.Option(metavar="F", help="Queue the plan on flow A, B or C.")] = None,
    plan_id: Annotated[
        str | None, typer.Option("--plan", metavar="ID", help="The plan to confirm. Default: the last.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rate a task and recommend a flow, with the time and cost of each. Nothing is queued until you confirm.

    \b
    tdr plan "Add a --quiet option"
    tdr plan --confirm B
    """
    from tdr.service import adding, planning

    opened = working_home(context)
    flow = parse_flow(confirm)
    if text is not None:
        planned = wait_for(planning.plan(opened, text))
        if not flow:
            return _offer(planned, as_json)
        plan_id = planned.plan_id
    elif not flow:
        raise InputError('Say what to plan: tdr plan "TEXT". Then queue it: tdr plan --confirm B')
    report_queued(planning.confirm(opened, plan_id, adding.TaskOptions(flow=flow)), as_json)


def _offer(planned: "SavedPlan", as_json: bool) -> None:
    if as_json:
        return say_json(planned)
    show_plan(planned, err=False)
    say(f"To queue it, choose A, B or C: tdr plan --confirm {planned.flow.letter}")


def show_plan(planned: "SavedPlan", *, err: bool) -> None:
    say(planned.title, bold=True, err=err)
    say(f"  {planned.kind}, {planned.size_in_words}, {planned.files} files", err=err)
    ratings = [f"{name} {getattr(planned, name)}" for name in ("coupling", "risk", "reversibility", "urgency")]
    say(f"  {', '.join(ratings)}", err=err)
    for number, subtask in enumerate(planned.subtasks, 1):
        say(f"  {number}. {subtask.title}", err=err)
    say(err=err)
    for flow in Flow:
        if flow == planned.flow:
            say(f"> {_flow_line(planned, flow)}", "green", err=err)
        else:
            say(f"  {_flow_line(planned, flow)}", err=err)
    say(f"\nRecommended: {planned.flow}", bold=True, err=err)
    say("".join(f"  - {reason}\n" for reason in planned.reasons), err=err)


def _flow_line(planned: "SavedPlan", flow: Flow) -> str:
    usd = planned.cost_usd[flow]
    cost = "cost unknown" if usd is None else f"${usd:.2f}"
    estimate = f"about {planned.minutes[flow]} min, {cost}"
    return f"{flow.letter} {flow:<11}{estimate:<28}{_WHAT_FLOWS_DO[flow]}"
