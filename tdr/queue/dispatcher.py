"""One round of scheduling: look at the queue, and claim the tasks that should start now.

All of it blocks, so the `Scheduler` runs each round in a thread. Rounds never overlap, and nothing else changes a
Dispatcher.
"""

import time
from collections.abc import Collection, Coroutine, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from traceback import walk_tb
from typing import TYPE_CHECKING, Any, Protocol

from tdr.errors import EnvironmentFault, InputError, MachineFault, TdrError
from tdr.queue import clock, locks, recurring, scheduling
from tdr.queue.index import TaskRow
from tdr.queue.pause import LastFault, Pause
from tdr.queue.snapshot import QueueSnapshot
from tdr.queue.store import Store
from tdr.settings import Settings
from tdr.task import Status, TaskFile

if TYPE_CHECKING:  # here and below: an idle tick does not import what runs a task
    from tdr.flow.job import PauseCause
    from tdr.queue.endings import TaskEnd
    from tdr.queue.task_run import JobSetup
    from tdr.queue.worker import TaskWorker

_LONGEST_REST = 3600  # seconds; a longer one was timed by a clock that was ahead
_LOCK_RETRY_SECONDS = 1


class JobSetups(Protocol):
    """Where the queue gets its settings, and what each job needs."""

    @property
    def settings(self) -> Settings: ...

    def reload(self) -> None:
        """Read the settings files again if they changed, keeping the last good ones."""

    def open(self, task: TaskFile) -> Coroutine[Any, Any, "JobSetup"]:
        """Raises InputError at once if no model is set up for the task."""


@dataclass(frozen=True)
class ClaimedTask:
    """A task that is locked and marked as running. Whoever takes this must work it, and release the lock."""

    row: TaskRow
    lock: locks.TaskLock
    worker: "TaskWorker"
    setup: Coroutine[Any, Any, "JobSetup"]


@dataclass(frozen=True)
class EndedTask:
    stem: str
    end: "TaskEnd | TdrError"


class Dispatcher:
    def __init__(self, store: Store, setups: JobSetups, workers: int | None) -> None:
        self._store = store
        self._setups = setups
        self._workers = workers
        self.claimed: list[ClaimedTask] = []  # for the caller to take after each round
        self.fault: TdrError | None = None  # what last stopped the queue, if it was no task's doing
        self._next_due = float("inf")  # of a recurring task
        self._halted = False  # until `try_again`
        self._wrote_pause = False  # this process wrote the pause's file
        self._last_fault = LastFault()
        self._locked_elsewhere = False  # another process holds a ready task
        self._resting: dict[str, float] = {}  # by stem, until when: tasks that wait while the others go on

    def take_ends(self, ended: Sequence[EndedTask]) -> None:
        for task in ended:
            if isinstance(task.end, TdrError):
                self._halt(task.end)
            else:
                self._take_outcome(task.stem, task.end)

    def try_again(self) -> None:
        """Forget what stopped the queue or a task, as at a heartbeat or a change of settings."""
        self._halted = False
        self._resting = {}

    def dispatch(self, snapshot: QueueSnapshot, running: Collection[str], was_busy: bool) -> QueueSnapshot:
        """Claim what should start beside the `running` stems. Returns the queue with any recurring tasks added."""
        try:
            self._setups.reload()
            snapshot = self._add_recurring(snapshot)
            ready = snapshot.ready()
            self._locked_elsewhere = False
            if self._may_start():
                # After a shared fault the tasks take turns to try, in case it lies with the one that met it.
                self._fill(scheduling.in_turns(ready) if self._last_fault.fingerprint else ready, running)
            self._relabel(snapshot, ready, running)
            if was_busy and not (running or self.claimed or self._is_held_up()):
                self._store.emit("queue_drained", waiting=len(snapshot.open))
        except TdrError as fault:
            self._halt(fault)
        except OSError as error:
            self._halt(EnvironmentFault(f"{error.filename or 'A file'} cannot be used: {error.strerror}."))
        return snapshot

    def seconds_to_next_round(self) -> float | None:
        """Until something could become ready with no file changing: by the clock, or as a lock is let go."""
        now = time.time()
        moments = [self._next_due, *self._resting.values()]
        pause = Pause.load(self._store.home)
        if pause:
            moments.append(pause.until)
        if self._setups.settings.hours:
            moments.append((now // 60 + 1) * 60)
        if self._locked_elsewhere:
            moments.append(now + _LOCK_RETRY_SECONDS)
        return scheduling.seconds_until_next(moments, now)

    def _add_recurring(self, snapshot: QueueSnapshot) -> QueueSnapshot:
        made, self._next_due = recurring.spawn(self._store, snapshot, self._setups.settings, time.time())
        return self._store.snapshot(made) if made else snapshot

    def _is_held_up(self) -> bool:
        return bool(self._halted or self._resting or Pause.load(self._store.home))

    def _may_start(self) -> bool:
        """Ends a pause that is over."""
        home, now = self._store.home, time.time()
        pause = Pause.load(home)
        if self._wrote_pause and not pause:  # `tdr retry` has ended it
            self._halted = self._wrote_pause = False
        if self._halted or (pause and pause.holds(home, now)):
            return False
        if not clock.within_hours(self._setups.settings, now):
            return False
        if pause:
            Pause.end(home)
            self.fault = None
            self._wrote_pause = False
            self._last_fault.fingerprint = self._last_fault.fingerprint or pause.cause
        return True

    def _fill(self, ready: list[TaskRow], running: Collection[str]) -> None:
        """Claim tasks while workers are free. Those of other processes count, so that ticks do not pile up."""
        candidates = self._candidates(ready, running)
        elsewhere = sum(map(self._runs_elsewhere, candidates))
        self._locked_elsewhere = elsewhere > 0
        free = (self._workers or self._setups.settings.workers) - elsewhere - len(running)
        without_model: dict[str | None, InputError] = {}  # by flow; another flow may have its models
        for row in candidates:
            if len(self.claimed) >= free:
                return
            if row.flow and row.flow in without_model:
                continue
            try:
                self._claim(row)
            except InputError as fault:
                without_model[row.flow] = fault
        if without_model and not (running or self.claimed):
            raise next(iter(without_model.values()))

    def _candidates(self, ready: list[TaskRow], running: Collection[str]) -> list[TaskRow]:
        now = time.time()
        self._resting = {stem: until for stem, until in self._resting.items() if 0 < until - now <= _LONGEST_REST}
        return [row for row in ready if row.stem not in running and row.stem not in self._resting]

    def _runs_elsewhere(self, row: TaskRow) -> bool:
        return row.status not in ("pending", "queued") and locks.is_held(self._store.lock_path(row.stem))

    def _claim(self, row: TaskRow) -> None:
        """Raises InputError if no model is set up for it."""
        from tdr.queue.started_flow import read_keeping_flow
        from tdr.queue.worker import TaskWorker

        lock = locks.TaskLock.take(self._store.lock_path(row.stem))
        if not lock:
            self._locked_elsewhere = True
            return
        with ExitStack() as unless_claimed:
            unless_claimed.callback(lock.release)
            try:
                if row.status == Status.QUEUED:
                    self._activate(row)
                task = read_keeping_flow(self._store, row.stem)
            except InputError:  # it changed since it was listed, and will be listed again
                return
            worker = TaskWorker(self._store, task, last_fault=self._last_fault)
            setup = self._setups.open(task)
            unless_claimed.callback(setup.close)
            if worker.claim():
                self.claimed.append(ClaimedTask(row, lock, worker, setup))
                unless_claimed.pop_all()

    def _relabel(self, snapshot: QueueSnapshot, ready: list[TaskRow], running: Collection[str]) -> None:
        """Make each file say whether it waits for a dependency."""
        started = {*running, *(task.row.stem for task in self.claimed)}
        for row in scheduling.mislabelled(snapshot.open, {row.key for row in ready}):
            if row.stem in started:
                continue
            with suppress(InputError):
                if row.status == Status.QUEUED:
                    self._activate(row)
                else:
                    self._store.update(row.stem, {"status": Status.QUEUED}, only_from=[Status.PENDING], durable=False)

    def _activate(self, row: TaskRow) -> None:
        if self._store.update(row.stem, {"status": Status.PENDING}, only_from=[Status.QUEUED], durable=False):
            self._store.emit("task_activated", task_id=row.id)

    def _take_outcome(self, stem: str, outcome: "TaskEnd") -> None:
        from tdr.flow.job import Paused

        if not isinstance(outcome, Paused):
            return
        if outcome.alone:
            self._resting[stem] = outcome.until
        else:
            self._pause(outcome.reason, outcome.until, outcome.cause)

    def _halt(self, fault: TdrError) -> None:
        self.fault = fault
        if isinstance(fault, MachineFault):
            self._pause(str(fault), 0, "machine")
        else:
            self._pause(str(fault), 0, "setup", _origin_of(fault))

    def _pause(self, reason: str, until: float, cause: "PauseCause", origin: str = "") -> None:
        home = self._store.home
        self._halted = self._halted or not until
        with suppress(TdrError):  # the cause may be that nothing can be written
            if not Pause.load(home):
                self._store.emit("queue_paused", reason=reason, until=until or None, cause=cause, origin=origin)
            Pause.begin(home, reason, until, self._last_fault.fingerprint)
            self._wrote_pause = True


def _origin_of(fault: TdrError) -> str:
    """Where it was raised. That tells one fault of the set-up from another, whatever times and ids its message has."""
    places = [f"{frame.f_globals['__name__']}:{line}" for frame, line in walk_tb(fault.__traceback__)]
    return places[-1] if places else type(fault).__name__
