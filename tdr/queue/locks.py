"""A running task's lock: `tasks/<stem>.lock.d/`, with `pid`, `timestamp` and a token that the holder keeps flocked.

The folder is renamed into place whole, which succeeds only over nothing or an empty folder. The kernel drops the flock
when its holder dies, so a lock is stale exactly when the token's flock can be taken. It is broken through a handle on
that very folder, so a lock that someone has made since is never touched.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from tdr import file_locks
from tdr.errors import EnvironmentFault
from tdr.events import timestamp

OLDER_LOCK_SECONDS = 300  # a lock with no token is the older scripts', whose pid is dead even while they work
_TOKEN = "token-"
_HALF_MADE_LOCK = f".{'[0-9a-f]' * 16}.lock"
_HALF_WRITTEN_FILE = f".{'[0-9a-f]' * 12}.tmp"  # by `write_atomic`
_ABANDONED_SECONDS = 60


class TaskLock:
    def __init__(self, path: Path, token: int) -> None:
        self._path, self._token = path, token

    @classmethod
    def take(cls, path: Path) -> Self | None:
        """The lock, or None while someone else holds it."""
        if path.exists() and not clear(path):
            return None
        unique = os.urandom(8).hex()
        fresh = path.with_name(f".{unique}.lock")
        try:
            fresh.mkdir()
            (fresh / "pid").write_text(f"{os.getpid()}\n")
            (fresh / "timestamp").write_text(f"{timestamp()}\n")
            token = os.open(fresh / f"{_TOKEN}{unique}", os.O_CREAT | os.O_RDONLY, 0o644)
        except OSError as error:
            shutil.rmtree(fresh, ignore_errors=True)
            raise EnvironmentFault(f"Cannot write {path}: {error.strerror}.") from None
        file_locks.lock(token)
        try:
            fresh.rename(path)
        except OSError:
            os.close(token)
            shutil.rmtree(fresh, ignore_errors=True)
            return None
        return cls(path, token)

    def release(self) -> None:
        file_locks.release(self._token)  # a child that another thread is just starting has the token open too
        os.close(self._token)
        clear(self._path)


def clear(path: Path, *, force: bool = False) -> bool:
    """Remove the lock if it is stale, and say whether it is gone. `force` does not wait for an older script's."""
    if force and (path.is_symlink() or path.is_file()):
        path.unlink()
    with _stale(path, force) as folder:
        if folder is not None:
            for name in sorted(os.listdir(folder), key=lambda name: name.startswith(_TOKEN)):
                with suppress(OSError):
                    shutil.rmtree(name, ignore_errors=True, dir_fd=folder)
                    os.unlink(name, dir_fd=folder)
            with suppress(OSError):
                path.rmdir()
    return not path.exists()


def sweep_leftovers(tasks: Path) -> None:
    """Remove what a kill can leave beside the task files: a finished task's lock, and half-made locks and files."""
    for name in os.listdir(tasks):
        if name.endswith((".lock.d", ".lock", ".tmp")):
            with suppress(OSError):
                _remove_if_abandoned(tasks / name)


def _remove_if_abandoned(path: Path) -> None:
    if path.name.endswith(".lock.d"):
        clear(path)
    elif abs(time.time() - path.stat().st_mtime) <= _ABANDONED_SECONDS:
        return
    elif fnmatchcase(path.name, _HALF_MADE_LOCK):
        shutil.rmtree(path)
    elif fnmatchcase(path.name, _HALF_WRITTEN_FILE):
        path.unlink()


def is_held(path: Path) -> bool:
    """Changes nothing."""
    with _stale(path, False) as folder:
        return folder is None and path.exists()


def holder(path: Path) -> str:
    try:
        return f"process {int((path / 'pid').read_bytes())}"
    except (OSError, ValueError):
        return "another process"


@contextmanager
def _stale(path: Path, force: bool) -> Iterator[int | None]:
    """A handle on the lock's folder if nobody holds it."""
    with ExitStack() as handles:
        try:
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            handles.callback(os.close, folder)
            names = os.listdir(folder)
            tokens = [name for name in names if name.startswith(_TOKEN)]
            for name in tokens:
                token = os.open(name, os.O_RDONLY, dir_fd=folder)
                handles.callback(os.close, token)
                file_locks.lock(token, wait=False, shared=True)
            stale = bool(tokens) or force or not names or _age(path) > OLDER_LOCK_SECONDS
        except OSError:
            stale = False
        yield folder if stale else None


def _age(path: Path) -> float:
    """In seconds. One from the future, by a clock that was ahead, is as old as it is early."""
    try:
        made = datetime.fromisoformat((path / "timestamp").read_text().strip()).timestamp()
    except (OSError, ValueError):
        made = path.stat().st_mtime
    return abs(time.time() - made)
