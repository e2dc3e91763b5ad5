"""Watching what one command writes, and the disks that it writes to."""

import asyncio
import os
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tdr.sandbox import disk

_NEARLY_FULL = 256 << 20  # about what a command can write and delete again between two looks
_COUNT_SECONDS = 5  # the least between routine counts, for when what others delete hides what the command writes
_CLOCK_SLACK = 0.02  # seconds by which a file's time can lag behind the clock


class WriteMeter:
    """Free space is cheap to read, but others use it too. So files are counted when enough of it has gone."""

    def __init__(self, scratch: Path, writable: Sequence[Path], limit: int) -> None:
        self._scratch = scratch
        self._folders = [folder for folder in (scratch, *writable) if folder.is_dir()]
        self._limit = limit
        self._began = time.time() - _CLOCK_SLACK
        one_on_each_disk = {folder.stat().st_dev: folder for folder in (*self._folders, scratch.parent)}
        self._free = {folder: disk.free_bytes(folder) for folder in one_on_each_disk.values()}
        self._least_room = min(map(disk.room, self._free))
        self._until_count = limit  # bytes that may still go before the files are counted
        self._next_count = time.monotonic() + _COUNT_SECONDS

    @property
    def left(self) -> int:
        """Bytes that can be written before anything needs doing."""
        return min(self._until_count, self._least_room)

    async def over_limit(self, pids: Sequence[int]) -> bool:
        """Whether the command has written too much. Raises DiskFull if it has not, and yet a disk is full."""
        for folder, before in self._free.items():
            self._free[folder] = disk.free_bytes(folder)
            self._until_count -= max(before - self._free[folder], 0)
            self._least_room = min(self._least_room, disk.room(folder))
        if self._until_count < 0 or time.monotonic() > self._next_count:
            began = time.monotonic()
            written = await asyncio.to_thread(self._written, pids)
            self._next_count = time.monotonic() + max(_COUNT_SECONDS, 100 * (time.monotonic() - began))
            if written > self._limit:
                return True
            self._until_count = max(self._limit - written, self._limit // 16)
        if self._least_room < disk.LEAST_BYTES:
            raise disk.full(*self._free)
        return False

    def check_complaints(self, output: str) -> None:
        """For a command that failed. A test may print anything, so its words count only if the disk bears them out."""
        if disk.COMPLAINT.search(output) and (self._least_room < _NEARLY_FULL or self._over_quota()):
            raise disk.full(*self._free)

    def _over_quota(self) -> bool:
        """A quota does not show in the free space."""
        try:
            with tempfile.TemporaryFile(dir=self._scratch) as file:
                file.write(bytes(disk.LEAST_BYTES))
        except OSError as error:
            return error.errno in disk.FULL
        return False

    def _written(self, pids: Sequence[int]) -> int:
        files = [*_deleted_but_open(pids)]
        for folder in self._folders:
            files += [about for about in _entries(folder) if about.st_ctime >= self._began]
        blocks_by_file = {(about.st_dev, about.st_ino): about.st_blocks for about in files}  # hard links count once
        return 512 * sum(blocks_by_file.values())


def _entries(top: Path) -> Iterator[os.stat_result]:
    waiting = [str(top)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)


def _deleted_but_open(pids: Sequence[int]) -> Iterator[os.stat_result]:
    """Such as the file in which pytest captures what a test prints."""
    for pid in pids:
        with suppress(OSError):
            for handle in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    about = handle.stat()
                    if stat.S_ISREG(about.st_mode) and not about.st_nlink:
                        yield about
