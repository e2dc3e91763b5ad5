"""Finding, measuring and ending all the processes that one command started."""

import os
import signal
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import psutil

_KILL_SECONDS = 2


def descendants(pid: int) -> list[psutil.Process]:
    """With every backend the first process adopts orphans, so this is all that the command started."""
    living = []
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    living.append(process)
    return living


def memory_used(processes: Sequence[psutil.Process], limit: int) -> int:
    """In bytes. To count the pages that forks share only once is slow, so it is done only near the limit."""
    sizes = {}
    for process in processes:
        with suppress(psutil.Error):
            sizes[process] = process.memory_info().rss
    if sum(sizes.values()) > limit:
        for process, size in sizes.items():
            with suppress(psutil.Error):
                sizes[process] = getattr(process.memory_full_info(), "pss", size)
    return sum(sizes.values())


def kill_tree(pid: int) -> None:
    """The first process goes last, stopped meanwhile, so that it starts nothing and loses no orphan."""
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        give_up = time.monotonic() + _KILL_SECONDS
        while time.monotonic() < give_up:
            processes = descendants(pid)
            if not processes:
                break
            _kill_each(processes)
        os.killpg(pid, signal.SIGKILL)  # with a child that it was still making when it was told to stop


def kill_orphans(processes: Sequence[psutil.Process]) -> None:
    """Without namespaces, a first process that is killed leaves the others running."""
    for process in processes:
        with suppress(psutil.Error):
            _kill_each([*process.children(recursive=True), process])


def _kill_each(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
