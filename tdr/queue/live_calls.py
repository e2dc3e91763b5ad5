"""Telling a call under way from one that was killed: its process keeps a file in `state/holds/` locked."""

import fcntl
import os
from pathlib import Path

from tdr.home import Home

_open: dict[Path, int] = {}  # the descriptor of each file that this process has locked


def take(home: Home, row_id: int) -> None:
    file = _file(home, row_id)
    file.parent.mkdir(parents=True, exist_ok=True)
    _open[file] = os.open(file, os.O_CREAT | os.O_RDONLY, 0o600)
    fcntl.flock(_open[file], fcntl.LOCK_EX)


def release(home: Home, row_id: int) -> None:
    file = _file(home, row_id)
    if file in _open:
        os.close(_open.pop(file))
    file.unlink(missing_ok=True)


def is_live(home: Home, row_id: int) -> bool:
    try:
        with _file(home, row_id).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def _file(home: Home, row_id: int) -> Path:
    return home.state / "holds" / str(row_id)
