"""Running and presenting `tdr tick`. It needs no parser, so that a tick from cron can do without loading one."""

from tdr.cli import progress
from tdr.cli.output import say, say_json, warn
from tdr.cli.signals import on_signal, wait_for
from tdr.home import Home
from tdr.service import notify, running
from tdr.service.running import DetachedTick, Tick
from tdr.service.working_home import WorkingHome
from tdr.wording import until

_IDLE = "HEARTBEAT_OK"


def plain_tick(home: str | None) -> None:
    """The command with no option of its own."""
    try:
        tick(WorkingHome(Home.find(home)))
    finally:
        notify.flush()


def tick(opened: WorkingHome, workers: int | None = None, *, background: bool = False, as_json: bool = False) -> None:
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


def report_detached(detached: DetachedTick, as_json: bool) -> None:
    if as_json:
        return say_json(detached)
    for event in detached.outcome_views:
        progress.tell(event)
    if detached.busy:
        say("Tasks are being worked in the background.")
    else:
        say("" if detached.outcomes else _IDLE)
