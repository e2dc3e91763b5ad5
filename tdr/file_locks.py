"""Locks on files and folders that exist anyway. The system frees one when the process that holds it ends.

`filelock` cannot do this: it needs a file of its own, and has no shared lock.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def lock(handle: int, *, wait: bool = True, shared: bool = False) -> None:
    """Hold an open file until it is closed. Without `wait`, raises BlockingIOError if it is held."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    fcntl.flock(handle, mode if wait else mode | fcntl.LOCK_NB)


def release(handle: int) -> None:
    fcntl.flock(handle, fcntl.LOCK_UN)


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """Hold a file or a folder, as `lock` does.

    Waiting blocks the thread, so never await inside where another task may wait for the same path.
    """
    handle = os.open(path, os.O_RDONLY)
    try:
        lock(handle, wait=wait, shared=shared)
        yield
    finally:
        os.close(handle)
