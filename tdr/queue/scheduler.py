"""Keeping the workers busy. `tick` does so until nothing is left; the daemon does so whenever it is woken.

The `Dispatcher` decides, in a thread. This class is the part that lives on the event loop: it starts what was claimed,
and notes for the next round what has happened meanwhile.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from tdr.concurrency import finish_in_thread
from tdr.errors import TdrError
from tdr.queue.dispatcher import ClaimedTask, Dispatcher, EndedTask, JobSetups
from tdr.queue.snapshot import QueueSnapshot
from tdr.queue.store import Store

if TYPE_CHECKING:
    from tdr.queue.endings import TaskEnd


@dataclass
class _News:
    """What has happened since a round began."""

    changed: set[str] | None  # the names of task files; None if any may have changed
    ended: list[EndedTask] = field(default_factory=list)
    try_again: bool = False


class Scheduler:
    def __init__(self, store: Store, setups: JobSetups, workers: int | None = None) -> None:
        self.store = store
        self.setups = setups
        self.running: dict[str, asyncio.Task[TaskEnd]] = {}  # by stem
        self.started = 0
        self._dispatcher = Dispatcher(store, setups, workers)
        self._news = _News(changed=None)
        self._woken = asyncio.Event()
        self._round = asyncio.Lock()
        self._stopping = False

    @property
    def fault(self) -> TdrError | None:
        """What last stopped the queue, if it was no task's doing."""
        return self._dispatcher.fault

    def wake(self, names: set[str] | None = None) -> None:
        """Look at these files, or with None at all of them, and try again what stopped the queue."""
        if names is None:
            self._news.changed = None
            self._news.try_again = True
        elif self._news.changed is not None:
            self._news.changed |= names
        self._woken.set()

    def stop(self) -> None:
        """Start nothing more, and have what runs save its work."""
        self._stopping = True
        for running in self.running.values():
            _cancel_once_begun(running)
        self._woken.set()

    async def reload_settings(self) -> None:
        async with self._round:
            await finish_in_thread(self.setups.reload)

    async def run(self, *, forever: bool) -> QueueSnapshot:
        """Returns the queue as it was last seen."""
        busy = False
        while True:
            snapshot, patience, busy = await self._next_round(busy, watched=forever)
            if not busy and (self._stopping or not forever):
                return snapshot
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._woken.wait()

    async def _next_round(self, was_busy: bool, watched: bool) -> tuple[QueueSnapshot, float | None, bool]:
        """The queue, the seconds until the next round is due, and whether any task's end is still to be taken in."""
        async with self._round:
            self._woken.clear()
            news, self._news = self._news, _News(changed=set() if watched else None)
            running = set(self.running)
            try:
                snapshot, patience = await finish_in_thread(self._decide, news, running, was_busy)
            finally:
                claimed, self._dispatcher.claimed = self._dispatcher.claimed, []
                for task in claimed:
                    self._start(task)
        return snapshot, patience, bool(running or claimed)

    def _decide(self, news: _News, running: set[str], was_busy: bool) -> tuple[QueueSnapshot, float | None]:
        self._dispatcher.take_ends(news.ended)
        if news.try_again:
            self._dispatcher.try_again()
        snapshot = self.store.snapshot(news.changed)
        if not self._stopping:
            snapshot = self._dispatcher.dispatch(snapshot, running, was_busy)
        return snapshot, self._dispatcher.seconds_to_next_round()

    def _start(self, task: ClaimedTask) -> None:
        running = asyncio.create_task(task.worker.work(task.setup))
        running.add_done_callback(partial(self._finish, task))
        self.running[task.row.stem] = running
        self.started += 1
        if self._stopping:  # it was claimed as the stop came
            _cancel_once_begun(running)

    def _finish(self, task: ClaimedTask, running: "asyncio.Task[TaskEnd]") -> None:
        row = task.row
        task.lock.release()
        del self.running[row.stem]
        if not running.cancelled():
            self._news.ended.append(EndedTask(row.stem, _end_of(task, running)))
        self.wake({row.name})


def _cancel_once_begun(running: "asyncio.Task[TaskEnd]") -> None:
    """One that is cancelled before its first step runs no code at all, and so cannot put its task back."""
    running.get_loop().call_soon(running.cancel)


def _end_of(task: ClaimedTask, running: "asyncio.Task[TaskEnd]") -> "TaskEnd | TdrError":
    try:
        return running.result()
    except TdrError as fault:
        return fault
    except Exception as error:
        return TdrError(f"{task.row.id} could not be worked: {error!r}")
