"""One task's way from its checkpoint to a landed commit: run its job, save the verified change, land it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.digests import digest
from tdr.documents import Json
from tdr.errors import InputError
from tdr.flow.definition import definition_hash
from tdr.flow.job import Accepted, Failed, Job, NeedsPerson, Outcome, Paused
from tdr.flow.progress import MAX_REWORKS
from tdr.landing.merge_queue import Landed, MergeQueue, VerifiedChange
from tdr.queue import endings, inputs, records
from tdr.queue.endings import NotLanded, TaskEnd
from tdr.queue.host import LocalHost
from tdr.queue.records import Verified
from tdr.queue.snapshot import OPEN
from tdr.queue.store import Store
from tdr.settings import Settings
from tdr.task import Status, TaskFile, TaskId
from tdr.workspace.workspace import Workspace

MAX_STARTS = 5  # in a row that end with the process dead and no progress made
STOPPED = Failed("A person stopped it.", "refused")

JobRunner = Callable[[Job, LocalHost], Awaitable[Outcome]]


@dataclass(frozen=True)
class JobSetup:
    """Where and how jobs run, under the settings of the moment."""

    settings: Settings
    models: Json
    merge_queue: MergeQueue
    workspace: Workspace
    runner: JobRunner


@dataclass(frozen=True)
class TaskRun:
    setup: JobSetup
    host: LocalHost
    attended: bool

    async def until_landed(self) -> TaskEnd:
        """A task that lands is marked as completed here. Any other end is for the caller to write down."""
        early_end = await self.complete_if_landed() or await self._reason_not_to_start()
        if early_end:
            return early_end
        landings = 0
        waiting = self._saved_change()
        while True:
            result = waiting or await self._run_job(await self.setup.merge_queue.tip())
            waiting = None
            if isinstance(result, VerifiedChange):
                landings += 1
                # Work that keeps losing the race is redone during its turn, so that it cannot lose again.
                end = await self._land(result, verify_only=landings < MAX_REWORKS)
            else:
                end = result
            if isinstance(end, Landed | Paused):
                return end
            if await self.host.in_order(self._take_in_edit):  # how the old text ended says nothing of the new
                landings = 0
            elif not (isinstance(end, Failed) and end.cause == "rebase"):
                return end

    async def complete_if_landed(self) -> Landed | None:
        """After a crash or a fault, the destination alone knows whether the commit landed."""
        if not self.host.record.landing:
            return None
        commit = await self.setup.merge_queue.landed(self.host.record.run_id)
        if not commit:
            return None
        await self.host.latest()
        await self.host.in_order(endings.mark_completed, self.host, commit)
        return Landed(commit)

    async def _reason_not_to_start(self) -> NeedsPerson | None:
        record = self.host.record
        if record.starts > MAX_STARTS:
            return NeedsPerson(f"Its worker died {MAX_STARTS} times in a row at the same step. Look for what kills it.")
        if record.decisions:  # a retry overrules what follows
            return None
        for task_id, run_id in await self.host.in_order(_dependency_runs, self.host.store, self.host.task):
            if not await self.setup.merge_queue.landed(run_id):  # as when a person has deleted the branch
                lost = f"{task_id} is completed, but its commit is on neither tdr/accepted nor the base branch."
                return NeedsPerson(lost)
        return None

    def _saved_change(self) -> VerifiedChange | None:
        """One that an earlier run verified and did not land, if nothing that it was verified under has changed."""
        verified, checkpoint = self.host.record.verified, self.host.checkpoint
        if not (verified and checkpoint and checkpoint.is_verified):
            return None
        if checkpoint.candidate != verified.change.commit or verified.terms != self._terms():
            return None
        return verified.change

    def _terms(self) -> str:
        host = self.host
        return digest(ascii((records.own_fields(host.task), self._job_settings(), len(host.record.decisions))))

    def _job_settings(self) -> Json:
        return {key: value for key, value in self.setup.settings.data.items() if key not in ("notify", "cluster")}

    async def _run_job(self, base: str, verify_only: bool = False) -> VerifiedChange | NotLanded:
        """A verified change is on disk when this returns."""
        host = self.host
        tracked = await host.workspace.mirror.files(base) if host.task.reference_files else {}
        untracked = [name for name in host.task.reference_files if name not in tracked]
        try:
            job = await host.in_order(self._job, base, untracked, verify_only)
        except InputError as error:
            return NeedsPerson(f"tasks/{host.task.stem}.json: {error}")
        await host.start_from(base)
        outcome = await self.setup.runner(job, host)
        await host.flush()
        if not isinstance(outcome, Accepted):
            return outcome
        change = VerifiedChange(outcome.commit, outcome.base)
        host.record.verified = Verified(change, self._terms())
        await host.in_order(host.save_record)
        return change

    def _job(self, base: str, reference_files: list[str], verify_only: bool) -> Job:
        home, task, record = self.host.home, self.host.task, self.host.record
        folders: list[Path] = list(filter(None, (self.host.workspace.checkout, home.root)))
        return Job(
            run_id=record.run_id,
            stem=task.stem,
            task=task.data,
            base=base,
            settings=self._job_settings(),
            models=self.setup.models,
            decisions=record.decisions,
            spec=records.read_spec(home, task.stem),
            skills=inputs.skills(task.skills, folders),
            references=inputs.references(reference_files, folders),
            home=str(home.root),
            attended=self.attended,
            verify_only=verify_only,
        )

    async def _land(self, change: VerifiedChange, verify_only: bool) -> TaskEnd:
        host = self.host
        async with self.setup.merge_queue.turn() as turn:
            while True:
                landed = await self.complete_if_landed()  # by a git that outlived a killed worker
                if landed:
                    return landed
                result = await turn.land(change, confirm=lambda: host.in_order(self._confirm_landing))
                if isinstance(result, Landed):
                    await host.in_order(endings.mark_completed, host, result.commit)
                    return result
                interruption = await host.in_order(self._interruption)
                again = interruption or await self._run_job(result.tip, verify_only)
                if not isinstance(again, VerifiedChange):
                    return again
                change = again

    def _confirm_landing(self) -> bool:
        """Whether the change is still what the person wants. If so, it is noted that it may land from here on."""
        if self._interruption() or self._spec_was_edited():
            return False
        self.host.record.landing = definition_hash(self.host.task)
        self.host.save_record()
        return True

    def _interruption(self) -> Failed | None:
        store, stem = self.host.store, self.host.task.stem
        if is_withdrawn(store, stem) or not store.path(stem).exists():
            return STOPPED
        if self._edited_task():
            return Failed("A person edited it.", "rebase")
        return None

    def _spec_was_edited(self) -> bool:
        checkpoint = self.host.checkpoint
        if not (checkpoint and checkpoint.spec):
            return False
        return records.read_spec(self.host.home, self.host.task.stem) not in ("", checkpoint.spec)

    def _edited_task(self) -> TaskFile | None:
        """The task as it stands, if a person has changed what it demands."""
        with suppress(InputError):
            task = self.host.store.read(self.host.task.stem)
            if task.status in OPEN and _demands(task) != _demands(self.host.task):
                return task
        return None

    def _take_in_edit(self) -> bool:
        task = self._edited_task()
        if task:
            self.host.task = task
            self.host.store.emit("task_edited", task_id=task.id, title=task.title)
        return task is not None


def is_withdrawn(store: Store, stem: str) -> bool:
    with suppress(InputError):
        return store.read(stem).status in (Status.CANCELLED, Status.DEFERRED)
    return False


def _demands(task: TaskFile) -> object:
    """What the work must do, and the bounds that it is judged by."""
    return definition_hash(task), task.kind, task.allow, task.unprotect, task.holdout


def _dependency_runs(store: Store, task: TaskFile) -> list[tuple[TaskId, str]]:
    """Each dependency that TDR has landed, with the id of the run that did so."""
    if not task.depends_on:
        return []
    snapshot = store.snapshot(())
    runs = []
    for task_id in task.depends_on:
        with suppress(InputError):
            dependency = store.read(snapshot.find(task_id).stem)
            if dependency.result.run_id:
                runs.append((dependency.id, dependency.result.run_id))
    return runs
