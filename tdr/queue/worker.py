"""Taking one locked task to its end: run its job, land it, and write down what happened."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

from tdr.documents import Json, write_atomic
from tdr.errors import DiskFull, InputError, TdrError
from tdr.flow.job import Accepted, Checkpoint, Failed, Job, NeedsPerson, Outcome, Paused
from tdr.flow.run import MAX_REWORKS, definition, flow_of
from tdr.landing.merge_queue import MergeQueue
from tdr.queue import decisions, inputs, outages, records, saved, versions
from tdr.queue.host import LocalHost
from tdr.queue.ledger import Ledger
from tdr.queue.records import TaskRecord
from tdr.queue.snapshot import OPEN
from tdr.queue.store import Store
from tdr.redaction import redact
from tdr.sandbox import disk
from tdr.sandbox.kills import again
from tdr.settings import Settings
from tdr.task import Flow, Status, TaskFile
from tdr.text import clip
from tdr.workspace.workspace import Workspace

MAX_STARTS = 5  # in a row that end with the process dead and no progress made
MAX_SPARED = 24  # times that a task is left pending for a cause that others met too; then it is its own
_WATCH_SECONDS = 0.2

JobRunner = Callable[[Job, LocalHost], Awaitable[Outcome]]


def shared_cause(outcome: Outcome) -> str:
    """What ended a task, if it could end any. The second task in a row to meet it pauses the queue instead."""
    if isinstance(outcome, Failed) and outcome.cause == "outage":
        return "outage"
    return outcome.reason if isinstance(outcome, NeedsPerson) and outcome.shared else ""


def _demands(task: TaskFile) -> object:
    """What the work must do, and the bounds that it is judged by."""
    return definition(task), task.kind, task.allow, task.unprotect, task.holdout


@dataclass(frozen=True)
class JobSetup:
    """Where and how jobs run, under the settings of the moment."""

    settings: Settings
    models: Json
    merge_queue: MergeQueue
    workspace: Workspace
    runner: JobRunner


@dataclass
class TaskWorker:
    store: Store
    task: TaskFile
    attended: bool = False
    last_cause: Callable[[], str] = lambda: ""  # the `shared_cause` of the queue's last outcome

    def claim(self, only_from: Collection[str] = OPEN) -> bool:
        first = Status.EXECUTING if flow_of(self.task) == Flow.SIMPLIFIED else Status.REVIEWING
        fields = {"status": self.task.status if self.task.status.running else first, "blocked_reason": None}
        return self.store.update(self.task.stem, fields, only_from=only_from, durable=False) is not None

    async def work(self, opening: Awaitable[JobSetup]) -> Outcome:
        """`Accepted` here means landed. If cancelled, or on a TdrError, the task goes back to pending."""
        try:
            site = await opening
            try:
                host = LocalHost(self.store, site.settings, site.workspace, self.task, await self._record(site))
                await host.latest()
            except InputError as damaged:
                self._write({"status": Status.BLOCKED, "blocked_reason": f"{damaged} Or delete it to start afresh."})
                self.store.emit("task_blocked", task_id=self.task.id, title=self.task.title, reason=str(damaged))
                return NeedsPerson(str(damaged))
        except BaseException:
            self._write({"status": Status.PENDING})
            raise
        try:
            outcome = await self._unless_withdrawn(again(partial(self._until_landed, site, host)))
        except (TdrError, asyncio.CancelledError):
            if not await self._complete_if_landed(site, host):
                self._close(host, {"status": Status.PENDING})
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in disk.FULL:
                self._write({"status": Status.PENDING})
                raise DiskFull(f"Cannot write {error.filename or 'a file'}: {error.strerror}.") from None
            write_atomic(self.store.home.logs / self.task.stem / "crash.txt", redact(traceback.format_exc()))
            outcome = NeedsPerson(f"TDR itself failed ({error!r}). See logs/{self.task.stem}/crash.txt.")
        if not isinstance(outcome, Accepted):
            outcome = await self._complete_if_landed(site, host) or self._stop(host, outcome)
        return outcome

    async def _record(self, site: JobSetup) -> TaskRecord:
        task, home = self.task, self.store.home
        record = TaskRecord.load(home, task.stem)
        if record.landing not in ("", definition(task)):
            # The file now asks for something else. If the old work landed, this is a new run.
            record = TaskRecord() if await site.merge_queue.landed(record.run_id) else record
        if record.stopped and not record.request:
            record.decisions.append(decisions.decision("retry", via="file"))
        record.stopped, record.waiting, record.starts = False, "", record.starts + 1
        record.save(home, task.stem)
        return record

    async def _unless_withdrawn(self, work: Awaitable[Outcome]) -> Outcome:
        """Stop the work if a person cancels, defers or deletes the task."""
        running, missing = asyncio.ensure_future(work), 0
        try:
            while not (await asyncio.wait([running], timeout=_WATCH_SECONDS))[0]:
                missing = 0 if self.store.path(self.task.stem).exists() else missing + 1
                if self._withdrawn() or missing > 10:  # an editor's save may remove it for a moment
                    return Failed("A person stopped it.", "refused")
            return running.result()
        finally:
            if not running.done():
                running.cancel()
                await asyncio.wait([running])

    def _withdrawn(self) -> bool:
        with suppress(InputError):
            return self.store.read(self.task.stem).status in (Status.CANCELLED, Status.DEFERRED)
        return False

    def _edited(self) -> TaskFile | None:
        """The task as it now stands, if a person has changed what it demands."""
        with suppress(InputError):
            if _demands(task := self.store.read(self.task.stem)) != _demands(self.task) and task.status in OPEN:
                return task
        return None

    async def _until_landed(self, site: JobSetup, host: LocalHost) -> Outcome:
        if landed := await self._complete_if_landed(site, host):
            return landed
        if host.record.starts > MAX_STARTS:
            return NeedsPerson(f"Its worker died {MAX_STARTS} times in a row at the same step. Look for what kills it.")
        if not host.record.decisions and (lost := await self._lost_prerequisite(site)):
            return NeedsPerson(f"{lost} is completed, but its commit is on neither tdr/accepted nor the base branch.")
        reworks = 0
        while True:
            outcome = await self._run(site, host, await site.merge_queue.tip())
            if isinstance(outcome, Accepted):
                reworks += 1
                async with site.merge_queue.turn():
                    # Work that keeps losing the race is redone with the branch held, so that it cannot lose again.
                    outcome = await self._land(site, host, outcome, verify_only=reworks < MAX_REWORKS)
            if isinstance(outcome, Accepted | Paused):
                return outcome
            if edited := self._edited():  # how the old text ended says nothing of the new
                self.task, host.task, reworks = edited, edited, 0
                self.store.emit("task_edited", task_id=edited.id, title=edited.title)
            elif not (isinstance(outcome, Failed) and outcome.cause == "rebase"):
                return outcome

    async def _lost_prerequisite(self, site: JobSetup) -> str:
        """One whose landed commit a person has since removed, as by deleting the branch. A retry overrules this."""
        for need in self.task.depends_on:
            with suppress(InputError):
                task = self.store.read(self.store.snapshot(()).find(need).stem)
                if (run := task.result.get("run")) and not await site.merge_queue.landed(str(run)):
                    return str(task.id)
        return ""

    async def _land(self, site: JobSetup, host: LocalHost, outcome: Outcome, verify_only: bool) -> Outcome:
        home, stem = self.store.home, self.task.stem
        while isinstance(outcome, Accepted):
            if landed := await self._complete_if_landed(site, host):  # by a git that outlived a killed worker
                return landed
            tip, spec = await site.merge_queue._destination.follow_base(), host.saved.get("spec")
            if self._withdrawn() or not self.store.path(stem).exists():
                return Failed("A person stopped it.", "refused")
            if self._edited():
                return Failed("A person edited it.", "rebase")
            if outcome.base == tip and (not spec or records.read_spec(home, stem) in ("", spec)):
                host.record.landing = definition(self.task)
                host.record.save(home, stem)
                await site.merge_queue._destination.advance(outcome.commit)
                self._complete(host, outcome.commit)
                break
            outcome = await self._run(site, host, tip, verify_only)
        return outcome

    async def _run(self, site: JobSetup, host: LocalHost, base: str, verify_only: bool = False) -> Outcome:
        task, home = self.task, self.store.home
        folders = (site.workspace.checkout or home.root, home.root)
        tracked = await site.workspace.mirror.files(base) if task.reference_files else {}
        try:
            skills = inputs.skills(task.skills, folders)
            references = inputs.references([name for name in task.reference_files if name not in tracked], folders)
        except InputError as error:
            return NeedsPerson(f"tasks/{task.stem}.json: {error}")
        await host.start_from(base)
        job = Job(
            run_id=host.record.run_id,
            stem=task.stem,
            task=task.data,
            base=base,
            settings={key: value for key, value in site.settings.data.items() if key not in ("notify", "cluster")},
            models=site.models,
            decisions=host.record.decisions,
            spec=records.read_spec(home, task.stem),
            references=references,
            skills=skills,
            home=str(home.root),
            attended=self.attended,
            verify_only=verify_only,
        )
        return await site.runner(job, host)

    async def _complete_if_landed(self, site: JobSetup, host: LocalHost) -> Accepted | None:
        """After a crash or a fault, the branch alone knows whether the commit landed."""
        if not host.record.landing or not (commit := await site.merge_queue.landed(host.record.run_id)):
            return None
        checkpoint = await host.latest()
        self._complete(host, commit)
        return Accepted(commit, checkpoint.base if checkpoint else "", checkpoint.evidence if checkpoint else {})

    def _complete(self, host: LocalHost, commit: str) -> None:
        evidence = f"logs/{self.task.stem}/EVIDENCE.md"
        if self._close(host, {"status": Status.COMPLETED}, commit=commit, run=host.record.run_id, evidence=evidence):
            self.store.emit("task_landed", task_id=self.task.id, title=self.task.title, commit=commit)

    def _stop(self, host: LocalHost, outcome: Failed | NeedsPerson | Paused) -> Outcome:
        if isinstance(outcome, Paused) and outcome.down:
            outcome = self._sit_out(host, outcome)
        else:
            host.record.outage = {}
        outcome = self._spare(host.record, replace(outcome, reason=redact(outcome.reason)))
        reason, about = clip(outcome.reason, 4000), {"task_id": self.task.id, "title": self.task.title}
        request = outcome.request if isinstance(outcome, NeedsPerson) else None
        versions.replaced(self.store.home, self.task.stem, host.record.request, request)
        host.record.request = request
        host.record.stopped = not isinstance(outcome, Paused)
        host.record.waiting = reason if isinstance(outcome, Paused) and outcome.alone else ""
        if isinstance(outcome, Paused):
            self._close(host, {"status": Status.PENDING})
        elif isinstance(outcome, Failed):
            if self._close(host, {"status": Status.FAILED}, reason=reason):
                self.store.emit("task_failed", **about, reason=reason)
        elif self._close(host, {"status": Status.BLOCKED, "blocked_reason": reason}):
            self.store.emit("task_blocked", **about, reason=reason, request=outcome.request and outcome.request["kind"])
        return outcome

    def _sit_out(self, host: LocalHost, outcome: Paused) -> Paused | NeedsPerson:
        now, record = time.time(), host.record
        place = Checkpoint(**host.saved).place if host.saved else ""
        streak = outages.Streak(now, outcome.since or now, place)
        with suppress(saved.Damaged):
            if record.outage.get("place") == place:
                streak = saved.build(outages.Streak, record.outage)
        others_answered = Ledger(self.store.home).answered_others(outcome.down, record.run_id, streak.last)
        judged, streak = outages.judge(outcome, streak, others_answered or outcome.alone, now)
        record.outage = asdict(streak) if isinstance(judged, Paused) else {}
        return judged

    def _spare(self, record: TaskRecord, outcome: Failed | NeedsPerson | Paused) -> Failed | NeedsPerson | Paused:
        """A fault that is not the task's own pauses the queue, but one task cannot keep it paused for ever."""
        of_the_machine = isinstance(outcome, Paused) and not outcome.until
        cause = shared_cause(outcome)
        if not of_the_machine and not (cause and cause == self.last_cause()):
            return outcome
        if record.spared < MAX_SPARED:
            record.spared += 1
            return Paused(outcome.reason, 0)
        return NeedsPerson(outcome.reason, fault=True) if of_the_machine else outcome

    def _close(self, host: LocalHost, fields: Json, **result: str) -> bool:
        host.recount()
        host.record.starts = 0
        host.record.save(self.store.home, self.task.stem)
        return self._write(lambda task: host.progress(task, **result) | fields, landed="commit" in result)

    def _write(self, change: Json | Callable[[TaskFile], Json], landed: bool = False) -> bool:
        """Whether it was written. A person's `cancelled` stands, unless the commit has landed."""
        allowed = set(Status) - {Status.COMPLETED} if landed else OPEN
        with suppress(InputError):  # broken or gone; once it is mended, the task is taken up again and this is redone
            return self.store.update(self.task.stem, change, only_from=allowed) is not None
        return False
