"""What stands in for the queue while a trial's job runs: its money, its checkpoint and its pages."""

import asyncio
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tdr import events
from tdr.atomic import write_atomic
from tdr.concurrency import finish_in_thread
from tdr.errors import OverBudget
from tdr.flow.checkpoint import Checkpoint
from tdr.models.meter import Allowance, Budgets, Call, CostRange
from tdr.redaction import redact
from tdr.wording import dollars
from tdr.workspace.workspace import Workspace


class EvalBudget:
    """The whole run's money. It is held before each call, so parallel trials cannot overspend together."""

    def __init__(self, limit: float, spent: float) -> None:
        self.refusal = ""  # why the last hold that was asked for was refused
        self._limit = limit
        self._spent = spent
        self._holds: dict[str, float] = {}
        self._trials = 0
        self._freed = asyncio.Event()

    @contextmanager
    def shared_with_trial(self) -> Iterator[None]:
        self._trials += 1
        try:
            yield
        finally:
            self._trials -= 1
            self._freed.set()

    async def reserve(self, need: CostRange, task_usd: float, task_spent: float) -> tuple[str, Allowance]:
        """Waits while other trials hold the money that is left."""
        if need.least > round(task_usd - task_spent, 8):
            raise OverBudget("The task's own budget is spent.")
        allowance = self._grant(need, task_usd, task_spent)
        while not allowance:
            self._freed.clear()
            await self._freed.wait()
            allowance = self._grant(need, task_usd, task_spent)
        reservation = secrets.token_hex(8)
        self._holds[reservation] = allowance.usd
        self.refusal = ""
        return reservation, allowance

    def _grant(self, need: CostRange, task_usd: float, task_spent: float) -> Allowance | None:
        if need.least > round(self._limit - self._spent, 8):
            self.refusal = (
                f"{dollars(self._spent)} of the budget of {dollars(self._limit)} is spent, and the next call may cost "
                f"{dollars(need.least)}. Give a larger --budget."
            )
            raise OverBudget(self.refusal, until=time.time())
        held = sum(self._holds.values())
        budgets = Budgets(task_usd, task_spent, self._limit, self._spent, time.time(), held, max(self._trials, 1))
        return budgets.allow(need)

    def settle(self, reservation: str, usd: float) -> None:
        del self._holds[reservation]
        self._spent += usd
        self._freed.set()


@dataclass
class TrialHost:
    workspace: Workspace
    folder: Path  # for the trial's pages, inside the run's folder
    budget: EvalBudget
    task_usd: float
    checkpoint: Checkpoint | None = None
    transcripts: list[str] = field(default_factory=list)
    hit_run_budget: bool = False  # it was refused money because the whole run's budget was spent
    request_refused: bool = False  # the provider refused its last request, so no model answered it
    _spent_usd: float = 0
    _advance_usd: float = 0  # what the log has for the call under way

    async def emit(self, event: str, **fields: Any) -> None:
        if event in ("model_called", "model_failed"):
            self.request_refused = fields.get("fault") == "rejected" and bool(fields["http_status"])
        await finish_in_thread(self._log, event, **fields)

    def _log(self, event: str, /, **fields: Any) -> None:
        """Money is logged with no `await`, so that a trial which is cancelled cannot leave a hold behind."""
        events.append(self.folder.parent / "events.log", event, **{"trial": self.folder.name} | fields)

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        """The log has a call from its start, so that one which is killed counts when the run is resumed."""
        try:
            reservation, allowance = await self.budget.reserve(need, self.task_usd, self._spent_usd)
        except OverBudget as over:
            self.hit_run_budget |= bool(over.until)
            raise
        self._advance_usd = min(need.if_killed.charged_usd, allowance.usd)
        if self._advance_usd:
            self._log("spent", usd=self._advance_usd)
        return reservation, allowance

    async def settle(self, reservation: str, call: Call | None) -> None:
        usd = call.charged_usd if call else 0
        self.budget.settle(reservation, usd)
        self._spent_usd += usd
        if usd != self._advance_usd:
            self._log("spent", usd=usd - self._advance_usd)

    async def save(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    async def latest(self) -> Checkpoint | None:
        return self.checkpoint

    async def publish(self, name: str, text: str) -> None:
        if not name.endswith(".json"):
            text = redact(text)
        if name[0].isdecimal():
            self.transcripts.append(text)
        await finish_in_thread(write_atomic, self.folder / os.path.basename(name), text, durable=False)
