"""Running tasks: one in the foreground, all that are ready, or for ever."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tdr.documents import Held
from tdr.errors import EnvironmentFault, InputError, TdrError
from tdr.queue import damage, decisions, locks, trust
from tdr.queue.pause import Pause
from tdr.queue.scheduler import Scheduler
from tdr.queue.snapshot import QueueSnapshot
from tdr.service.project import OpenHome
from tdr.task import Flow, Status

if TYPE_CHECKING:
    from tdr.queue.endings import TaskEnd


async def run(project: OpenHome, stem: str, *, flow: Flow | None = None, attended: bool = False) -> "TaskEnd":
    """Work one task to its end, whatever its status but `completed`."""
    from tdr.flow.job import NeedsPerson
    from tdr.landing.merge_queue import Landed
    from tdr.queue.started_flow import read_keeping_flow
    from tdr.queue.worker import TaskWorker

    store = project.store
    project.create()
    with decisions.holding(store, stem) as task:
        if task.status == Status.COMPLETED:
            return Landed(str(task.result.get("commit", "")))
        if task.schedule:
            raise InputError(f'{task.id} is a template with a "schedule". The daemon and tdr tick make tasks from it.')
        board = store.snapshot()
        if waiting := board.why_waiting(board.find(task.id)):
            return NeedsPerson(f"It {waiting}.")
        if flow:
            store.update(stem, {"flow": flow})
        task = read_keeping_flow(store, stem)
        worker = TaskWorker(store, task, attended)
        opening = project.open(task)
        worker.claim(only_from=tuple(Status))
        outcome = await worker.work(opening)
    await _tidy_if_due(project)
    return outcome


@dataclass(frozen=True)
class Tick:
    started: int
    problems: list[str]
    pause: Pause | None
    fault: TdrError | None  # what stopped the queue, if it was no task's doing


async def tick(project: OpenHome, workers: int | None, stoppable: Callable[[Callable[[], None]], None]) -> Tick:
    """Run all that is ready or becomes ready. `stoppable` is given the function that stops it in order."""
    home, store = project.home, project.store
    if not home.tasks.is_dir():
        return Tick(0, [], None, None)
    home.create()
    scheduler = Scheduler(store, project, workers)
    stoppable(scheduler.stop)
    began = time.time() - 0.02  # a file's time may lag the clock
    store.emit("heartbeat_started")
    board = await scheduler.run(forever=False)
    locks.sweep(home.tasks)
    if scheduler.started:
        await tidy(project)
    else:
        await _tidy_if_due(project)
    store.emit("heartbeat_completed", started=scheduler.started)
    problems, pause = problems_of(project, board), Pause.load(home)
    problems += [message for _, message in damage.notes(home, began)]
    return Tick(scheduler.started, problems, pause, scheduler.fault)


def problems_of(project: OpenHome, board: QueueSnapshot) -> list[str]:
    return [*project.settings.warnings, *(message for _, message in board.problems())]


def detach(project: OpenHome, workers: int | None) -> bool:
    """Start a tick in the background, and say whether a task is ready for it or under way."""
    if not project.home.tasks.is_dir():
        return False
    project.home.create()
    board = project.store.snapshot()
    ready = board.ready()
    free = any(not locks.is_held(project.store.lock_path(row.stem)) for row in ready)
    if free or any(row.status == Status.SCHEDULED for row in board.tasks.values()):
        argv = [sys.executable, "-P", "-m", "tdr", "--home", str(project.home.root), "tick", "--background"]
        with (project.home.logs / "tick.log").open("wb") as log:
            argv += ["--workers", str(workers)] if workers else []
            subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    return bool(ready)


async def daemon(project: OpenHome, workers: int | None, stoppable: Callable[[Callable[[], None]], None]) -> None:
    import tdr.flow.loop
    import tdr.queue.worker  # noqa: F401  imported now, so that the first task starts at once
    from tdr.queue.daemon import serve

    project.create()
    with _only_daemon(project):
        scheduler = Scheduler(project.store, project, workers)
        stoppable(scheduler.stop)
        project.store.snapshot()
        await project.warm_up()
        project.store.emit("daemon_started", workers=workers or project.settings.workers, home=str(project.home.root))
        await serve(scheduler, lambda: tidy(project))
        project.store.emit("daemon_stopped")


@contextmanager
def _only_daemon(project: OpenHome) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(project.home.state / "daemon.lock").acquire(blocking=False)
    except Timeout:
        raise EnvironmentFault(f"A daemon is already working on {project.home.root}. See: tdr log --follow") from None
    with lock:
        yield


async def _tidy_if_due(project: OpenHome) -> None:
    from tdr.queue import upkeep

    if upkeep.is_due(project.home):
        await tidy(project)


async def tidy(project: OpenHome) -> None:
    from tdr.queue import upkeep

    await housekeeping()
    try:
        trust.require(project.home)
    except Held:  # a pull may have brought a mirror of its own
        return
    project.store.protect(again=True)
    await upkeep.tidy(project.home, project.store.snapshot())


async def housekeeping() -> None:
    """Remove the trees of killed runs, and what has long lain unused in the cache."""
    from tdr.languages.environments.store import prune
    from tdr.sandbox import scratch
    from tdr.workspace import cache

    await asyncio.to_thread(scratch.sweep)
    await asyncio.to_thread(cache.prune)
    await prune(cache.KEPT_DAYS)
