"""Reading `logs/events.log` for people: each task's past, and what is new."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tdr import events
from tdr.documents import Json, write_atomic
from tdr.home import Home
from tdr.sandbox.scratch import locked
from tdr.task import TaskId, task_key

OUTCOMES = ("task_landed", "task_failed", "task_blocked")
_ROUTINE = ("model_called", "status_changed", "execution_completed", "audit_started")
_LONGEST_TIMELINE = 300


class Journal:
    """Each line of the log is read once, however often it is asked."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._begin(None)

    def _begin(self, opening: Json | None) -> None:
        self._opening, self._offset = opening, 0
        self._places: dict[str, list[int]] = defaultdict(list)  # where in the log each task's events start

    def _catch_up(self) -> None:
        """A log that someone replaced or cut is read anew."""
        opening = _opening(self._file)
        if opening != self._opening or events.extent(self._file)[1] < self._offset:
            self._begin(opening)
        for event, after in events.read(self._file, self._offset):
            if "task_id" in event and event["event"] not in _ROUTINE:
                self._places[task_key(event["task_id"])].append(self._offset)
            self._offset = after

    def timeline(self, task_id: TaskId) -> list[Json]:
        """The task's latest events, oldest first, without the routine ones."""
        self._catch_up()
        places = self._places.get(task_key(task_id), [])[-_LONGEST_TIMELINE:]
        return list(events.read_at(self._file, places))


def _opening(file: Path, offset: int = 0) -> Json | None:
    """The first event, by which one log is told from another."""
    return next((event for event, _ in events.read(file, offset)), None)


def unreported(home: Home) -> list[Json]:
    """The outcomes that no tick has shown yet. Each is given once."""
    found = []
    if not home.events.exists():
        return []
    home.create()
    with locked(home.logs):
        mark = home.state / "reported"
        text = mark.read_bytes() if mark.exists() else b"0"
        offset = int(text) if text.isdigit() and int(text) <= events.extent(home.events)[1] else 0
        for event, after in events.read(home.events, offset):
            offset = after
            found += [event] * (event["event"] in OUTCOMES)
        write_atomic(mark, str(offset), durable=False)
    return found


def follow(home: Home, *, forever: bool) -> Iterator[Json]:
    """Every event in the log, and with `forever` each new one."""
    offset, file = 0, home.events
    while True:
        start, opening = _current_part(file)
        for event, after in events.read(file, offset):
            offset = after
            yield event
        if not forever:
            return
        time.sleep(0.2)
        new_start, new_opening = _current_part(file)
        replaced = new_start == start and opening not in (None, new_opening)  # as by logrotate, not by TDR
        if replaced or events.extent(file)[1] < offset:
            offset = new_start


def _current_part(file: Path) -> tuple[int, Json | None]:
    start, _ = events.extent(file)
    return start, _opening(file, start)
