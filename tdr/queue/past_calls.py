"""The model calls that the event log and the checkpoints tell of, from which a lost ledger is made again."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import NamedTuple

from tdr import events
from tdr.documents import Json
from tdr.errors import InputError
from tdr.home import Home
from tdr.models.meter import Call
from tdr.queue import clock, records
from tdr.queue.index import Index
from tdr.queue.records import TaskRecord
from tdr.settings import Settings
from tdr.task import task_key

_MOST_TOKENS = 10**12


class PastCall(NamedTuple):
    at: float  # Unix time; 0 for one that the log has lost, as when it was replaced
    run_id: str  # empty unless it is of a task's current run
    call: Call


class _CurrentRun(NamedTuple):
    stem: str
    run_id: str


def read_past_calls(home: Home) -> Iterator[PastCall]:
    runs = _current_runs(home)
    logged = Counter[str]()
    for past in _in_the_log(home, runs):
        logged[past.run_id] += 1
        yield past
    for run in runs.values():
        calls = _in_the_checkpoint(home, run)
        not_logged = max(len(calls) - logged[run.run_id], 0)
        for call in calls[:not_logged]:
            yield PastCall(0, run.run_id, call)


def _in_the_log(home: Home, runs: dict[str, _CurrentRun]) -> Iterator[PastCall]:
    reverted = {_key(event): place for event, place in events.read(home.events) if event["event"] == "task_reverted"}
    for event, place in events.read(home.events):
        if event["event"] != "model_called":
            continue
        try:
            at = datetime.fromisoformat(event["timestamp"]).timestamp()
        except (KeyError, TypeError, ValueError):
            continue
        key = _key(event)
        is_current = key in runs and place > reverted.get(key, 0)
        yield PastCall(at, runs[key].run_id if is_current else "", _call(event))


def _in_the_checkpoint(home: Home, run: _CurrentRun) -> list[Call]:
    """Read as if logged, since an old checkpoint says what a call cost but not what the budgets counted."""
    with suppress(InputError):
        checkpoint = records.read_checkpoint(home, run.stem, run.run_id)
        if checkpoint:
            return [_call(call.as_event()) for call in checkpoint.model_calls]
    return []


def _call(logged: Json) -> Call:
    """The log is a text file that anything may have written to."""

    def number(key: str) -> float | None:
        value = logged.get(key)
        return value if isinstance(value, int | float) and 0 <= value < math.inf else None

    def tokens(key: str) -> int:
        return min(int(number(key) or 0), _MOST_TOKENS)

    cost, budgeted = number("cost_usd"), bool(logged.get("budgeted", True))
    return Call(
        role=str(logged.get("role", "unknown")),
        step=str(logged.get("step", "")),
        model=str(logged.get("model", "unknown")),
        input_tokens=tokens("input_tokens"),
        output_tokens=tokens("output_tokens"),
        cached_tokens=tokens("cached_tokens"),
        seconds=number("seconds") or 0,
        cost_usd=cost,
        charged_usd=(number("charged_usd") or cost or 0) if budgeted else 0,
        budgeted=budgeted,
        completed=bool(logged.get("completed", True)),
    )


def zone_of(home: Home) -> tzinfo:
    try:
        return clock.zone(Settings.load(home.settings_file, tolerant=True))
    except InputError:
        return clock.zone(Settings())


def _current_runs(home: Home) -> dict[str, _CurrentRun]:
    """By the task's key."""
    index, runs = Index(home), {}
    index.refresh()
    for row in index.rows.values():
        with suppress(InputError):
            if (home.state / "tasks" / row.stem).is_dir():
                run_id = TaskRecord.load(home, row.stem).run_id
                runs[row.key or task_key(row.stem)] = _CurrentRun(row.stem, run_id)
    return runs


def _key(event: Json) -> str:
    return task_key(event.get("task_id", ""))
