"""Commands that carry a person's decisions."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdr.cli.common import AsJson, Id, project_of, say, say_json, wait_for
from tdr.errors import TdrError

if TYPE_CHECKING:
    from tdr.queue.decisions import Action
    from tdr.queue.index import TaskRow
    from tdr.service.project import OpenHome
    from tdr.task import TaskId

Note = Annotated[str, typer.Option(metavar="T", help="Words for the next attempt.")]
Shown = Annotated[
    str | None, typer.Option("--hash", metavar="HASH", help="Act only if what was shown still has this SHA-256.")
]
Relayed = Annotated[
    bool, typer.Option("--relayed", help="An agent passes on the person's reply; EVIDENCE says so. It needs --hash.")
]


def approve(
    context: typer.Context, task_id: Id, note: Note = "", shown: Shown = None, relayed: Relayed = False
) -> None:
    """Approve what a blocked task asks."""
    _answer(context, task_id, "approve", note, shown, relayed)


def reject(context: typer.Context, task_id: Id, note: Note = "", shown: Shown = None, relayed: Relayed = False) -> None:
    """Refuse what a blocked task asks; a SPEC is revised."""
    _answer(context, task_id, "reject", note, shown, relayed)


def _answer(
    context: typer.Context, task_id: str, action: "Action", note: str, shown: str | None, relayed: bool
) -> None:
    from tdr.cli import exact
    from tdr.queue import decisions

    project, task = _find(context, task_id)
    via = "relayed" if relayed else "command"
    request = decisions.answer(project.store, task.stem, action, note, via, shown)
    if action == "approve":
        say("You approved exactly this:\n")
        exact.say_exactly(request["text"])
    else:
        say("Rejected.")
    _requeued(task.id)


def _find(context: typer.Context, task_id: str, *, lenient: bool = False) -> tuple["OpenHome", "TaskRow"]:
    project = project_of(context, lenient=lenient)
    return project, project.store.snapshot().find(task_id)


def _requeued(task_id: "TaskId") -> None:
    from tdr.queue.decisions import command

    run = command("run", task_id)
    say(f"{task_id} is back in the queue. The daemon or tdr tick will take it, or run it now: {run}")


def retry(context: typer.Context, task_id: Id, note: Note = "") -> None:
    """Queue a failed, blocked, cancelled or deferred task again."""
    from tdr.queue import decisions

    project, task = _find(context, task_id)
    question = decisions.retry(project.store, task.stem, note, "command")
    if not question:
        return _requeued(task.id)
    reading, yes, no = (decisions.command(verb, task.id) for verb in ("show", "approve", "reject"))
    say(f"{task.id} still waits for your answer, and its work is kept.")
    say(f"Read the question: {reading}, then {yes} or {no}")


def cancel(context: typer.Context, task_id: Id, note: Note = "") -> None:
    """Stop a task, running or not. Its work is kept."""
    from tdr.queue import decisions

    project, task = _find(context, task_id, lenient=True)
    decisions.cancel(project.store, task.stem, note)
    say(f"{task.id} is cancelled. To take it up again: {decisions.command('retry', task.id)}")


def unlock(context: typer.Context, task_id: Id, note: Note = "") -> None:
    """Remove a lock that no running TDR holds."""
    from tdr.queue import decisions

    project, task = _find(context, task_id, lenient=True)
    was_locked = decisions.unlock(project.store, task.stem, note)
    say(f"{task.id} is unlocked." if was_locked else f"{task.id} was not locked.")


def revert(context: typer.Context, task_id: Id, note: Note = "") -> None:
    """Undo a landed task with a new commit on tdr/accepted."""
    from tdr.queue import revert as undo

    project, task = _find(context, task_id)

    async def work() -> str:
        branch, workspace = await project.branch(), await project.workspace()
        return await undo.revert(project.store, task.stem, note, branch, workspace, project.settings)

    say(f"{task.id} is undone on tdr/accepted by {wait_for(work())[:12]}. To take that into your branch: tdr merge")


def merge(
    context: typer.Context,
    as_json: AsJson = False,
    untested: Annotated[bool, typer.Option("--untested", help="Merge without testing the merged tree.")] = False,
) -> None:
    """Merge tdr/accepted into the current branch, if the merged tree passes the tests."""
    from tdr.service import merging

    merged = wait_for(merging.merge(project_of(context), lambda note: say(note, err=True), untested=untested))
    if as_json:
        say_json(
            {
                "merged": merged.count,
                "repository": str(merged.checkout),
                "failing": merged.failing,
                "repair": merged.repair,
            }
        )
    if merged.refusal:
        raise TdrError(merged.refusal)
    if as_json:
        return
    commits = "1 commit" if merged.count == 1 else f"{merged.count} commits"
    say(f"Merged {commits} into {merged.checkout}." if merged.count else "There is nothing to merge.")
