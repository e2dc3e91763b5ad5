"""Commands that carry a person's decisions on a task."""

from typing import Annotated

import typer

from tdr.cli import exact
from tdr.cli.options import Id, Note, open_home
from tdr.cli.output import say
from tdr.task import TaskId
from tdr.wording import command

LogNote = Annotated[str, typer.Option(metavar="TEXT", help="A note for the log.")]
Shown = Annotated[
    str | None,
    typer.Option("--hash", metavar="HASH", help="Act only if the request still has this hash, which tdr show prints."),
]
Relayed = Annotated[
    bool,
    typer.Option("--relayed", help="For an agent that passes on a person's answer. EVIDENCE says so. Needs --hash."),
]


def approve(
    context: typer.Context, task_id: Id, note: Note = "", shown: Shown = None, relayed: Relayed = False
) -> None:
    """Approve what a blocked task asks, and queue it again. Read the request first, with tdr show."""
    from tdr.service import decisions

    opened = open_home(context)
    task = opened.find(task_id)
    text = decisions.answer(opened, task, "approve", via=_via(relayed), note=note, shown=shown)
    say("You approved exactly this:\n")
    exact.say_exactly(text)
    _say_requeued(task.id)


def reject(context: typer.Context, task_id: Id, note: Note = "", shown: Shown = None, relayed: Relayed = False) -> None:
    """Refuse what a blocked task asks, and queue it again. A SPEC is revised by your note."""
    from tdr.service import decisions

    opened = open_home(context)
    task = opened.find(task_id)
    decisions.answer(opened, task, "reject", via=_via(relayed), note=note, shown=shown)
    say("Rejected.")
    _say_requeued(task.id)


def retry(context: typer.Context, task_id: Id, note: Note = "") -> None:
    """Queue a failed, blocked, cancelled or deferred task again, from where it stopped.

    If its attempts were spent, it gets them all anew. A task that waits for an approval stays blocked, unless you have
    edited it or the settings.
    """
    from tdr.service import decisions

    opened = open_home(context)
    task = opened.find(task_id)
    if decisions.retry(opened, task, via="command", note=note):
        return _say_requeued(task.id)
    reading, yes, no = (command(verb, task.id) for verb in ("show", "approve", "reject"))
    say(f"{task.id} still waits for your answer, and its work is kept.")
    say(f"Read the question: {reading}, then {yes} or {no}")


def cancel(context: typer.Context, task_id: Id, note: LogNote = "") -> None:
    """Stop a task, running or not. Its work is kept, and tdr retry takes it up again."""
    from tdr.service import decisions

    opened = open_home(context, lenient=True)
    task = opened.find(task_id)
    decisions.cancel(opened, task, note)
    say(f"{task.id} is cancelled. To take it up again: {command('retry', task.id)}")


def unlock(context: typer.Context, task_id: Id, note: LogNote = "") -> None:
    """Remove a task's lock that no running TDR holds. If the task was under way, it is queued again."""
    from tdr.service import decisions

    opened = open_home(context, lenient=True)
    task = opened.find(task_id)
    was_locked = decisions.unlock(opened, task, note)
    say(f"{task.id} is unlocked." if was_locked else f"{task.id} was not locked.")


def _via(relayed: bool) -> str:
    return "relayed" if relayed else "command"


def _say_requeued(task_id: TaskId) -> None:
    run = command("run", task_id)
    say(f"{task_id} is back in the queue. The daemon or tdr tick will take it, or run it now: {run}")
