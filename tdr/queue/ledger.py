"""What has been spent, in `state/spend.db`. Money is held before each call and settled after it."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from tdr.errors import EnvironmentFault, OverBudget
from tdr.home import Home
from tdr.queue import clock
from tdr.settings import Settings

_SCHEMA = """
    create table if not exists spend (id integer primary key, day text, run text, usd real, holder integer, at real);
    create index if not exists by_day on spend (day);
    create index if not exists by_run on spend (run);
    pragma user_version = 1;
"""
_LONGEST_CALL_SECONDS = 3600


@dataclass(frozen=True)
class Ledger:
    """A row's `holder` is the process whose call is under way. If that dies, what it held counts as spent."""

    home: Home

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        path = self.home.state / "spend.db"
        try:
            with closing(sqlite3.connect(path, timeout=30)) as database, database:
                if not database.execute("pragma user_version").fetchone()[0]:
                    database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise EnvironmentFault(f"Cannot use {path}: {error}.") from None

    async def reserve(self, usd: float, run_id: str, task_usd: float, settings: Settings) -> str:
        """Raises OverBudget. Where only others' holds are in the way, it waits for those to be settled."""
        while (row := self._try(usd, run_id, task_usd, settings)) is None:
            await asyncio.sleep(0.1)
        return row

    def _try(self, usd: float, run_id: str, task_usd: float, settings: Settings) -> str | None:
        now = time.time()
        day, midnight = clock.day_of(now, clock.zone(settings))
        with self._open() as database:
            database.execute("begin immediate")
            by_task = database.execute("select total(usd) from spend where run = ?", [run_id]).fetchone()[0]
            today = database.execute("select total(usd) from spend where day = ?", [day]).fetchone()[0]
            if round(by_task + usd, 8) > task_usd:
                raise OverBudget(
                    f"It has spent ${by_task:.2f} of its budget of ${task_usd:.2f}, and the next call may cost "
                    f'${usd:.2f}. Its work is kept. Raise "budget_usd" in its file.'
                )
            if round(today + usd, 8) > settings.day_usd:
                holds = database.execute("select holder, usd, at from spend where day = ? and holder > 0", [day])
                if any(held and _alive(pid) and now - at < _LONGEST_CALL_SECONDS for pid, held, at in holds):
                    return None
                raise OverBudget(
                    f"${today:.2f} of the day's budget of ${settings.day_usd:.2f} is spent, and the next call may cost "
                    f'${usd:.2f}. To go on today, raise "budget.day_usd" in config/tdr.json.',
                    until=midnight,
                )
            return str(
                database.execute(
                    "insert into spend values (null, ?, ?, ?, ?, ?)", [day, run_id, usd, os.getpid(), now]
                ).lastrowid
            )

    def settle(self, reservation: str, usd: float | None) -> None:
        with self._open() as database:
            database.execute("update spend set usd = ?, holder = 0 where id = ?", [usd, int(reservation)])

    def today(self, settings: Settings) -> tuple[float, int]:
        """The dollars spent, and how many calls had no known price."""
        if not (self.home.state / "spend.db").exists():
            return 0, 0
        day, _ = clock.day_of(time.time(), clock.zone(settings))
        with self._open() as database:
            query = "select total(usd), count(*) - count(usd) from spend where day = ?"
            usd, unpriced = database.execute(query, [day]).fetchone()
        return round(usd, 6), unpriced


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
