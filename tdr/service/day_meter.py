"""Paying for model calls that belong to no task, such as the planner's and the doctor's."""

import secrets
from typing import Any

from tdr.concurrency import finish_in_thread
from tdr.models.meter import Allowance, Call, CostRange
from tdr.queue.ledger import Ledger, Payer
from tdr.service.open_home import OpenHome


class DayMeter:
    """A Meter whose calls count against the day's budget. Each one may spend as much as one task."""

    def __init__(self, opened: OpenHome, purpose: str) -> None:
        self._opened = opened
        self._payer = Payer(f"{purpose}-{secrets.token_hex(4)}", opened.settings.task_usd)

    async def emit(self, event: str, **fields: Any) -> None:
        await finish_in_thread(self._opened.store.emit, event, **fields)

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        return await Ledger(self._opened.home).reserve(need, self._payer, self._opened.settings)

    async def settle(self, reservation: str, call: Call | None) -> None:
        await finish_in_thread(Ledger(self._opened.home).settle, reservation, call)
