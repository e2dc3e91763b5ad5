"""Every model call and what it cost, in `state/spend.db`. Money is held before each call and settled after it."""

import asyncio
import os
import secrets
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import NamedTuple, TypeVar

from tdr.documents import Json
from tdr.errors import EnvironmentFault, TdrError
from tdr.home import Home
from tdr.models.meter import Allowance, Call, CostRange, Purse, total_cost
from tdr.queue import clock, damage, live_calls, past_calls
from tdr.queue.store import Store
from tdr.sandbox.scratch import locked
from tdr.settings import Settings
from tdr.task import TaskFile

T = TypeVar("T")

# Each step takes a file to the next version. A row under way has a `holder`, and the call to enter if that dies.
_VERSIONS = (
    [
        "create table spend (id integer primary key, day text, run text, usd real, holder integer, at real)",
        "create index by_day on spend (day)",
        "create index by_run on spend (run)",
    ],
    [
        *(f"alter table spend add column {name} text default ''" for name in ("task", "role", "step", "model")),
        *(f"alter table spend add column {kind}_tokens integer default 0" for kind in ("input", "output", "cached")),
        *(f"alter table spend add column {name} real default 0" for name in ("seconds", "cost_usd", "held")),
        *(f"alter table spend add column {name} integer default 1" for name in ("budgeted", "completed")),
        "create index under_way on spend (holder) where holder > 0",
    ],
)
_NAMES = [field.name for field in fields(Call)]
_CALL = ", ".join("usd" if name == "charged_usd" else name for name in _NAMES)
_MARKS = ", ".join("?" * len(_NAMES))
_INSERT = f"insert into spend (id, day, run, task, at, holder, held, {_CALL}) values (?, ?, ?, ?, ?, ?, ?, {_MARKS})"
_AHEAD_SECONDS = 3600
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last is for a missing table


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


@dataclass(frozen=True)
class Ledger:
    home: Home

    async def reserve(self, need: CostRange, payer: Payer, settings: Settings) -> tuple[str, Allowance]:
        """Raises OverBudget. Where only others' holds are in the way, it waits for those to be settled."""
        while True:
            held = self._transact(lambda database: self._hold(database, need, payer, settings))
            if held:
                return held
            await asyncio.sleep(0.1)

    def settle(self, reservation: str, call: Call | None) -> None:
        try:
            self._transact(lambda database: _settle(database, reservation, call))
        finally:
            live_calls.release(self.home, int(reservation.partition(" ")[0]))

    def calls(self, run_id: str) -> list[Call]:
        """Those of one run that have ended, oldest first."""
        return self._transact(lambda database: _calls(database, run_id)) if self._has_run() else []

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

    @property
    def _path(self) -> Path:
        return self.home.state / "spend.db"

    def _has_run(self) -> bool:
        return any((self.home.state / name).exists() for name in ("spend.db", "tasks", "plans"))

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do the work in one transaction, on a file that is whole, of this version, and has no dead process's hold."""
        killed: list[tuple[str, Call, float | None]] = []
        try:
            with locked(self.home.root):
                if not self._path.exists():
                    self._rebuild()
                try:
                    return self._attempt(work, killed)
                except sqlite3.DatabaseError as error:
                    if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                        raise
                self._rebuild()
                return self._attempt(work, killed)
        except sqlite3.Error as error:
            raise EnvironmentFault(f"Cannot use {self._path}: {error}.") from None
        finally:
            for stem, call, task_cost in killed:
                self._tell_of_killed(stem, call, task_cost)

    def _attempt(self, work: Callable[[sqlite3.Connection], T], killed: list[tuple[str, Call, float | None]]) -> T:
        with closing(sqlite3.connect(self._path, timeout=30)) as database:
            with database:
                if database.execute("pragma user_version").fetchone() == (1,):
                    _upgrade(database, 1)
                    self._fill_in(database)
                ended = self._end_killed(database)
            killed += ended
            with database:
                return work(database)

    def _end_killed(self, database: sqlite3.Connection) -> list[tuple[str, Call, float | None]]:
        """Enter the calls whose process has died. Gives each with its task, and that task's new cost."""
        ended = []
        for row, run, stem, *call in database.execute(
            f"select id, run, task, {_CALL} from spend where holder > 0"
        ).fetchall():
            if not live_calls.is_held(self.home, row):
                database.execute("update spend set holder = 0, held = 0 where id = ?", [row])
                live_calls.release(self.home, row)
                ended.append((stem, _call(call), total_cost(one.cost_usd for one in _calls(database, run))))
        return ended

    def _tell_of_killed(self, stem: str, call: Call, task_cost: float | None) -> None:
        def with_cost(task: TaskFile) -> Json:
            return {"result": {**task.result, "cost_usd": task_cost}}

        store, about = Store(self.home), {}
        with suppress(TdrError):  # the task's file may be broken or gone
            if stem and (task := store.update(stem, with_cost, durable=False)):
                about = {"task_id": task.id}
        with suppress(TdrError):
            store.emit("model_called", **about, **call.as_event())

    def _hold(
        self, database: sqlite3.Connection, need: CostRange, payer: Payer, settings: Settings
    ) -> tuple[str, Allowance] | None:
        now = time.time()
        day, midnight = clock.day_of(now, clock.zone(settings))
        (by_task,) = database.execute("select total(usd) from spend where run = ?", [payer.run]).fetchone()
        query = "select total(usd * (holder = 0)), total(held) from spend where day = ?"
        today, held = database.execute(query, [day]).fetchone()
        grant = Purse(payer.budget_usd, by_task, settings.day_usd, today, midnight, held, settings.workers).grant(need)
        if not grant:
            return None
        row = time.time_ns() + secrets.randbelow(1000)  # not the next number, which a rebuilt file would give again
        call = need.if_killed.at_most(grant.usd)
        database.execute(_INSERT, [row, day, payer.run, payer.task, now, os.getpid(), grant.usd, *astuple(call)])
        live_calls.take(self.home, row)
        return f"{row} {day} {payer.run}", grant

    def _fill_in(self, database: sqlite3.Connection) -> None:
        """The first version kept only dollars. The rest is in the events, but for calls that were cut short."""
        told: dict[tuple[str, float | None], deque[Call]] = defaultdict(deque)
        for _, run, call in sorted(past_calls.read(self.home), key=lambda past: past[0]):
            told[run, call.cost_usd if call.budgeted else 0].append(call)
        for row, run, usd in database.execute("select id, run, usd from spend order by at").fetchall():
            alike = told[run, usd] or told["", usd]
            if alike or usd != 0:
                call = alike.popleft() if alike else Call(cost_usd=usd, charged_usd=usd or 0, completed=False)
                change = f"update spend set holder = 0, ({_CALL}) = ({_MARKS}) where id = ?"
                database.execute(change, [*astuple(call), row])
            else:  # the provider refused it
                database.execute("delete from spend where id = ?", [row])

    def _rebuild(self) -> None:
        fresh, zone = self._path.with_name(".spend.tmp"), past_calls.zone_of(self.home)
        fresh.unlink(missing_ok=True)
        with closing(sqlite3.connect(fresh)) as database, database:
            _upgrade(database, 0)
            rows = (
                (None, clock.day_of(at, zone)[0], run, "", at, 0, 0, *astuple(call))
                for at, run, call in past_calls.read(self.home)
            )
            calls = database.executemany(_INSERT, rows).rowcount
            day, _ = clock.day_of(time.time(), zone)
            (today,) = database.execute("select total(usd) from spend where day = ?", [day]).fetchone()
        if calls > 0 or self._path.exists():
            lost = (
                f"The spend was counted again from logs/events.log: ${today:.2f} today. A call that is not in that "
                "log, such as one that was under way, is lost and counts against no day's budget."
            )
            damage.keep(self.home, self._path, lost, again=True)
        self._path.with_name("spend.db-journal").unlink(missing_ok=True)
        fresh.replace(self._path)


def _upgrade(database: sqlite3.Connection, version: int) -> None:
    database.execute("begin immediate")
    for statements in _VERSIONS[version:]:
        for statement in statements:
            database.execute(statement)
    database.execute(f"pragma user_version = {len(_VERSIONS)}")


def _call(values: Collection[object]) -> Call:
    row: Json = dict(zip(_NAMES, values, strict=True))
    row["budgeted"], row["completed"] = bool(row["budgeted"]), bool(row["completed"])
    return Call(**row)


def _calls(database: sqlite3.Connection, run_id: str) -> list[Call]:
    rows = database.execute(f"select {_CALL} from spend where run = ? and holder = 0 order by at, id", [run_id])
    return [_call(row) for row in rows]


def _settle(database: sqlite3.Connection, reservation: str, call: Call | None) -> None:
    """The reservation names its day and run, in case the file was rebuilt during the call."""
    row, day, run_id = reservation.split(" ", 2)
    now = time.time()
    stem, began = database.execute("select task, at from spend where id = ?", [int(row)]).fetchone() or ("", now)
    database.execute("delete from spend where id = ?", [int(row)])
    if call:
        database.execute(_INSERT, [int(row), day, run_id, stem, began, 0, 0, *astuple(call)])
        # Calls dated by a clock that was ahead must not use up a day that is still to come.
        database.execute("update spend set day = '' where day > ? and at > ?", [day, now + _AHEAD_SECONDS])
