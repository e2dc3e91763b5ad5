"""`tdr build`."""

import typer

from tdr.cli.commands.merging import merge
from tdr.cli.commands.plan import show_plan
from tdr.cli.options import AsJson, FlowName, Text, Yes, parse_flow, working_home
from tdr.cli.output import on_terminal, say, warn
from tdr.cli.signals import wait_for
from tdr.errors import InputError
from tdr.task import Flow


def build(context: typer.Context, text: Text, flow: FlowName = None, yes: Yes = False, as_json: AsJson = False) -> None:
    """Plan a task, run it now, and offer the merge.

    On a terminal it asks which flow to use, and shows you the SPEC to approve. Exits 0 if the task landed, 1 if it
    failed, and 3 if it is paused or waits for you.
    """
    from tdr.cli import foreground
    from tdr.service import adding, planning

    opened = working_home(context)
    chosen = parse_flow(flow)
    asking = on_terminal() and not (yes or as_json)
    adding.rate_by_rules(text)  # a text that cannot be a task is refused before anything is set up
    foreground.get_ready(opened)
    planned = wait_for(planning.plan(opened, text))
    show_plan(planned, err=as_json)
    if asking and not chosen:
        chosen = typer.prompt("Which flow?", default=planned.flow.letter, value_proc=_typed_flow)
    elif yes and not chosen:
        chosen = planned.flow
    opened.check_models(chosen or planned.flow)
    uncommitted = wait_for(planning.count_uncommitted(opened))
    if uncommitted:
        warn(f"Note: TDR works from commits, and will not see your {uncommitted} uncommitted changes.")
    task = planning.confirm(opened, planned.plan_id, adding.TaskOptions(flow=chosen), deferred=True)
    status = foreground.work_task(opened, opened.find(task.id), yes=yes, as_json=as_json)
    if status:
        raise typer.Exit(status)
    if asking and typer.confirm("Merge it into your current branch now?", default=True):
        merge(context)
    else:
        say(foreground.MERGE_ADVICE, err=as_json)


def _typed_flow(name: str) -> Flow:
    try:
        return Flow.parse(name)
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
