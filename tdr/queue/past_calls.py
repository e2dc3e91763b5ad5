"""The model calls that the event log and the checkpoints tell of, from which a lost ledger is made again."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo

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


def read(home: Home) -> Iterator[tuple[float, str, Call]]:
    """The Unix time, the run and the call. The time is 0 for one that the log has lost, as when it was replaced."""
    tasks, logged = _current_runs(home), Counter[str]()
    reverted = {_key(event): place for event, place in events.read(home.events) if event["event"] == "task_reverted"}
    for event, place in events.read(home.events):
        if event["event"] != "model_called":
            continue
        try:
            at = datetime.fromisoformat(event["timestamp"]).timestamp()
        except (KeyError, TypeError, ValueError):
            continue
        _, run = tasks.get(_key(event), ("", "")) if place > reverted.get(_key(event), 0) else ("", "")
        logged[run] += 1
        yield at, run, _call(event)
    for stem, run in tasks.values():
        with suppress(InputError):
            checkpoint = records.load_checkpoint(home, stem, run)
            calls = checkpoint.calls if checkpoint else []
            for call in calls[: max(len(calls) - logged[run], 0)]:
                yield 0, run, _call(call)


def _call(told: Json) -> Call:
    """The log is a text file that anything may have written to."""

    def number(key: str) -> float | None:
        value = told.get(key)
        return value if isinstance(value, int | float) and 0 <= value < math.inf else None

    def tokens(key: str) -> int:
        return min(int(number(key) or 0), _MOST_TOKENS)

    cost, budgeted = number("cost_usd"), bool(told.get("budgeted", True))
    return Call(
        role=str(told.get("role", "unknown")),
        step=str(told.get("step", "")),
        model=str(told.get("model", "unknown")),
        input_tokens=tokens("input_tokens"),
        output_tokens=tokens("output_tokens"),
        cached_tokens=tokens("cached_tokens"),
        seconds=number("seconds") or 0,
        cost_usd=cost,
        charged_usd=(number("charged_usd") or cost or 0) if budgeted else 0,
        budgeted=budgeted,
        completed=bool(told.get("completed", True)),
    )


def zone_of(home: Home) -> tzinfo:
    try:
        return clock.zone(Settings.load(home.settings_file, tolerant=True))
    except InputError:
        return clock.zone(Settings())


def _current_runs(home: Home) -> dict[str, tuple[str, str]]:
    """The stem and the run, by the task's key."""
    index, runs = Index(home), {}
    index.refresh()
    for row in index.rows.values():
        with suppress(InputError):
            if (home.state / "tasks" / row.stem).is_dir():
                runs[row.key or task_key(row.stem)] = row.stem, TaskRecord.load(home, row.stem).run_id
    return runs


def _key(event: Json) -> str:
    return task_key(event.get("task_id", ""))
