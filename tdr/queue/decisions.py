"""What a person decides about a task. Nothing that a model writes reaches these functions."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tdr.documents import Json
from tdr.errors import InputError
from tdr.events import timestamp
from tdr.flow.decisions import Action, ApprovalRequest, Decision
from tdr.flow.definition import definition_hash
from tdr.home import Home
from tdr.queue import locks, records, versions
from tdr.queue.pause import Pause
from tdr.queue.records import TaskRecord
from tdr.queue.store import Store
from tdr.task import Status, TaskFile
from tdr.wording import command

_SHORTEST_HASH = 8


def decision(action: Action, request: ApprovalRequest | None = None, note: str = "", via: str = "command") -> Decision:
    try:
        by = getpass.getuser()
    except (OSError, KeyError):
        by = "unknown"
    made = Decision(action=action, note=note.strip(), by=by, via=via, at=timestamp())
    if request is None:
        return made
    return replace(made, kind=request.kind, hash=request.hash, subject=request.subject)


@contextmanager
def holding(store: Store, stem: str) -> Iterator[TaskFile]:
    """The task, locked. One that is running is refused."""
    lock = locks.TaskLock.take(store.lock_path(stem))
    if not lock:
        task_id, holder = store.read(stem).id, locks.holder(store.lock_path(stem))
        raise InputError(f"{task_id} is running in {holder}. Wait for it, or stop it: {command('cancel', task_id)}")
    try:
        yield store.read(stem)
    finally:
        lock.release()


def request_of(store: Store, stem: str) -> ApprovalRequest | None:
    """What a blocked task waits to have approved. A SPEC is read afresh, as the person may have edited it."""
    request = TaskRecord.load_or_new(store.home, stem).request
    if request and request.kind == "spec":
        return replace(request, text=records.read_spec(store.home, stem) or request.text)
    return request


def answer(
    store: Store, stem: str, action: Action, note: str, via: str, shown: str | None = None, release: bool = True
) -> ApprovalRequest:
    """Approve or reject the open request. `shown` is the hash of the text that the person saw, or its start.

    Without `release` the task stays blocked, for a caller that runs it itself.
    """
    with holding(store, stem) as task:
        request = request_of(store, stem) if task.status == Status.BLOCKED else None
        if not request:
            advice = command("retry" if task.status in (Status.BLOCKED, Status.FAILED) else "show", task.id)
            raise InputError(f"{task.id} is {task.status} and waits for no approval. Try: {advice}")
        _check_hash(task, request, shown, via)
        if "\0" in request.text:
            raise InputError(f"logs/{stem}/SPEC.md is not UTF-8. Save it as UTF-8 and try again.")
        versions.answered(store.home, stem, request)
        _decide(store, task, decision(action, request, note, via), release=release)
        event = "task_approved" if action == "approve" else "task_rejected"
        store.emit(event, task_id=task.id, kind=request.kind, hash=request.hash, via=via, note=note)
    return request


def _check_hash(task: TaskFile, request: ApprovalRequest, shown: str | None, via: str) -> None:
    reading = command("show", task.id)
    if shown is None and via == "relayed":
        raise InputError(
            f"Nothing was decided: --relayed needs --hash. Show the person the request of {task.id}, and pass the "
            f"request.hash of what they read: {command('show', task.id, '--json')}. If the skill left it out, "
            "update the skill: tdr skill install"
        )
    if shown is None:
        return
    shown = shown.strip().lower()
    if len(shown) < _SHORTEST_HASH:
        raise InputError(f"Nothing was decided: a hash has at least {_SHORTEST_HASH} digits. To get it: {reading}")
    if not request.hash.startswith(shown):
        raise InputError(f"What {task.id} asks has changed since it was shown. Read it: {reading}")


def retry(store: Store, stem: str, note: str, via: str) -> ApprovalRequest | None:
    """Queue it again, from where it stopped. If its attempts were spent, it gets them all anew.

    A retry is no answer: a task whose question is still open stays blocked, and the question is returned.
    """
    with holding(store, stem) as task:
        if task.status == Status.COMPLETED:
            raise InputError(f"{task.id} has landed. To do it again, first undo it: {command('revert', task.id)}")
        record = TaskRecord.load_or_new(store.home, stem)
        if record.request and task.status in (Status.BLOCKED, Status.CANCELLED, Status.DEFERRED):
            question = _keep_question(store, task, record, note)
        else:
            question = None
            _decide(store, task, decision("retry", None, note, via))
        Pause.end(store.home)
        store.emit("task_retried", task_id=task.id, note=note)
    return question


def _keep_question(store: Store, task: TaskFile, record: TaskRecord, note: str) -> ApprovalRequest | None:
    """Where an edit may have made the question needless, the task is queued to find out, with its work as it is."""
    record.note = f"{record.note}\n{note}".strip()
    record.save(store.home, task.stem)
    if _was_edited(store.home, task, record):
        store.update(task.stem, {"status": Status.PENDING, "blocked_reason": None})
        return None
    reason = task.blocked_reason or "It waits for your approval."
    store.update(task.stem, {"status": Status.BLOCKED, "blocked_reason": reason})
    return record.request


def _was_edited(home: Home, task: TaskFile, record: TaskRecord) -> bool:
    if record.asked_under:
        return record.asked_under != records.circumstances(home, task)
    checkpoint = records.read_checkpoint(home, task.stem, record.run_id)
    return checkpoint is not None and checkpoint.definition != definition_hash(task)


def _decide(store: Store, task: TaskFile, made: Decision, *, release: bool = True) -> None:
    record = TaskRecord.load_or_new(store.home, task.stem)
    record.decisions.append(replace(made, note=f"{record.note}\n{made.note}".strip()))
    record.note = ""
    record.request = None
    record.stopped = False
    record.starts = 0
    record.queue_pauses = 0
    record.save(store.home, task.stem)
    if not release:
        return
    fields: Json = {"status": Status.SCHEDULED if task.schedule else Status.PENDING, "blocked_reason": None}
    if made.action == "retry" and task.status == Status.FAILED:
        fields["current_iteration"] = 0
    store.update(task.stem, fields)


def cancel(store: Store, stem: str, note: str) -> None:
    """A running task's worker sees the new status and stops, keeping its work."""
    task = store.update(stem, {"status": Status.CANCELLED}, only_from=set(Status) - {Status.COMPLETED})
    if not task:
        task_id = store.read(stem).id
        raise InputError(f"{task_id} has already landed. To undo it, run: {command('revert', task_id)}")
    store.emit("task_cancelled", task_id=task.id, note=note)


def unlock(store: Store, stem: str, note: str) -> bool:
    """Remove a lock that no live TDR holds, and say whether there was one."""
    path = store.lock_path(stem)
    there = path.exists()
    locks.clear(path, force=True)
    with holding(store, stem) as task:
        if task.status.running:
            _decide(store, task, decision("retry", None, note))
    store.emit("task_unlocked", task_id=task.id, note=note)
    return there
