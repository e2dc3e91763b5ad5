"""Writing down how a task's run ended: in its record, its file and the events. All of it blocks."""

from collections.abc import Callable, Collection
from contextlib import suppress

from tdr.documents import Json
from tdr.errors import InputError
from tdr.flow.job import Failed, NeedsPerson, Paused
from tdr.landing.merge_queue import Landed
from tdr.queue import versions
from tdr.queue.host import LocalHost
from tdr.queue.snapshot import OPEN
from tdr.queue.store import Store
from tdr.task import Status, TaskFile
from tdr.text import clip

NotLanded = Failed | NeedsPerson | Paused
TaskEnd = Landed | NotLanded


def mark_completed(host: LocalHost, commit: str) -> None:
    """A person's `cancelled` does not stand against a commit that has landed."""
    task = host.task
    result = {"commit": commit, "run": host.record.run_id, "evidence": f"logs/{task.stem}/EVIDENCE.md"}
    host.record.verified = None
    if _close(host, {"status": Status.COMPLETED}, result, only_from=set(Status) - {Status.COMPLETED}):
        host.store.emit("task_landed", task_id=task.id, title=task.title, commit=commit)


def return_to_pending(host: LocalHost) -> None:
    """The task is pending again, with its work kept."""
    _close(host, {"status": Status.PENDING}, {})


def stop(host: LocalHost, outcome: NotLanded) -> None:
    task, record = host.task, host.record
    reason = clip(outcome.reason, 4000)
    request = outcome.request if isinstance(outcome, NeedsPerson) else None
    versions.replaced(host.home, task.stem, record.request, request)
    record.request = request
    record.stopped = not isinstance(outcome, Paused)
    record.waiting = reason if isinstance(outcome, Paused) and outcome.alone else ""
    about = {"task_id": task.id, "title": task.title, "reason": reason}
    if isinstance(outcome, Paused):
        return_to_pending(host)
    elif isinstance(outcome, Failed):
        if _close(host, {"status": Status.FAILED}, {"reason": reason}):
            host.store.emit("task_failed", **about)
    elif _close(host, {"status": Status.BLOCKED, "blocked_reason": reason}, {}):
        host.store.emit("task_blocked", **about, request=request and request.kind)


def block_for_damage(store: Store, task: TaskFile, damage: str) -> None:
    """Its saved state cannot be read, and so is left as it is."""
    update_task_file(
        store, task.stem, {"status": Status.BLOCKED, "blocked_reason": f"{damage} Or delete it to start afresh."}
    )
    store.emit("task_blocked", task_id=task.id, title=task.title, reason=damage)


def update_task_file(
    store: Store, stem: str, change: Json | Callable[[TaskFile], Json], only_from: Collection[str] = OPEN
) -> bool:
    """Change the task's file, and say whether that was done."""
    with suppress(InputError):  # broken or gone; once it is mended, the task is taken up again and this is redone
        return store.update(stem, change, only_from=only_from) is not None
    return False


def _close(host: LocalHost, fields: Json, result: Json, only_from: Collection[str] = OPEN) -> bool:
    host.recount()
    host.record.starts = 0
    host.save_record()
    return update_task_file(host.store, host.task.stem, lambda task: host.progress(task, **result) | fields, only_from)
