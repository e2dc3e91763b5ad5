"""`tdr tick`: running all that is ready, once."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.errors import InputError
from tdr.queue import damage, locks
from tdr.queue.pause import Pause
from tdr.queue.scheduler import Scheduler
from tdr.queue.snapshot import QueueSnapshot
from tdr.service import housekeeping, journal
from tdr.service.event_view import EventView
from tdr.service.open_home import OpenHome
from tdr.service.working_home import WorkingHome
from tdr.task import Status

OnStop = Callable[[Callable[[], None]], None]  # is given the function that stops the queue in order

_FILE_TIME_LAG = 0.02  # seconds by which a file's time may be behind the clock


class TickReport(msgspec.Struct, frozen=True):
    started: int  # tasks
    outcomes: list[Json]  # the events of tasks that ended and have not been reported, whole, for `--json`
    paused: str | None  # why the queue stands still
    problems: list[str]


@dataclass(frozen=True)
class Tick:
    report: TickReport
    paused_until: float | None = None  # Unix time
    bad_input: InputError | None = None  # what stopped the queue, if a person must mend it


class DetachedTick(msgspec.Struct, frozen=True):
    outcomes: list[Json]  # the events of tasks that have ended since the last tick, whole, for `--json`
    busy: bool  # whether a task is ready or under way

    @property
    def outcome_views(self) -> list[EventView]:
        return [EventView.of(record) for record in self.outcomes]


async def tick(opened: WorkingHome, workers: int | None, on_stop: OnStop, *, background: bool = False) -> Tick:
    """Run all that is ready or becomes ready. A `background` tick leaves its outcomes for the next one to report."""
    home = opened.home
    if not home.tasks.is_dir():
        return Tick(TickReport(0, [], None, []))
    await finish_in_thread(home.create)
    scheduler = Scheduler(opened.store, opened, workers)
    on_stop(scheduler.stop)
    began = time.time() - _FILE_TIME_LAG
    await finish_in_thread(opened.store.emit, "heartbeat_started")
    snapshot = await scheduler.run(forever=False)
    await finish_in_thread(locks.sweep_leftovers, home.tasks)
    if scheduler.started:
        await housekeeping.tidy(opened)
    else:
        await housekeeping.tidy_if_due(opened)
    await finish_in_thread(opened.store.emit, "heartbeat_completed", started=scheduler.started)
    return await finish_in_thread(_sum_up, opened, scheduler, snapshot, began, background)


def _sum_up(opened: OpenHome, scheduler: Scheduler, snapshot: QueueSnapshot, began: float, background: bool) -> Tick:
    home = opened.home
    problems = [*opened.settings.warnings]
    problems += [message for _, message in snapshot.problems()]
    problems += [message for _, message in damage.notes(home, began)]
    pause, fault = Pause.load(home), scheduler.fault
    if isinstance(fault, InputError):
        return Tick(TickReport(scheduler.started, [], str(fault), problems), bad_input=fault)
    outcomes = journal.unreported(home) if scheduler.started and not background else []
    reason = pause.reason if pause else None
    report = TickReport(scheduler.started, outcomes, str(fault) if fault else reason, problems)
    return Tick(report, pause.until if pause else None)


def detach(opened: OpenHome, workers: int | None) -> DetachedTick:
    """Start a tick in the background, if there may be work for it."""
    outcomes = journal.unreported(opened.home)
    if not opened.home.tasks.is_dir():
        return DetachedTick(outcomes, busy=False)
    opened.home.create()
    snapshot = opened.store.snapshot()
    ready = snapshot.ready()
    unclaimed = any(not locks.is_held(opened.store.lock_path(row.stem)) for row in ready)
    scheduled = any(row.status == Status.SCHEDULED for row in snapshot.tasks.values())
    if unclaimed or scheduled:
        _start_background_tick(opened, workers)
    return DetachedTick(outcomes, busy=bool(ready))


def _start_background_tick(opened: OpenHome, workers: int | None) -> None:
    argv = [sys.executable, "-P", "-m", "tdr", "--home", str(opened.home.root), "tick", "--background"]
    if workers:
        argv += ["--workers", str(workers)]
    with (opened.home.logs / "tick.log").open("wb") as log:
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
