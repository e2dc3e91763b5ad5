"""Deciding what runs now. `tick` does so until nothing is left; the daemon does so whenever it is woken."""

import asyncio
import time
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from tdr.errors import EnvironmentFault, InputError, TdrError
from tdr.flow.job import Outcome, Paused
from tdr.queue import clock, locks, recurring
from tdr.queue.index import TaskRow
from tdr.queue.pause import Pause
from tdr.queue.snapshot import QueueSnapshot
from tdr.queue.store import Store
from tdr.settings import Settings
from tdr.task import Status, TaskFile

if TYPE_CHECKING:
    from tdr.queue.worker import JobSetup, TaskWorker

_WAITING = ("pending", "queued")
_LONGEST_REST = 3600  # seconds; a longer one was timed by a clock that was ahead


class Sites(Protocol):
    @property
    def settings(self) -> Settings: ...

    def reload(self) -> None:
        """Read the settings files again if they changed, keeping the last good ones."""

    def open(self, task: TaskFile) -> Coroutine[Any, Any, "JobSetup"]:
        """Raises InputError at once if no model is set up for the task."""


class Scheduler:
    def __init__(self, store: Store, sites: Sites, workers: int | None = None) -> None:
        self.store, self.sites, self._workers = store, sites, workers
        self.running: dict[str, asyncio.Task[None]] = {}
        self.started = 0
        self.next_due = float("inf")  # of a recurring task
        self.fault: TdrError | None = None  # what last stopped the queue, if it was no task's doing
        self._wake = asyncio.Event()
        self._changed: set[str] | None = None  # None: look at every file
        self._halted = False  # until the next heartbeat or change of settings
        self._written = False  # this process wrote the pause's file
        self._cause = ""  # what ended the last task, if it could end any
        self._elsewhere = False  # another process holds a ready task
        self._stopping = False
        self._resting: dict[str, float] = {}  # by stem, until when: tasks that wait while the others go on

    def wake(self, names: set[str] | None = None) -> None:
        """Look at these files, or with None at all of them, and try again what stopped the queue."""
        self._changed = None if names is None or self._changed is None else self._changed | names
        self._halted = self._halted and names is not None
        if names is None:
            self._resting = {}
        self._wake.set()

    def stop(self) -> None:
        """Start nothing more, and have what runs save its work."""
        self._stopping = True
        for running in self.running.values():
            running.cancel()
        self._wake.set()

    async def run(self, *, forever: bool) -> QueueSnapshot:
        """Returns the queue as it was last seen."""
        busy = False
        while True:
            self._wake.clear()
            changed, self._changed = self._changed, set() if forever else None
            board = self.store.snapshot(changed)
            try:
                board = board if self._stopping else self._dispatch(board)
                held_up = self._stopping or self._halted or self._resting
                if busy and not (self.running or held_up or Pause.load(self.store.home)):
                    self.store.emit("queue_drained", waiting=len(board.open))
            except TdrError as fault:
                self._halt(fault)
            except OSError as error:
                self._halt(EnvironmentFault(f"{error.filename or 'A file'} cannot be used: {error.strerror}."))
            busy = bool(self.running)
            if not busy and (self._stopping or not forever):
                return board
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self._patience())

    def _patience(self) -> float | None:
        """Seconds until something could become ready with no file changing: by the clock, or as a lock is let go."""
        now, pause = time.time(), Pause.load(self.store.home)
        moments = [self.next_due, pause.until if pause else 0, (now // 60 + 1) * 60 if self.sites.settings.hours else 0]
        moments += self._resting.values()
        soonest = min((moment for moment in (*moments, now + self._elsewhere) if moment > now), default=float("inf"))
        return None if soonest == float("inf") else soonest - now + 0.01

    def _dispatch(self, board: QueueSnapshot) -> QueueSnapshot:
        self.sites.reload()
        settings, home, now = self.sites.settings, self.store.home, time.time()
        made, self.next_due = recurring.spawn(self.store, board, settings, now)
        board = self.store.snapshot(made) if made else board
        ready, pause, self._elsewhere = board.ready(), Pause.load(home), False
        if self._written and not pause:  # `tdr retry` has ended it
            self._halted = self._written = False
        if not (self._halted or (pause and pause.holds(home, now))) and clock.within_hours(settings, now):
            if pause:
                Pause.end(home)
                self.fault, self._cause, self._written = None, self._cause or pause.cause, False
            # After a shared fault the tasks take turns to try, in case it lies with the one that met it.
            self._fill(sorted(ready, key=lambda row: row.updated) if self._cause else ready)
        self._mark_waiting(board, {row.name for row in ready})
        return board

    def _fill(self, ready: list[TaskRow]) -> None:
        """Start tasks while workers are free. Those of other processes count, so that ticks do not pile up."""
        now = time.time()
        self._resting = {stem: until for stem, until in self._resting.items() if 0 < until - now <= _LONGEST_REST}
        others = [row for row in ready if row.stem not in self.running and row.stem not in self._resting]
        taken = [row for row in others if row.status not in _WAITING and locks.is_held(self.store.lock_path(row.stem))]
        most, self._elsewhere = (self._workers or self.sites.settings.workers) - len(taken), bool(taken)
        unplayable: dict[str | None, InputError] = {}  # by flow: it has no model, but another flow may
        for row in others:
            if len(self.running) >= most:
                return
            if not (row.flow and row.flow in unplayable):
                try:
                    self._start(row)
                except InputError as fault:
                    unplayable[row.flow] = fault
        if unplayable and not self.running:
            raise next(iter(unplayable.values()))

    def _mark_waiting(self, board: QueueSnapshot, ready: set[str]) -> None:
        """Make each file say whether it waits for a dependency."""
        for row in board.open:
            if row.status == ("queued" if row.name in ready else "pending") and row.stem not in self.running:
                with suppress(InputError):
                    self._activate(row) if row.name in ready else self._hold(row)

    def _activate(self, row: TaskRow) -> None:
        if self.store.update(row.stem, {"status": Status.PENDING}, only_from=[Status.QUEUED], durable=False):
            self.store.emit("task_activated", task_id=row.id)

    def _hold(self, row: TaskRow) -> None:
        self.store.update(row.stem, {"status": Status.QUEUED}, only_from=[Status.PENDING], durable=False)

    def _start(self, row: TaskRow) -> None:
        from tdr.queue.started_flow import read_keeping_flow
        from tdr.queue.worker import TaskWorker

        if not (lock := locks.TaskLock.take(self.store.lock_path(row.stem))):
            self._elsewhere = True
            return
        try:
            try:
                if row.status == "queued":
                    self._activate(row)
                worker = TaskWorker(self.store, read_keeping_flow(self.store, row.stem), last_cause=lambda: self._cause)
            except InputError:  # it changed since it was listed, and will be listed again
                return
            opening = self.sites.open(worker.task)
            try:
                if worker.claim():
                    self.running[row.stem] = running = asyncio.create_task(self._work(worker, opening))
                    running.add_done_callback(lambda _: self._finish(row, lock))
                    self.started += 1
            finally:
                if row.stem not in self.running:
                    opening.close()
        finally:
            if row.stem not in self.running:
                lock.release()

    async def _work(self, worker: "TaskWorker", opening: Awaitable["JobSetup"]) -> None:
        try:
            self._take(worker.task.stem, await worker.work(opening))
        except TdrError as fault:
            self._halt(fault)

    def _finish(self, row: TaskRow, lock: locks.TaskLock) -> None:
        lock.release()
        running = self.running.pop(row.stem)
        if not running.cancelled() and (error := running.exception()):
            self._halt(TdrError(f"{row.id} could not be worked: {error!r}"))
        self.wake({row.name})

    def _take(self, stem: str, outcome: Outcome) -> None:
        if isinstance(outcome, Paused) and outcome.alone:
            self._resting[stem] = outcome.until
        elif isinstance(outcome, Paused):
            if outcome.down or not outcome.until:  # so that the tasks take turns
                self._cause = self._cause or outcome.reason
            self._pause(outcome.reason, outcome.until)
        else:
            from tdr.queue.worker import shared_cause

            self._cause = shared_cause(outcome)

    def _halt(self, fault: TdrError) -> None:
        self.fault = fault
        self._pause(str(fault), 0)

    def _pause(self, reason: str, until: float) -> None:
        self._halted = self._halted or not until
        with suppress(TdrError):  # the cause may be that nothing can be written
            if not Pause.load(self.store.home):
                self.store.emit("queue_paused", reason=reason, until=until or None)
            Pause.begin(self.store.home, reason, until, self._cause)
            self._written = True
