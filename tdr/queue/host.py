"""The Host that the queue gives to a job."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import msgspec

from tdr.atomic import write_atomic
from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.errors import EnvironmentFault, InputError
from tdr.flow import stored
from tdr.flow.checkpoint import Checkpoint
from tdr.home import Home
from tdr.models.meter import Allowance, Call, CostRange
from tdr.queue import records, recovery, trust
from tdr.queue.ledger import Ledger, Payer
from tdr.queue.records import TaskRecord
from tdr.queue.snapshot import OPEN
from tdr.queue.store import Store
from tdr.redaction import redact
from tdr.sandbox.network import refusals
from tdr.settings import Settings
from tdr.task import TaskFile
from tdr.text import clip
from tdr.verify import settings_at
from tdr.workspace.workspace import Workspace

T = TypeVar("T")

_REFUSALS_KEPT = 20
_HISTORY_SHOWN = 30  # in the task's file, which has a size limit; the checkpoint has all


@dataclass
class LocalHost:
    """One thread does all the work on the task's files, in the order in which it is asked for.

    `emit` and `settle` only post their work to it. A job calls them between getting a reply and noting it in its
    checkpoint. A wait there would let a cancellation in, and the reply would be paid for again.
    """

    store: Store
    settings: Settings
    workspace: Workspace
    task: TaskFile
    record: TaskRecord
    checkpoint: Checkpoint | None = None  # the latest, as a copy that no job changes
    _repository: Settings = field(default_factory=Settings)  # the base's tdr.json
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    _fault: Exception | None = None  # the first that posted work has met since the last `flush`

    @property
    def home(self) -> Home:
        return self.store.home

    async def in_order(self, work: Callable[..., T], *args: Any, **keywords: Any) -> T:
        """Do blocking work on this task's files, after all that was asked for earlier.

        A caller that is cancelled first waits for it, so no write is lost and none comes late.
        """
        queued = self._thread.submit(work, *args, **keywords)
        return await finish_in_thread(queued.result)

    async def flush(self) -> None:
        """Wait for all that was posted. Raises the first error that it met."""
        await self.in_order(self._raise_fault)

    async def start_from(self, base: str) -> None:
        """Take in the limits of the base's `tdr.json`, and say what of that file is left out.

        Raises InputError if that file is broken, which is no task's doing and so stops the queue.
        """
        repository = await settings_at(self.workspace.mirror, base)
        if repository != self._repository:
            self._repository = repository
            for warning in self.settings.with_repository(repository).warnings:
                await self.emit("settings_left_out", reason=warning)

    async def emit(self, event: str, **fields: Any) -> None:
        self._post(self._emit, event, fields)

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        settings = await self.in_order(self._current_settings)
        budget = settings.task_usd if self.task.budget_usd is None else self.task.budget_usd
        payer = Payer(self.record.run_id, budget, self.task.stem)
        return await Ledger(self.home).reserve(need, payer, settings)

    async def settle(self, reservation: str, call: Call | None) -> None:
        self._post(Ledger(self.home).settle, reservation, call)

    async def publish(self, name: str, text: str) -> None:
        await self.in_order(self._publish, name, text)

    async def latest(self) -> Checkpoint | None:
        checkpoint = await self.in_order(records.read_checkpoint, self.home, self.task.stem, self.record.run_id)
        if checkpoint is None:
            self.checkpoint = None
            return None
        checkpoint = await recovery.usable(self.home, self.task.stem, checkpoint, self.workspace)
        self.checkpoint = await self.in_order(self._with_all_calls, checkpoint)
        return await asyncio.to_thread(_copy, self.checkpoint)

    async def save(self, checkpoint: Checkpoint) -> None:
        await self.in_order(self._save, stored.dump_checkpoint(checkpoint))  # dumped at once: the job goes on with it

    def save_record(self) -> None:
        self.record.save(self.home, self.task.stem)

    def recount(self) -> None:
        if self.checkpoint:
            with suppress(EnvironmentFault):  # the checkpoint's own count stands
                self.checkpoint = self._with_all_calls(self.checkpoint)

    def progress(self, task: TaskFile, **result: Any) -> Json:
        """The fields of the task's file that follow the checkpoint."""
        checkpoint = self.checkpoint
        if checkpoint is None:
            return {"result": result} if result else {}
        return {
            "current_iteration": checkpoint.attempts_spent,
            "current_subtask": checkpoint.subtask,
            "history": _history(task, checkpoint, self.record.run_id),
            "result": result | {"cost_usd": checkpoint.cost_usd},
        }

    def _post(self, work: Callable[..., None], *args: Any) -> None:
        def keeping_fault() -> None:
            try:
                work(*args)
            except Exception as fault:
                self._fault = self._fault or fault

        self._thread.submit(keeping_fault)

    def _raise_fault(self) -> None:
        fault, self._fault = self._fault, None
        if fault:
            raise fault

    def _emit(self, event: str, fields: Json) -> None:
        self.store.emit(event, **{"task_id": self.task.id} | fields)
        if event == refusals.EVENT:
            self._keep_refusal(msgspec.convert(fields, refusals.RefusalEvent))

    def _keep_refusal(self, refusal: refusals.RefusalEvent) -> None:
        kept, reason = self.record.refusals, redact(refusal.reason)
        if reason not in kept and len(kept) < _REFUSALS_KEPT:
            kept.append(reason)

    def _current_settings(self) -> Settings:
        """A changed budget reaches a running task, unless it is broken or not trusted."""
        self._raise_fault()  # nothing more is paid for while a call could not be entered
        trust.require_own_state(self.home)  # the ledger is there
        with suppress(InputError):
            current = trust.settings(self.home)
            self.settings = replace(self.settings, task_usd=current.task_usd, day_usd=current.day_usd)
        return self.settings.with_repository(self._repository)

    def _publish(self, name: str, text: str) -> None:
        if not name.endswith(".json"):  # whose writer has redacted it as data
            text = redact(text)
        file = self.home.logs / self.task.stem / name.replace("/", "-")
        write_atomic(file, text, durable=name == "SPEC.md")

    def _with_all_calls(self, checkpoint: Checkpoint) -> Checkpoint:
        """The ledger has those too that no checkpoint lived to record."""
        return checkpoint.with_calls(Ledger(self.home).calls(self.record.run_id))

    def _save(self, data: Json) -> None:
        stem, record = self.task.stem, self.record
        checkpoint = stored.load_checkpoint(data, stem)
        if checkpoint.is_asking:  # the record is saved with the request
            record.asked_under = records.circumstances(self.home, self.task)
        if checkpoint != self.checkpoint:
            self.workspace.mirror.keep(record.run_id, checkpoint.head)
            records.save_checkpoint(self.home, stem, record.run_id, data)
            self.checkpoint = checkpoint
            if record.starts > 1:  # it has made progress
                record.starts = 1
                self.save_record()
        has_attempts = checkpoint.attempts_spent < self.task.max_iterations
        status = {"status": checkpoint.status} if has_attempts else {}
        with suppress(InputError):  # a person is halfway through saving it; the next write catches up
            self.store.update(stem, lambda task: self.progress(task) | status, only_from=OPEN, durable=False)


def _copy(checkpoint: Checkpoint) -> Checkpoint:
    return stored.load_checkpoint(stored.dump_checkpoint(checkpoint), "A checkpoint")


def _history(task: TaskFile, checkpoint: Checkpoint, run_id: str) -> list[object]:
    """What the file has from other runs or from a person, and then this run's attempts."""
    written = task.data.get("history") or []
    if not isinstance(written, list):
        written = [written]
    history = [entry for entry in written if not (isinstance(entry, dict) and entry.get("run") == run_id)]
    for attempt in checkpoint.attempts[-_HISTORY_SHOWN:]:
        history.append(msgspec.to_builtins(attempt) | {"reason": clip(attempt.reason, 600), "run": run_id})
    return history
