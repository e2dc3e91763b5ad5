"""Commands that work the queue."""

from typing import Annotated

import typer

from tdr.cli.common import AsJson, Workers, on_signal, project_of, say, say_json, until, wait_for


def tick(
    context: typer.Context,
    workers: Workers = None,
    detach: Annotated[bool, typer.Option("--detach", help="Work in the background; print earlier outcomes.")] = False,
    background: Annotated[bool, typer.Option("--background", hidden=True)] = False,
    as_json: AsJson = False,
) -> None:
    """One heartbeat, for cron: run all that is ready or becomes ready."""
    from tdr.cli import progress
    from tdr.errors import InputError
    from tdr.service import journal, running

    project = project_of(context)
    if detach:
        outcomes, busy = journal.unreported(project.home), running.detach(project, workers)
        if as_json:
            return say_json({"outcomes": outcomes, "busy": busy})
        for event in outcomes:
            progress.tell(event)
        return say("Tasks are being worked in the background." if busy else "" if outcomes else "HEARTBEAT_OK")

    with progress.live(project, err=as_json, silent=("queue_paused", "queue_drained")):
        done = wait_for(running.tick(project, workers, on_signal))
    outcomes = journal.unreported(project.home) if done.started and not background else []
    for problem in done.problems:
        say(problem, "yellow", err=True)
    if isinstance(done.fault, InputError):
        raise done.fault
    paused = str(done.fault) if done.fault else done.pause and done.pause.reason
    if as_json:
        say_json({"started": done.started, "outcomes": outcomes, "paused": paused, "problems": done.problems})
    elif paused:
        say(f"The queue is paused{until(done.pause.until if done.pause else None)}: {paused}", "yellow")
    elif not done.started:
        say("HEARTBEAT_OK")


def daemon(context: typer.Context, workers: Workers = None) -> None:
    """Keep working the queue. The first Ctrl-C saves and stops; the second stops now."""
    from tdr.cli import progress
    from tdr.service import running

    project = project_of(context)
    for problem in running.problems_of(project, project.store.snapshot()):
        say(problem, "yellow", err=True)
    with progress.live(project):
        wait_for(running.daemon(project, workers, on_signal))


def service(
    context: typer.Context,
    kind: Annotated[str | None, typer.Argument(metavar="KIND", help="systemd, launchd or cron.")] = None,
) -> None:
    """Print a systemd user unit, a launchd file or a crontab line."""
    from tdr.service import units

    text, how = units.unit(project_of(context), kind)
    print(text)
    say(how, err=True)
