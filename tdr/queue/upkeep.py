"""Keeping a home small over months. Evidence, events and all unlanded work stay."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from tdr import events
from tdr.concurrency import finish_in_thread
from tdr.errors import TdrError
from tdr.file_locks import locked
from tdr.home import Home
from tdr.queue.snapshot import QueueSnapshot

_EVERY_SECONDS = 86400


def is_due(home: Home) -> bool:
    mark = _mark(home)
    return not mark.exists() or abs(time.time() - mark.stat().st_mtime) >= _EVERY_SECONDS


async def tidy_home(home: Home, snapshot: QueueSnapshot) -> None:
    """What cannot be done at the moment, as on a full disk or while another process does it, is left for next time."""
    from tdr.queue import mirror_upkeep  # an idle tick only asks `is_due`

    mark = _mark(home)
    with suppress(OSError, TdrError):
        mark.mkdir(exist_ok=True)
        with locked(mark, wait=False):
            mark.touch()
            await finish_in_thread(_tidy_logs, home)
            await mirror_upkeep.tidy_mirror(home, snapshot)


def _mark(home: Home) -> Path:
    """A folder that is locked during upkeep, and whose time is that of the last."""
    return home.state / "upkeep"


def _tidy_logs(home: Home) -> None:
    events.compress(home.events)
    for name in ("cron.log", "daemon.log"):
        _rotate(home.logs / name)


def _rotate(log: Path) -> None:
    """Cron or launchd holds it open, so it is copied and emptied. The copy before is dropped."""
    if log.is_file() and log.stat().st_size > events.ROTATE_BYTES:
        with log.open("rb+") as file, log.with_name(f"{log.name}.1").open("wb") as copy:
            file.seek(-events.ROTATE_BYTES, os.SEEK_END)
            shutil.copyfileobj(file, copy)
            file.truncate(0)
