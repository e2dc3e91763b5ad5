"""Numbering new tasks. A number is never given twice: commits, events and other tasks may still refer to it."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tdr import events
from tdr.errors import InputError
from tdr.home import Home
from tdr.queue import saved
from tdr.task import task_key


class _Numbering(msgspec.Struct, kw_only=True):
    """Saves reading all the events each time; they tell the same."""

    version: int = 1
    highest: int  # the highest number given
    events_read: int  # an offset in the event log


def take_next(home: Home, keys: Iterable[str]) -> str:
    """The stem after these keys and every number that left a trace. The caller holds the lock on `tasks/`."""
    file = home.state / "ids.json"
    numbering = _load(file)
    _take_in_events(numbering, home)
    numbers = [_number(name) for name in (*keys, *_names_on_disk(home))]
    numbering.highest = max([numbering.highest, *numbers]) + 1
    saved.write(file, numbering, durable=False)
    return f"task-{numbering.highest:03}"


def _load(file: Path) -> _Numbering:
    try:
        return saved.load(file, _Numbering)
    except (FileNotFoundError, InputError):
        return _Numbering(highest=0, events_read=0)


def _take_in_events(numbering: _Numbering, home: Home) -> None:
    _, end = events.extent(home.events)
    if numbering.events_read > end:  # the log was replaced
        numbering.events_read = 0
    for event, offset in events.read(home.events, numbering.events_read):
        numbering.events_read = offset
        if "task_id" in event:
            numbering.highest = max(numbering.highest, _number(event["task_id"]))


def _names_on_disk(home: Home) -> list[str]:
    names = []
    for folder in (home.tasks, home.logs, home.state / "tasks"):
        if folder.is_dir():
            names += [name.partition(".")[0] for name in os.listdir(folder)]
    return names


def _number(task_id: object) -> int:
    key = task_key(str(task_id))
    return int(key) if key.isascii() and key.isdecimal() and len(key) < 10 else 0
