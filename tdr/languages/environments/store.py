"""The cache of built folders. One is built once, under a lock, and counts only when its record has been written."""

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from filelock import AsyncFileLock

from tdr.concurrency import finish_in_thread
from tdr.documents import write_json
from tdr.errors import EnvironmentFault
from tdr.home import cache_dir
from tdr.sandbox import disk
from tdr.sandbox.scratch import remove

Record = TypeVar("Record")
_FORMAT = 2
_DAY_SECONDS = 86400


@dataclass(frozen=True)
class Built(Generic[Record]):
    folder: Path
    record: Record  # what its build found out


@dataclass(frozen=True)
class NoRecord:
    """For a folder that speaks for itself."""


def digest_of_parts(*parts: object) -> str:
    return hashlib.sha256(json.dumps([_FORMAT, parts], default=str, sort_keys=True).encode()).hexdigest()[:20]


async def cached(
    kind: str, key: object, build: Callable[[Path], Awaitable[Record]], record_type: type[Record]
) -> Built[Record]:
    """`build` fills an empty folder, in place because environments cannot move, and returns the record to keep.

    A dataclass in `key` counts by its `repr`, so renaming it makes users build again.
    """
    folder = _root() / f"{kind}-{digest_of_parts(key)}"
    built = _finished(folder, record_type)
    if built:
        return built
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        async with _lock(folder):
            return _finished(folder, record_type) or await _build(folder, build)
    except OSError as error:
        if error.errno in disk.FULL:
            raise disk.full(folder.parent) from None
        raise EnvironmentFault(f"Cannot build {folder}: {error}. Free some space, or set TDR_CACHE.") from None


async def prune_environments(days: float = 30) -> int:
    """Remove what no run has used for that long, and say how many folders went."""
    count = 0
    for folder in await asyncio.to_thread(_idle_folders, days):
        async with _lock(folder):
            if _idle_days(folder) >= days:
                await finish_in_thread(_discard, folder)
                count += 1
    return count


async def _build(folder: Path, build: Callable[[Path], Awaitable[Record]]) -> Built[Record]:
    try:
        await finish_in_thread(_discard, folder)
        await finish_in_thread(folder.mkdir)
        record = await build(folder)
        await finish_in_thread(write_json, _record_file(folder), msgspec.to_builtins(record))
    except BaseException:
        await finish_in_thread(_discard, folder)
        raise
    return Built(folder, record)


def _finished(folder: Path, record_type: type[Record]) -> Built[Record] | None:
    """Asking marks it as used."""
    with suppress(OSError, ValueError, msgspec.ValidationError):
        record = msgspec.convert(json.loads(_record_file(folder).read_bytes()), record_type)
        _record_file(folder).touch()
        if folder.is_dir():
            return Built(folder, record)
    return None


def _idle_folders(days: float) -> list[Path]:
    return [folder for folder in _root().glob("*-*") if folder.is_dir() and _idle_days(folder) >= days]


def _idle_days(folder: Path) -> float:
    for path in (_record_file(folder), folder):
        with suppress(OSError):
            return (time.time() - path.stat().st_mtime) / _DAY_SECONDS
    return -1


def _discard(folder: Path) -> None:
    _record_file(folder).unlink(missing_ok=True)
    remove(folder)


def _root() -> Path:
    return cache_dir() / "environments"


def _record_file(folder: Path) -> Path:
    return folder.with_suffix(".json")


def _lock(folder: Path) -> AsyncFileLock:
    return AsyncFileLock(folder.with_suffix(".lock"), run_in_executor=False)  # each try returns at once
