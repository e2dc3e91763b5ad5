"""Temporary folders, which are locked while in use and swept up after a killed run."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from pathlib import Path

from tdr.concurrency import entered_in_thread
from tdr.file_locks import locked
from tdr.sandbox import disk

_PREFIX = "tdr-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder. It is locked while in use, so that a sweep can tell what a killed run left.

    Raises DiskFull if there is no room at the start or at the end, whatever the work in it made of that.
    """
    parent = temporary_folder()
    disk.require_room(parent)
    with disk.naming_a_full_disk(parent):
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    with locked(folder):
        try:
            with disk.naming_a_full_disk(parent):
                yield folder
            disk.require_room(parent)
        finally:
            remove(folder)


def async_scratch_folder() -> AbstractAsyncContextManager[Path]:
    """`scratch_folder` for async code: the folder is removed off the event loop."""
    return entered_in_thread(scratch_folder())


def temporary_folder() -> Path:
    """The one that the user chose. `tempfile` would pass over a full one, at worst for the checkout."""
    env = os.environ
    chosen = tempfile.tempdir or env.get("TMPDIR") or env.get("TEMP") or env.get("TMP") or "/tmp"
    if os.path.isdir(chosen) and os.access(chosen, os.W_OK):
        return Path(chosen).absolute()
    return Path(tempfile.gettempdir())


def sweep_scratch_folders() -> None:
    """Remove the scratch folders of runs that were killed.

    Those are private. One that is not is a sandbox's path to its tree, seen from inside, where its lock does not show.
    """
    for folder in temporary_folder().glob(f"{_PREFIX}*"):
        with suppress(OSError):
            about = folder.lstat()
            private = about.st_uid == os.getuid() and stat.S_ISDIR(about.st_mode) and not about.st_mode & 0o077
            if private and time.time() - about.st_mtime > 60:
                with locked(folder, wait=False):
                    remove(folder)


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, even one that a test made read-only. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _make_folders_writable(path)
        shutil.rmtree(path, ignore_errors=True)


def _make_folders_writable(top: Path) -> None:
    for parent, names, _ in os.walk(top):
        for name in names:
            folder = Path(parent, name)
            if not folder.is_symlink():
                with suppress(OSError):
                    folder.chmod(0o700)
