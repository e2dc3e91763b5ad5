"""The ledger's SQLite file: its table, its versions, and making it again when it is lost or damaged."""

import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Collection
from contextlib import closing
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import msgspec

from tdr.home import Home
from tdr.models.meter import Call
from tdr.queue import clock, damage, past_calls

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
_CALL_FIELDS = [field.name for field in fields(Call)]
CALL_COLUMNS = ", ".join(_CALL_FIELDS).replace("charged_usd", "usd")
_CALL_MARKS = ", ".join("?" * len(_CALL_FIELDS))
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last is for a missing table


@dataclass(frozen=True, kw_only=True)
class SpendRow:
    id: int | None = None
    day: str
    run: str
    task: str = ""  # the stem of its file
    at: float  # Unix time
    holder: int = 0  # the id of the process in which the call is under way
    held: float = 0  # the dollars set aside for it meanwhile
    call: Call


def database_file(home: Home) -> Path:
    return home.state / "spend.db"


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return error.sqlite_errorcode & 0xFF in _DAMAGE


def insert(database: sqlite3.Connection, row: SpendRow) -> None:
    columns = f"id, day, run, task, at, holder, held, {CALL_COLUMNS}"
    values = [row.id, row.day, row.run, row.task, row.at, row.holder, row.held, *astuple(row.call)]
    database.execute(f"insert into spend ({columns}) values (?, ?, ?, ?, ?, ?, ?, {_CALL_MARKS})", values)


def call_from(values: Collection[object]) -> Call:
    """From the `CALL_COLUMNS` of a row."""
    by_name = dict(zip(_CALL_FIELDS, values, strict=True))
    return msgspec.convert(by_name, Call, strict=False)  # SQLite keeps a boolean as a number


def ended_calls(database: sqlite3.Connection, run_id: str) -> list[Call]:
    query = f"select {CALL_COLUMNS} from spend where run = ? and holder = 0 order by at, id"
    return [call_from(row) for row in database.execute(query, [run_id])]


def upgrade_if_old(database: sqlite3.Connection, home: Home) -> None:
    if database.execute("pragma user_version").fetchone() == (1,):
        _upgrade(database, 1)
        _fill_in_calls(database, home)


def rebuild(home: Home) -> None:
    """Make the file from the event log and the checkpoints. One that is there is kept aside as damaged."""
    file = database_file(home)
    fresh = file.with_name(".spend.tmp")
    zone = past_calls.zone_of(home)
    fresh.unlink(missing_ok=True)
    with closing(sqlite3.connect(fresh)) as database, database:
        _upgrade(database, 0)
        for past in past_calls.read_past_calls(home):
            day, _ = clock.day_of(past.at, zone)
            insert(database, SpendRow(day=day, run=past.run_id, at=past.at, call=past.call))
        has_calls = database.total_changes > 0
        today, _ = clock.day_of(time.time(), zone)
        (spent,) = database.execute("select total(usd) from spend where day = ?", [today]).fetchone()
    if has_calls or file.exists():
        lost = (
            f"The spend was counted again from logs/events.log: ${spent:.2f} today. A call that is not in that "
            "log, such as one that was under way, is lost and counts against no day's budget."
        )
        damage.keep(home, file, lost, again=True)
    file.with_name("spend.db-journal").unlink(missing_ok=True)
    fresh.replace(file)


def _upgrade(database: sqlite3.Connection, version: int) -> None:
    database.execute("begin immediate")
    for statements in _VERSIONS[version:]:
        for statement in statements:
            database.execute(statement)
    database.execute(f"pragma user_version = {len(_VERSIONS)}")


def _fill_in_calls(database: sqlite3.Connection, home: Home) -> None:
    """The first version kept only dollars. The rest is in the events, but for calls that were cut short."""
    logged: dict[tuple[str, float | None], deque[Call]] = defaultdict(deque)  # by run and dollars
    for past in sorted(past_calls.read_past_calls(home), key=lambda past: past.at):
        dollars = past.call.cost_usd if past.call.budgeted else 0
        logged[past.run_id, dollars].append(past.call)
    change = f"update spend set holder = 0, ({CALL_COLUMNS}) = ({_CALL_MARKS}) where id = ?"
    for row_id, run_id, usd in database.execute("select id, run, usd from spend order by at").fetchall():
        alike = logged[run_id, usd] or logged["", usd]
        if alike:
            database.execute(change, [*astuple(alike.popleft()), row_id])
        elif usd != 0:
            cut_short = Call(cost_usd=usd, charged_usd=usd or 0, completed=False)
            database.execute(change, [*astuple(cut_short), row_id])
        else:  # the provider refused it
            database.execute("delete from spend where id = ?", [row_id])
