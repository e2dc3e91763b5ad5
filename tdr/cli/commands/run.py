"""`tdr run`."""

import typer

from tdr.cli.options import AsJson, FlowName, Id, Yes, parse_flow, working_home
from tdr.cli.output import say


def run(context: typer.Context, task_id: Id, flow: FlowName = None, yes: Yes = False, as_json: AsJson = False) -> None:
    """Run one task in the foreground, from where it last stopped.

    On a terminal it asks you what it needs approved. Exits 0 if the task landed, 1 if it failed, and 3 if it is paused
    or waits for you.
    """
    from tdr.cli import foreground
    from tdr.service.foreground import has_work_to_do

    opened = working_home(context)
    chosen = parse_flow(flow)
    task = opened.find(task_id)
    if has_work_to_do(opened, task):
        foreground.get_ready(opened)
    status = foreground.work_task(opened, task, flow=chosen, yes=yes, as_json=as_json)
    if status:
        raise typer.Exit(status)
    say(foreground.MERGE_ADVICE, err=as_json)
