"""Telling a full disk from a fault of the work that met it."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tdr.errors import DiskFull

FULL = (errno.ENOSPC, errno.EDQUOT)
COMPLAINT = re.compile(r"No space left on device|ENOSPC|EDQUOT|[Qq]uota exceeded|disk is full|Out of diskspace")
LEAST_BYTES = 1 << 20  # with less room a disk counts as full
_BYTES_A_FILE = 1 << 17  # what a free inode counts for, so that one figure covers both ways to run out


def free_bytes(folder: Path) -> int:
    about = os.statvfs(folder)
    return about.f_bavail * about.f_frsize if about.f_blocks else sys.maxsize  # some file systems state no size


def room(folder: Path) -> int:
    """Free bytes, or less where the disk can take few more files."""
    about = os.statvfs(folder)
    for_files = about.f_favail * _BYTES_A_FILE if about.f_files else sys.maxsize
    return min(free_bytes(folder), for_files)


def require_room(folder: Path) -> None:
    if room(folder) < LEAST_BYTES:
        raise full(folder)


def full(*folders: Path) -> DiskFull:
    """The fault, naming the fullest of these folders' disks."""
    folder = min(filter(Path.exists, folders), key=room, default=folders[0])
    return DiskFull(
        f"No space left on device: the disk that holds {folder} is full. "
        "Free some space, or for temporary files set TMPDIR to a folder on a larger disk."
    )


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """For work in `folder`. Any error is put down to the disk if that is full, since libraries reword the cause."""
    try:
        yield
    except DiskFull:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in FULL:
            raise full(folder, Path(str(error.filename or folder)).parent) from None
        require_room(folder)
        raise
