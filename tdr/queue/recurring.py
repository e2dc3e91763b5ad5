"""Making a task from each template whose time has come."""

from datetime import UTC, datetime
from pathlib import Path

from tdr.documents import read_json, write_json
from tdr.errors import InputError
from tdr.home import Home
from tdr.queue import clock, damage
from tdr.queue.snapshot import QueueSnapshot
from tdr.queue.store import Store
from tdr.sandbox.scratch import locked
from tdr.settings import Settings

_NOT_INHERITED = ("task_id", "schedule", "status", "history", "result", "blocked_reason", "created_at", "updated_at")


def spawn(store: Store, board: QueueSnapshot, settings: Settings, now: float) -> tuple[list[str], float]:
    """The names of the files made, and when the next is due. Missed times, and times while one waits, become one."""
    templates = [row for row in board.tasks.values() if row.schedule and row.status == "scheduled" and not row.held]
    if not templates:
        return [], float("inf")
    zone, file, made, dues = clock.zone(settings), store.home.state / "schedules.json", [], []
    with locked(store.home.state):
        kept, lost = _last_times(store.home, file, board)
        last = {row.stem: min(kept.get(row.stem, row.created), now) for row in templates}
        for row in templates:
            if (due := clock.next_due(row.schedule or "", last[row.stem], zone)) <= now:
                if not any(other.stem.rpartition("@")[0] == row.stem for other in board.open):
                    made += _instance(store, row.stem, due)
                last[row.stem], due = now, clock.next_due(row.schedule or "", now, zone)
            dues.append(due)
        if last != kept or lost:
            write_json(file, {"version": 1, "last": last})
    return made, min(dues)


def _last_times(home: Home, file: Path, board: QueueSnapshot) -> tuple[dict[str, float], bool]:
    """When each template last fell due, and whether that had to be worked out from the tasks that it made."""
    try:
        last = read_json(file).get("last")
    except FileNotFoundError:
        return {}, False
    except InputError:
        last = None
    if isinstance(last, dict) and all(isinstance(moment, int | float) and moment >= 0 for moment in last.values()):
        return last, False
    damage.keep(home, file, "Each schedule goes on from the last task that it made.")
    oldest_first = sorted(board.tasks.values(), key=lambda row: row.created)
    return {row.stem.rpartition("@")[0]: row.created for row in oldest_first}, True


def _instance(store: Store, stem: str, due: float) -> list[str]:
    """It is named for its time, so that a crash before that time is noted cannot make it twice."""
    try:
        template = store.read(stem)
        fields = {key: value for key, value in template.data.items() if key not in _NOT_INHERITED}
        name = f"{stem}@{datetime.fromtimestamp(due, UTC):%Y%m%dT%H%M%SZ}"
        return [f"{store.add(fields | {'status': 'pending', 'template': template.id}, stem=name).stem}.json"]
    except InputError:  # it is being edited, and will be named as a problem if it stays so
        return []
