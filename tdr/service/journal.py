"""Reading `logs/events.log` for people: each task's past, and what is new."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from tdr import events
from tdr.atomic import write_atomic
from tdr.documents import Json
from tdr.file_locks import locked
from tdr.home import Home
from tdr.task import TaskId, task_key

OUTCOMES = ("task_landed", "task_failed", "task_blocked")
_ROUTINE = ("model_called", "status_changed", "execution_completed", "audit_started")
_LONGEST_TIMELINE = 300


class _Heading(msgspec.Struct, frozen=True):
    """What the journal needs to know of an event. Its other fields are passed on as they are."""

    event: str
    task_id: TaskId = ""


def _heading_of(event: Json) -> _Heading:
    try:
        return msgspec.convert(event, _Heading)
    except msgspec.ValidationError:  # a line that something else wrote
        return _Heading("")


class Journal:
    """The past of each task. Each line of the log is indexed once, however often it is asked for."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._begin(None)

    def _begin(self, first: Json | None) -> None:
        self._first = first
        self._offset = 0
        self._places: dict[str, list[int]] = defaultdict(list)  # where in the log each task's events start

    def _catch_up(self) -> None:
        """A log that someone replaced or cut is read anew."""
        first = _first_event(self._file)
        if first != self._first or events.extent(self._file)[1] < self._offset:
            self._begin(first)
        for event, after in events.read(self._file, self._offset):
            heading = _heading_of(event)
            if heading.task_id != "" and heading.event not in _ROUTINE:
                self._places[task_key(heading.task_id)].append(self._offset)
            self._offset = after

    def timeline(self, task_id: TaskId) -> list[Json]:
        """The task's latest events, oldest first, without the routine ones."""
        self._catch_up()
        places = self._places.get(task_key(task_id), [])[-_LONGEST_TIMELINE:]
        return list(events.read_at(self._file, places))


def _first_event(file: Path, offset: int = 0) -> Json | None:
    """The first event, by which one log is told from another."""
    for event, _ in events.read(file, offset):
        return event
    return None


def unreported(home: Home) -> list[Json]:
    """The outcomes that no tick has shown yet. Each is given once."""
    if not home.events.exists():
        return []
    home.create()
    mark = home.state / "reported"
    found = []
    with locked(home.logs):
        offset = _reported_up_to(mark, home.events)
        for event, after in events.read(home.events, offset):
            offset = after
            if _heading_of(event).event in OUTCOMES:
                found.append(event)
        write_atomic(mark, str(offset), durable=False)
    return found


def _reported_up_to(mark: Path, log: Path) -> int:
    """The saved offset. One that is missing, damaged or past the end of the log counts as its start."""
    saved = mark.read_bytes() if mark.exists() else b""
    _, end = events.extent(log)
    if saved.isdigit() and int(saved) <= end:
        return int(saved)
    return 0


def of_task(records: Iterable[Json], task_id: TaskId) -> Iterator[Json]:
    key = task_key(task_id)
    return (event for event in records if task_key(_heading_of(event).task_id) == key)


def follow_log(home: Home, *, forever: bool) -> Iterator[Json]:
    """Every event in the log, and with `forever` each new one."""
    offset, file = 0, home.events
    while True:
        start, first = _current_part(file)
        for event, after in events.read(file, offset):
            offset = after
            yield event
        if not forever:
            return
        time.sleep(0.2)
        new_start, new_first = _current_part(file)
        replaced = new_start == start and first not in (None, new_first)  # as by logrotate, not by TDR
        if replaced or events.extent(file)[1] < offset:
            offset = new_start


def _current_part(file: Path) -> tuple[int, Json | None]:
    start, _ = events.extent(file)
    return start, _first_event(file, start)
