"""Keeping a Scheduler awake: a heartbeat by the clock, and at once when a file changes."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from watchfiles import awatch

from tdr.concurrency import finish_in_thread
from tdr.errors import SettingsNotUsable
from tdr.queue import clock, locks
from tdr.queue.index import is_task_name
from tdr.queue.scheduler import Scheduler
from tdr.settings import Settings

_WATCH_STEP_MS = 10  # how long files must be still; also how often the watching thread wakes
_CLOCK_SECONDS = 2  # how often the clock is looked at


async def serve_queue(scheduler: Scheduler, housekeeping: Callable[[], Awaitable[None]]) -> None:
    """Run until `scheduler.stop()`."""
    await _Daemon(scheduler, housekeeping).run()


class _Cron(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own cron trigger counts weekdays from Monday and stumbles at changes of summer time."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        due = clock.next_due(self.settings.heartbeat, now.timestamp(), clock.zone(self.settings))
        return datetime.fromtimestamp(due, UTC)


class _Daemon:
    def __init__(self, scheduler: Scheduler, housekeeping: Callable[[], Awaitable[None]]) -> None:
        self._scheduler = scheduler
        self._store = scheduler.store
        self._housekeeping = housekeeping
        self._stopped = asyncio.Event()
        self._timer = AsyncIOScheduler(timezone=UTC)
        trigger = _Cron(scheduler.setups.settings)
        self._heartbeats = self._timer.add_job(self._heartbeat, trigger, coalesce=True, misfire_grace_time=None)

    async def run(self) -> None:
        self._timer.start()
        watching_files = asyncio.create_task(self._watch_files())
        watching_clock = asyncio.create_task(self._watch_clock())
        try:
            await self._heartbeat()
            await self._scheduler.run(forever=True)
        finally:
            self._timer.shutdown(wait=False)
            self._stopped.set()
            watching_clock.cancel()
            await asyncio.gather(watching_files, watching_clock, return_exceptions=True)

    async def _heartbeat(self) -> None:
        try:
            await finish_in_thread(self._store.emit, "heartbeat_started")
        finally:
            self._scheduler.wake()
        await finish_in_thread(locks.sweep_leftovers, self._store.home.tasks)
        await self._housekeeping()
        await finish_in_thread(self._store.emit, "heartbeat_completed", running=len(self._scheduler.running))

    def _start_afresh(self) -> None:
        """Time the next heartbeat anew, and have the scheduler look at everything."""
        self._heartbeats.reschedule(_Cron(self._scheduler.setups.settings))
        self._scheduler.wake()

    async def _watch_files(self) -> None:
        first = True  # a file may have come before the watch began
        try:
            async for paths in self._changed_files():
                await self._take_changes(paths, look_at_all=first)
                first = False
        except (OSError, RuntimeError) as error:
            reason = f"Files cannot be watched ({error}), so tasks start at each heartbeat."
            await finish_in_thread(self._store.emit, "watch_failed", reason=reason)

    async def _changed_files(self) -> AsyncIterator[list[Path]]:
        """Gives an empty list each second that nothing changes."""
        batches = awatch(
            self._store.home.tasks,
            self._store.home.config,
            step=_WATCH_STEP_MS,
            debounce=200,
            recursive=False,
            stop_event=self._stopped,
            watch_filter=None,
            rust_timeout=1000,
            yield_on_timeout=True,
        )
        async for batch in batches:
            yield [Path(path) for _, path in batch]

    async def _take_changes(self, paths: list[Path], look_at_all: bool) -> None:
        if look_at_all or any(path.parent == self._store.home.config for path in paths):
            with suppress(SettingsNotUsable):  # the scheduler meets it too, and pauses
                await self._scheduler.reload_settings()
            self._start_afresh()
            return
        names = {path.name for path in paths if is_task_name(path.name)}
        if names:
            self._scheduler.wake(names)

    async def _watch_clock(self) -> None:
        """Timers that were set by a clock that has since been changed would ring at the wrong time, or never."""
        while True:
            before = time.time()
            await asyncio.sleep(_CLOCK_SECONDS)
            if abs(time.time() - before) > clock.SLACK_SECONDS:
                self._start_afresh()
