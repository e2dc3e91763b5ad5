"""Pruning the cache that all homes share. All that is removed can be made again."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tdr.home import cache_dir
from tdr.sandbox.scratch import remove

KEPT_DAYS = 30
MOST_DOWNLOAD_BYTES = 10 * 2**30
_IN_USE_DAYS = 1 / 24  # an installer may still be at work in what it wrote so recently
_BY_AGE = ("runs", "evidence", "indexes", "mirrors", "downloads")  # environments have locks, and prune themselves


def age_in_days(path: Path) -> float:
    """A time in the future is from a clock that was ahead, and counts as far off."""
    return abs(time.time() - path.lstat().st_mtime) / 86400


def prune_cache() -> None:
    """Remove each entry in which nothing has been written for `KEPT_DAYS`, and downloads that have grown too large."""
    root = cache_dir()
    for name in _BY_AGE:
        for entry in (root / name).glob("*"):
            with suppress(OSError):
                if _unused(entry, KEPT_DAYS):
                    _discard(entry)
    with suppress(OSError):
        _limit_downloads(root / "downloads", root / "downloads-measured")


def _limit_downloads(downloads: Path, mark: Path) -> None:
    """Measuring them takes seconds, so it is done once a day. Installers keep an index, so each cache goes whole."""
    if not downloads.is_dir() or (mark.exists() and age_in_days(mark) < 1):
        return
    if not _unused(downloads, _IN_USE_DAYS):
        return
    mark.touch()
    if sum(path.lstat().st_size for path in _walk(downloads)) > MOST_DOWNLOAD_BYTES:
        for entry in downloads.iterdir():
            _discard(entry)


def _unused(entry: Path, days: float) -> bool:
    return all(age_in_days(path) > days for path in _walk(entry))


def _walk(entry: Path) -> Iterator[Path]:
    yield entry
    for parent, folders, files in os.walk(entry):
        yield from (Path(parent, name) for name in (*folders, *files))


def _discard(entry: Path) -> None:
    """Renamed first, so that nobody finds half of it."""
    remove(entry.rename(entry.with_name(f"discarded-{secrets.token_hex(4)}")))
