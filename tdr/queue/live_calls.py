"""Telling a call under way from one that was killed: its process keeps a file in `state/holds/` locked."""

import os
from pathlib import Path

from tdr.file_locks import lock, locked
from tdr.home import Home

_open: dict[Path, int] = {}  # the descriptor of each file that this process has locked


def take(home: Home, row_id: int) -> None:
    file = _file(home, row_id)
    file.parent.mkdir(parents=True, exist_ok=True)
    _open[file] = os.open(file, os.O_CREAT | os.O_RDONLY, 0o600)
    lock(_open[file])


def release(home: Home, row_id: int) -> None:
    file = _file(home, row_id)
    if file in _open:
        os.close(_open.pop(file))
    file.unlink(missing_ok=True)


def is_live(home: Home, row_id: int) -> bool:
    try:
        with locked(_file(home, row_id), wait=False, shared=True):
            return False
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True


def _file(home: Home, row_id: int) -> Path:
    return home.state / "holds" / str(row_id)
