"""The Host that the queue gives to a job."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tdr.documents import Json, write_atomic
from tdr.errors import EnvironmentFault, InputError
from tdr.flow.job import Checkpoint
from tdr.models.meter import Allowance, Call, CostRange
from tdr.queue import records, recovery, trust
from tdr.queue.ledger import Ledger, Payer
from tdr.queue.records import TaskRecord
from tdr.queue.snapshot import OPEN
from tdr.queue.store import Store
from tdr.redaction import redact
from tdr.settings import Settings
from tdr.task import TaskFile
from tdr.text import clip
from tdr.verify import settings_at
from tdr.workspace.workspace import Workspace

_REFUSALS_KEPT = 20
_HISTORY_SHOWN = 30  # in the task's file, which has a size limit; the checkpoint has all


@dataclass
class LocalHost:
    store: Store
    settings: Settings
    workspace: Workspace
    task: TaskFile
    record: TaskRecord
    saved: Json = field(default_factory=dict)  # the latest checkpoint
    repository: Settings = field(default_factory=Settings)  # the base's tdr.json

    async def start_from(self, base: str) -> None:
        """Take in the limits of the base's `tdr.json`, and say what of that file is left out.

        Raises InputError if that file is broken, which is no task's doing and so stops the queue.
        """
        before, self.repository = self.repository, await settings_at(self.workspace.mirror, base)
        if self.repository != before:
            for warning in self.settings.over(self.repository).warnings:
                await self.emit("settings_left_out", reason=warning)

    async def emit(self, event: str, **fields: Any) -> None:
        self.store.emit(event, **{"task_id": self.task.id} | fields)
        refusals = self.record.refusals
        if event == "network_refused" and fields["reason"] not in refusals and len(refusals) < _REFUSALS_KEPT:
            refusals.append(redact(fields["reason"]))

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        trust.require_own_state(self.store.home)  # the ledger is there
        with suppress(InputError):  # a changed budget reaches a running task, unless it is broken or not trusted
            current = trust.settings(self.store.home)
            self.settings = replace(self.settings, task_usd=current.task_usd, day_usd=current.day_usd)
        settings = self.settings.over(self.repository)
        budget = settings.task_usd if self.task.budget_usd is None else self.task.budget_usd
        payer = Payer(self.record.run_id, budget, self.task.stem)
        return await Ledger(self.store.home).reserve(need, payer, settings)

    async def settle(self, reservation: str, call: Call | None) -> None:
        Ledger(self.store.home).settle(reservation, call)

    def calls(self) -> list[Json]:
        """The ledger's, which has those too that no checkpoint lived to record."""
        return [asdict(call) for call in Ledger(self.store.home).calls(self.record.run_id)]

    def recount(self) -> None:
        if self.saved:
            with suppress(EnvironmentFault):  # the checkpoint's own count stands
                self.saved = self.saved | {"calls": self.calls()}

    async def publish(self, name: str, text: str) -> None:
        text = text if name.endswith(".json") else redact(text)  # its writer has redacted JSON as data
        write_atomic(self.store.home.logs / self.task.stem / name.replace("/", "-"), text, durable=name == "SPEC.md")

    async def latest(self) -> Checkpoint | None:
        checkpoint = records.load_checkpoint(self.store.home, self.task.stem, self.record.run_id)
        if checkpoint:
            checkpoint = await recovery.usable(self.store.home, self.task.stem, checkpoint, self.workspace)
            checkpoint.calls = self.calls()
        self.saved = asdict(checkpoint) if checkpoint else {}
        return checkpoint

    async def save(self, checkpoint: Checkpoint) -> None:
        home, stem, data = self.store.home, self.task.stem, asdict(checkpoint)
        if checkpoint.asked:  # the record is saved with the request
            self.record.asked_under = records.circumstances(home, self.task)
        if data != self.saved:
            self.workspace.mirror.keep(self.record.run_id, checkpoint.head)
            records.save_checkpoint(home, stem, self.record.run_id, data)
            self.saved = data
            if self.record.starts > 1:
                self.record.starts = 1
                self.record.save(home, stem)
        spent = checkpoint.rejected >= self.task.max_iterations
        status = {} if spent else {"status": checkpoint.status}
        with suppress(InputError):  # a person is halfway through saving it; the next write catches up
            self.store.update(stem, lambda task: self.progress(task) | status, only_from=OPEN, durable=False)

    def progress(self, task: TaskFile, **result: Any) -> Json:
        """The fields of the task's file that follow the checkpoint."""
        if not self.saved:
            return {"result": result} if result else {}
        checkpoint, run, past = Checkpoint(**self.saved), self.record.run_id, task.data.get("history") or []
        past = past if isinstance(past, list) else [past]
        history = [entry for entry in past if not (isinstance(entry, dict) and entry.get("run") == run)]
        history += [{**e, "reason": clip(e["reason"], 600), "run": run} for e in checkpoint.history[-_HISTORY_SHOWN:]]
        return {
            "current_iteration": checkpoint.rejected,
            "current_subtask": checkpoint.subtask,
            "history": history,
            "result": result | {"cost_usd": checkpoint.cost_usd},
        }
