"""What a person decides about a task. `via` names the front door that a decision came through, for EVIDENCE."""

from typing import Literal

from tdr.errors import InputError
from tdr.queue import decisions
from tdr.service.open_home import OpenHome, TaskRef
from tdr.task import Status

Answer = Literal["approve", "reject"]

_STOPPED = (Status.BLOCKED, Status.FAILED, Status.CANCELLED, Status.DEFERRED)


def answer(
    opened: OpenHome,
    task: TaskRef,
    action: Answer,
    *,
    via: str,
    note: str = "",
    shown: str | None = None,
    requeue: bool = True,
) -> str:
    """Approve or reject the task's open request, and return the text that was answered.

    `shown` is the hash of the text that the person saw; another text is not answered. Without `requeue` the task stays
    blocked, so that no daemon takes it from a caller who is about to run it.
    """
    request = decisions.answer(opened.store, task.stem, action, note, via, shown, release=requeue)
    return request.text


def retry(opened: OpenHome, task: TaskRef, *, via: str, note: str) -> bool:
    """Queue the task again, and say whether it was. One whose question is still open stays blocked."""
    question = decisions.retry(opened.store, task.stem, note, via)
    return question is None


def retry_if_stopped(opened: OpenHome, task: TaskRef, *, via: str, note: str) -> None:
    """`retry` for a button that may be old. It is refused if the task has since moved on or asked something."""
    status = opened.read(task.stem).status
    if status == Status.BLOCKED and decisions.request_of(opened.store, task.stem):
        raise InputError(f"{task.id} waits for an approval now.")
    if status not in _STOPPED:
        raise InputError(f"{task.id} is {status} now.")
    retry(opened, task, via=via, note=note)


def cancel(opened: OpenHome, task: TaskRef, note: str) -> None:
    """Stop the task, running or not. Its work is kept."""
    decisions.cancel(opened.store, task.stem, note)


def unlock(opened: OpenHome, task: TaskRef, note: str) -> bool:
    """Remove a lock that no live TDR holds, and say whether there was one."""
    return decisions.unlock(opened.store, task.stem, note)
