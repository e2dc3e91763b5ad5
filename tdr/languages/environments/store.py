"""The cache of built folders. One is built once, under a lock, and counts only when its record has been written."""

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json, write_json
from tdr.errors import EnvironmentFault
from tdr.home import cache_dir
from tdr.sandbox import disk
from tdr.sandbox.scratch import remove

_FORMAT = 2


@dataclass(frozen=True)
class Layer:
    folder: Path
    facts: Json


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps([_FORMAT, parts], default=str, sort_keys=True).encode()).hexdigest()[:20]


async def cached(kind: str, key: object, build: Callable[[Path], Awaitable[Json]]) -> Layer:
    """`build` fills an empty folder, in place because environments cannot move, and returns facts to keep."""
    folder = cache_dir() / "environments" / f"{kind}-{digest(key)}"
    if layer := _finished(folder):
        return layer
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        async with _locked(folder):
            if layer := _finished(folder):
                return layer
            _discard(folder)
            folder.mkdir()
            try:
                facts = await build(folder)
                write_json(folder.with_suffix(".json"), facts)
            except BaseException:
                remove(folder)
                raise
            return Layer(folder, facts)
    except OSError as error:
        if error.errno in disk.FULL:
            raise disk.full(folder.parent) from None
        raise EnvironmentFault(f"Cannot build {folder}: {error}. Free some space, or set TDR_CACHE.") from None


async def prune(days: float = 30) -> int:
    """Remove what no run has used for that long, and say how many folders went."""
    count = 0
    for folder in (cache_dir() / "environments").glob("*-*"):
        if folder.is_dir() and _idle_days(folder) >= days:
            async with _locked(folder):
                if _idle_days(folder) >= days:
                    await asyncio.to_thread(_discard, folder)
                    count += 1
    return count


def _idle_days(folder: Path) -> float:
    for path in (folder.with_suffix(".json"), folder):
        with suppress(OSError):
            return (time.time() - path.stat().st_mtime) / 86400
    return -1


def _discard(folder: Path) -> None:
    folder.with_suffix(".json").unlink(missing_ok=True)
    remove(folder)


def _finished(folder: Path) -> Layer | None:
    with suppress(OSError, ValueError):
        record = folder.with_suffix(".json")
        facts = json.loads(record.read_bytes())
        record.touch()
        return Layer(folder, facts) if folder.is_dir() else None
    return None


def _locked(folder: Path) -> AbstractAsyncContextManager[object]:
    from filelock import AsyncFileLock

    return AsyncFileLock(folder.with_suffix(".lock"), run_in_executor=False)
