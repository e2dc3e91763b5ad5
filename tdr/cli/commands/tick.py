"""`tdr tick`."""

from typing import Annotated

import typer

from tdr.cli import progress
from tdr.cli.options import Workers, open_home
from tdr.cli.output import AsJson, say, say_json, warn
from tdr.cli.signals import on_signal, wait_for
from tdr.service import running
from tdr.service.running import DetachedTick, Tick
from tdr.service.working_home import WorkingHome
from tdr.wording import until

_IDLE = "HEARTBEAT_OK"


def tick(
    context: typer.Context,
    workers: Workers = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return at once and work in the background. Prints earlier outcomes.")
    ] = False,
    background: Annotated[bool, typer.Option("--background", hidden=True)] = False,
    as_json: AsJson = False,
) -> None:
    """Run all that is ready or becomes ready, then exit. It is meant for cron.

    With nothing to do it prints HEARTBEAT_OK. It exits 0 whatever the outcomes of the tasks.
    """
    opened = open_home(context, WorkingHome)
    if detach:
        return _report_detached(running.detach(opened, workers), as_json)
    with progress.live(opened, err=as_json, silent=("queue_paused", "queue_drained")):
        done = wait_for(running.tick(opened, workers, on_signal, background=background))
    _report(done, as_json)


def _report(done: Tick, as_json: bool) -> None:
    for problem in done.report.problems:
        warn(problem)
    if done.bad_input:
        raise done.bad_input
    if as_json:
        say_json(done.report)
    elif done.report.paused:
        say(f"The queue is paused{until(done.paused_until)}: {done.report.paused}", "yellow")
    elif not done.report.started:
        say(_IDLE)


def _report_detached(detached: DetachedTick, as_json: bool) -> None:
    if as_json:
        return say_json(detached)
    for event in detached.outcomes:
        progress.tell(event)
    if detached.busy:
        say("Tasks are being worked in the background.")
    else:
        say("" if detached.outcomes else _IDLE)
