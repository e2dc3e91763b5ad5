"""Making a task from each template whose time has come."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec

from tdr.errors import InputError
from tdr.file_locks import locked
from tdr.home import Home
from tdr.queue import clock, damage, saved
from tdr.queue.snapshot import QueueSnapshot
from tdr.queue.store import Store
from tdr.settings import Settings

_NOT_INHERITED = ("task_id", "schedule", "status", "history", "result", "blocked_reason", "created_at", "updated_at")


class _Schedules(msgspec.Struct, kw_only=True):
    version: int = 1
    last: dict[str, Annotated[float, msgspec.Meta(ge=0)]]  # by a template's stem, when it last fell due


def spawn(store: Store, snapshot: QueueSnapshot, settings: Settings, now: float) -> tuple[list[str], float]:
    """The names of the files made, and when the next is due. Missed times, and times while one waits, become one."""
    templates = [row for row in snapshot.tasks.values() if row.schedule and row.status == "scheduled" and not row.held]
    if not templates:
        return [], float("inf")
    zone = clock.zone(settings)
    file = store.home.state / "schedules.json"
    made, next_times, last = [], [], {}
    with locked(store.home.state):
        kept, was_damaged = _last_times(store.home, file, snapshot)
        for row in templates:
            cron = str(row.schedule)
            last[row.stem] = min(kept.get(row.stem, row.created), now)
            due = clock.next_due(cron, last[row.stem], zone)
            if due <= now:
                made += _make_unless_open(store, snapshot, row.stem, due)
                last[row.stem] = now
                due = clock.next_due(cron, now, zone)
            next_times.append(due)
        if last != kept or was_damaged:
            saved.write(file, _Schedules(last=last))
    return made, min(next_times)


def _last_times(home: Home, file: Path, snapshot: QueueSnapshot) -> tuple[dict[str, float], bool]:
    """When each template last fell due, and whether that had to be worked out from the tasks that it made."""
    try:
        return saved.load(file, _Schedules).last, False
    except FileNotFoundError:
        return {}, False
    except InputError:
        damage.keep(home, file, "Each schedule goes on from the last task that it made.")
    oldest_first = sorted(snapshot.tasks.values(), key=lambda row: row.created)
    return {_template_of(row.stem): row.created for row in oldest_first}, True


def _template_of(stem: str) -> str:
    return stem.rpartition("@")[0]


def _make_unless_open(store: Store, snapshot: QueueSnapshot, stem: str, due: float) -> list[str]:
    """The task is named for its time, so that a crash before that time is noted cannot make it twice."""
    if any(_template_of(row.stem) == stem for row in snapshot.open):
        return []
    name = f"{stem}@{datetime.fromtimestamp(due, UTC):%Y%m%dT%H%M%SZ}"
    try:
        template = store.read(stem)
        fields = {key: value for key, value in template.data.items() if key not in _NOT_INHERITED}
        store.add(fields | {"status": "pending", "template": template.id}, stem=name)
    except InputError:  # it is being edited, and will be named as a problem if it stays so
        return []
    return [f"{name}.json"]
