"""Taking one locked task to its end, and leaving it in a true state whatever happens on the way."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace

from tdr.activities import for_task
from tdr.atomic import write_atomic
from tdr.concurrency import finish_in_thread
from tdr.errors import DiskFull, InputError, TdrError
from tdr.flow.definition import definition_hash, flow_of
from tdr.flow.job import NeedsPerson, Paused
from tdr.landing.merge_queue import Landed
from tdr.queue import decisions, endings, outages, shared_faults
from tdr.queue.endings import NotLanded, TaskEnd
from tdr.queue.host import LocalHost
from tdr.queue.ledger import Ledger
from tdr.queue.pause import LastFault
from tdr.queue.records import TaskRecord
from tdr.queue.snapshot import OPEN
from tdr.queue.store import Store
from tdr.queue.task_run import STOPPED, JobSetup, TaskRun, is_withdrawn
from tdr.redaction import redact
from tdr.sandbox import disk
from tdr.sandbox.kills import retry_if_killed
from tdr.task import Flow, Status, TaskFile

_WATCH_SECONDS = 0.2
_MOST_LOOKS_MISSING = 10  # an editor's save may remove the task's file for a moment


@dataclass
class TaskWorker:
    store: Store
    task: TaskFile
    attended: bool = False
    last_fault: LastFault = field(default_factory=LastFault)

    def claim(self, only_from: Collection[str] = OPEN) -> bool:
        """Mark the task as running, and say whether its status allowed that."""
        status = self.task.status
        if not status.running:
            status = Status.EXECUTING if flow_of(self.task) == Flow.SIMPLIFIED else Status.REVIEWING
        fields = {"status": status, "blocked_reason": None}
        return self.store.update(self.task.stem, fields, only_from=only_from, durable=False) is not None

    async def claim_and_work(self, open_setup: Callable[[], Awaitable[JobSetup]]) -> TaskEnd:
        """Work the task whatever its status. One that is cancelled as it is claimed goes back to pending too."""
        try:
            await finish_in_thread(self.claim, only_from=tuple(Status))
        except asyncio.CancelledError:
            await self._set_pending()
            raise
        return await self.work(open_setup())

    async def work(self, opening: Awaitable[JobSetup]) -> TaskEnd:
        """If cancelled, or on a TdrError, the task goes back to pending."""
        try:
            run = await self._open(await opening)
        except BaseException:
            await self._set_pending()
            raise
        if isinstance(run, NeedsPerson):
            return run
        try:
            end = await self._run(run)
        except (TdrError, asyncio.CancelledError):
            if not await run.complete_if_landed():
                await run.host.in_order(endings.return_to_pending, run.host)
            raise
        except Exception as error:
            end = await self._after_crash(error)
        try:
            return await self._finish(run, end)
        except asyncio.CancelledError:
            await run.host.in_order(endings.return_to_pending, run.host)  # unless its end is already written
            raise

    async def _set_pending(self) -> None:
        await finish_in_thread(endings.update_task_file, self.store, self.task.stem, {"status": Status.PENDING})

    async def _open(self, setup: JobSetup) -> TaskRun | NeedsPerson:
        """A task whose saved state cannot be read is blocked."""
        try:
            host = LocalHost(self.store, setup.settings, setup.workspace, self.task, await self._start_record(setup))
            await host.latest()
        except InputError as damaged:
            await finish_in_thread(endings.block_for_damage, self.store, self.task, str(damaged))
            return NeedsPerson(str(damaged))
        return TaskRun(setup, host, self.attended)

    async def _start_record(self, setup: JobSetup) -> TaskRecord:
        home, stem = self.store.home, self.task.stem
        record = await finish_in_thread(TaskRecord.load, home, stem)
        asks_for_something_else = record.landing and record.landing != await asyncio.to_thread(
            definition_hash, self.task
        )
        if asks_for_something_else and await setup.merge_queue.landed(record.run_id):
            record = TaskRecord()
        if record.stopped and not record.request:  # a person has set its status back by hand
            record.decisions.append(decisions.decision("retry", via="file"))
        record.stopped = False
        record.waiting = ""
        record.starts += 1
        await finish_in_thread(record.save, home, stem)
        return record

    async def _run(self, run: TaskRun) -> TaskEnd:
        """Stop the work if a person cancels, defers or deletes the task."""
        with for_task(str(run.host.task.id)):
            running = asyncio.ensure_future(retry_if_killed(run.until_landed))
        looks_missing = 0
        try:
            while True:
                await asyncio.wait([running], timeout=_WATCH_SECONDS)
                if running.done():
                    return running.result()
                exists, withdrawn = await asyncio.to_thread(self._look_at_file)
                looks_missing = 0 if exists else looks_missing + 1
                if not running.done() and (withdrawn or looks_missing > _MOST_LOOKS_MISSING):
                    return STOPPED
        finally:
            if not running.done():
                running.cancel()
                await asyncio.wait([running])

    def _look_at_file(self) -> tuple[bool, bool]:
        return self.store.path(self.task.stem).exists(), is_withdrawn(self.store, self.task.stem)

    async def _after_crash(self, error: Exception) -> NeedsPerson:
        if isinstance(error, OSError) and error.errno in disk.FULL:
            await self._set_pending()
            raise DiskFull(f"Cannot write {error.filename or 'a file'}: {error.strerror}.") from None
        trace = redact("".join(traceback.format_exception(error)))
        await finish_in_thread(write_atomic, self.store.home.logs / self.task.stem / "crash.txt", trace)
        return NeedsPerson(f"TDR itself failed ({error!r}). See logs/{self.task.stem}/crash.txt.")

    async def _finish(self, run: TaskRun, end: TaskEnd) -> TaskEnd:
        host = run.host
        if not isinstance(end, Landed):
            end = await run.complete_if_landed() or end
        if isinstance(end, Landed):
            self.last_fault.fingerprint = ""
            return end
        if isinstance(end, Paused) and end.down:
            end = await host.in_order(_wait_out_outage, host, end)
        else:
            host.record.outage = None
        # On the event loop, so that of tasks that meet one fault at once, each sees the one before.
        end = shared_faults.pause_if_shared(replace(end, reason=redact(end.reason)), host.record, self.last_fault)
        await host.in_order(endings.stop, host, end)
        return end


def _wait_out_outage(host: LocalHost, outcome: Paused) -> NotLanded:
    now, record = time.time(), host.record
    place = host.checkpoint.place if host.checkpoint else ""
    streak = record.outage
    if streak is None or streak.place != place:
        streak = outages.Streak(now, outcome.since or now, place)
    others_answered = Ledger(host.home).answered_others(outcome.down, record.run_id, streak.last)
    judged, streak = outages.pause_or_block(outcome, streak, others_answered or outcome.alone, now)
    record.outage = streak if isinstance(judged, Paused) else None
    return judged
