"""`logs/events.log`: one compact JSON object a line."""

import fcntl
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.text import clip, redact


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def append(path: Path, event: str, **fields: Any) -> Json:
    """Add one whole line or nothing, with secrets hidden and long texts clipped. Returns what was written."""
    record = {"timestamp": timestamp(), "event": event} | {key: _fit(value) for key, value in fields.items()}
    line = orjson.dumps(record, default=str, option=orjson.OPT_APPEND_NEWLINE)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab+", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line
            if file.write(line) < len(line):
                file.truncate(size)
                raise OSError(0, "No space left on device")
    except OSError as error:
        raise EnvironmentFault(f"Cannot write {path}: {error.strerror}. The file is as it was.") from None
    return record


def _fit(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_fit(item) for item in value]
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    return clip(redact(value), 2000).encode(errors="replace").decode() if isinstance(value, str) else value


def read(path: Path, offset: int = 0) -> Iterator[tuple[Json, int]]:
    """Each valid event from a byte offset on, with the offset after it. Broken lines are skipped."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            offset += len(line)
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                continue
            if isinstance(record, dict) and "event" in record:
                yield record, offset
