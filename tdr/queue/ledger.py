"""Every model call and what it cost, in `state/spend.db`. Money is held before each call and settled after it."""

import asyncio
import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.errors import EnvironmentFault, TdrError
from tdr.file_locks import locked
from tdr.home import Home
from tdr.models.meter import Allowance, Budgets, Call, CostRange, total_cost
from tdr.queue import clock, live_calls, spend_database
from tdr.queue.spend_database import CALL_COLUMNS, SpendRow, ended_calls
from tdr.queue.store import Store
from tdr.settings import Settings
from tdr.task import TaskFile

T = TypeVar("T")

_AHEAD_SECONDS = 3600
_RETRY_SECONDS = 0.1


class Payer(NamedTuple):
    """Whose budget a call comes out of, besides the day's."""

    run: str
    budget_usd: float
    task: str = ""  # the stem of its file


@dataclass
class Spend:
    """A sum of calls."""

    usd: float = 0  # of the calls whose cost is known
    calls: int = 0
    unpriced: int = 0
    tokens: int = 0
    unbudgeted_usd: float = 0  # the part of `usd` that agents on a subscription reported
    ceiling_usd: float = 0  # what the budgets count for the unpriced calls

    def add(self, other: "Spend") -> None:
        for name, value in vars(other).items():
            setattr(self, name, round(getattr(self, name) + value, 8))

    @property
    def charged_usd(self) -> float:
        """What the budgets count."""
        return round(self.usd - self.unbudgeted_usd + self.ceiling_usd, 6)


class _Reservation(NamedTuple):
    """It names its day and run, in case the file is rebuilt during the call."""

    row_id: int
    day: str
    run: str

    def __str__(self) -> str:
        return f"{self.row_id} {self.day} {self.run}"

    @classmethod
    def parse(cls, text: str) -> "_Reservation":
        row_id, day, run = text.split(" ", 2)
        return cls(int(row_id), day, run)


class _KilledCall(NamedTuple):
    stem: str
    call: Call
    task_cost: float | None  # with this call


@dataclass(frozen=True)
class Ledger:
    """All but `reserve` blocks."""

    home: Home

    async def reserve(self, need: CostRange, payer: Payer, settings: Settings) -> tuple[str, Allowance]:
        """Raises OverBudget. Where only others' reservations are in the way, it waits for those to be settled."""
        granted: tuple[str, Allowance] | None = None

        def try_once() -> None:
            nonlocal granted
            granted = self._transact(lambda database: self._reserve(database, need, payer, settings))

        try:
            while True:
                await finish_in_thread(try_once)
                if granted:
                    return granted
                await asyncio.sleep(_RETRY_SECONDS)
        except asyncio.CancelledError:
            if granted:  # nobody will make the call
                await finish_in_thread(self.settle, granted[0], None)
            raise

    def settle(self, reservation: str, call: Call | None) -> None:
        reserved = _Reservation.parse(reservation)
        try:
            self._transact(lambda database: _settle(database, reserved, call))
        finally:
            live_calls.release(self.home, reserved.row_id)

    def calls(self, run_id: str) -> list[Call]:
        """Those of one run that have ended, oldest first."""
        if not self._has_run():
            return []
        return self._transact(lambda database: ended_calls(database, run_id))

    def sums(self, first_day: str, last_day: str) -> dict[tuple[str, str, str], Spend]:
        """By day, role and model."""
        query = """
            select day, role, model, total(cost_usd), count(*), count(*) - count(cost_usd),
                sum(input_tokens + output_tokens), total(cost_usd * (not budgeted)), total(usd * (cost_usd is null))
            from spend where day between ? and ? and holder = 0 group by day, role, model
        """
        if not self._has_run():
            return {}
        rows = self._transact(lambda database: database.execute(query, [first_day, last_day]).fetchall())
        return {row[:3]: Spend(*row[3:]) for row in rows}

    def today(self, settings: Settings) -> Spend:
        day, _ = clock.day_of(time.time(), clock.zone(settings))
        total = Spend()
        for spend in self.sums(day, day).values():
            total.add(spend)
        return total

    def answered_others(self, models: Collection[str], run_id: str, since: float) -> bool:
        """Whether one of these models has completed a call that another run began after that Unix time."""
        query = "select distinct model from spend where id > ? and run != ? and holder = 0 and completed"
        rows = self._transact(lambda database: database.execute(query, [int(since * 1e9), run_id]).fetchall())
        return any(model in models for (model,) in rows)

    def _has_run(self) -> bool:
        return any((self.home.state / name).exists() for name in ("spend.db", "tasks", "plans"))

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do the work in one transaction, on a file that is whole, up to date and has no dead process's reservation."""
        file = spend_database.database_file(self.home)
        killed: list[_KilledCall] = []
        try:
            with locked(self.home.root):
                if not file.exists():
                    spend_database.rebuild(self.home)
                try:
                    return self._attempt(work, killed)
                except sqlite3.DatabaseError as error:
                    if not spend_database.is_damage(error):
                        raise
                spend_database.rebuild(self.home)
                return self._attempt(work, killed)
        except sqlite3.Error as error:
            raise EnvironmentFault(f"Cannot use {file}: {error}.") from None
        finally:
            for call in killed:
                self._report_killed(call)

    def _attempt(self, work: Callable[[sqlite3.Connection], T], killed: list[_KilledCall]) -> T:
        with closing(sqlite3.connect(spend_database.database_file(self.home), timeout=30)) as database:
            with database:
                spend_database.upgrade_if_old(database, self.home)
                ended = self._end_killed(database)
            killed += ended
            with database:
                return work(database)

    def _end_killed(self, database: sqlite3.Connection) -> list[_KilledCall]:
        """Enter the calls whose process has died."""
        under_way = database.execute(f"select id, run, task, {CALL_COLUMNS} from spend where holder > 0").fetchall()
        ended = []
        for row_id, run_id, stem, *call in under_way:
            if live_calls.is_live(self.home, row_id):
                continue
            database.execute("update spend set holder = 0, held = 0 where id = ?", [row_id])
            live_calls.release(self.home, row_id)
            task_cost = total_cost(one.cost_usd for one in ended_calls(database, run_id))
            ended.append(_KilledCall(stem, spend_database.call_from(call), task_cost))
        return ended

    def _report_killed(self, killed: _KilledCall) -> None:
        def with_cost(task: TaskFile) -> Json:
            return {"result": {**task.result.written, "cost_usd": killed.task_cost}}

        store, about = Store(self.home), {}
        with suppress(TdrError):  # the task's file may be broken or gone
            task = killed.stem and store.update(killed.stem, with_cost, durable=False)
            if task:
                about = {"task_id": task.id}
        with suppress(TdrError):
            store.emit("model_called", **about, **killed.call.as_event())

    def _reserve(
        self, database: sqlite3.Connection, need: CostRange, payer: Payer, settings: Settings
    ) -> tuple[str, Allowance] | None:
        now = time.time()
        day, midnight = clock.day_of(now, clock.zone(settings))
        (by_task,) = database.execute("select total(usd) from spend where run = ?", [payer.run]).fetchone()
        query = "select total(usd * (holder = 0)), total(held) from spend where day = ?"
        today, held = database.execute(query, [day]).fetchone()
        allowance = Budgets(payer.budget_usd, by_task, settings.day_usd, today, midnight, held, settings.workers).allow(
            need
        )
        if not allowance:
            return None
        row_id = time.time_ns() + secrets.randbelow(1000)  # not the next number, which a rebuilt file would give again
        row = SpendRow(
            id=row_id,
            day=day,
            run=payer.run,
            task=payer.task,
            at=now,
            holder=os.getpid(),
            held=allowance.usd,
            call=need.if_killed.at_most(allowance.usd),
        )
        spend_database.insert(database, row)
        live_calls.take(self.home, row_id)
        return str(_Reservation(row_id, day, payer.run)), allowance


def _settle(database: sqlite3.Connection, reserved: _Reservation, call: Call | None) -> None:
    now = time.time()
    found = database.execute("select task, at from spend where id = ?", [reserved.row_id]).fetchone()
    stem, began = found or ("", now)
    database.execute("delete from spend where id = ?", [reserved.row_id])
    if call:
        row = SpendRow(id=reserved.row_id, day=reserved.day, run=reserved.run, task=stem, at=began, call=call)
        spend_database.insert(database, row)
        # Calls dated by a clock that was ahead must not use up a day that is still to come.
        database.execute("update spend set day = '' where day > ? and at > ?", [reserved.day, now + _AHEAD_SECONDS])
