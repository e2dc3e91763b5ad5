"""`tdr merge` and `tdr revert`: taking landed work in, and taking it back."""

from typing import Annotated

import msgspec
import typer

from tdr.cli.options import AsJson, Id, Note, working_home
from tdr.cli.output import say, say_json
from tdr.cli.signals import wait_for
from tdr.errors import TdrError
from tdr.task import TaskId


class _MergeReport(msgspec.Struct, frozen=True):
    merged: int
    repository: str
    failing: list[str]
    repair: TaskId | None


def merge(
    context: typer.Context,
    as_json: AsJson = False,
    untested: Annotated[bool, typer.Option("--untested", help="Merge without testing the merged tree.")] = False,
) -> None:
    """Merge tdr/accepted into the current branch, if the merged tree passes the tests.

    If the merge is refused, your checkout is as it was, and the exit status is not 0.
    """
    from tdr.service import merging

    opened = working_home(context)
    merged = wait_for(merging.merge(opened, lambda note: say(note, err=True), untested=untested))
    if as_json:
        say_json(_MergeReport(merged.count, str(merged.checkout), list(merged.failing), merged.repair))
    if merged.refusal:
        raise TdrError(merged.refusal)
    if as_json:
        return
    if not merged.count:
        say("There is nothing to merge.")
        return
    commits = "1 commit" if merged.count == 1 else f"{merged.count} commits"
    say(f"Merged {commits} into {merged.checkout}.")


def revert(context: typer.Context, task_id: Id, note: Note = "") -> None:
    """Undo a landed task with a new commit on tdr/accepted.

    The task is then cancelled, and tdr retry starts it afresh with your note. It is refused if later work conflicts
    with the undoing, or if a passing test would break.
    """
    from tdr.service import merging

    opened = working_home(context)
    task = opened.find(task_id)
    commit = wait_for(merging.undo(opened, task, note))
    say(f"{task.id} is undone on tdr/accepted by {commit[:12]}. To take that into your branch: tdr merge")
