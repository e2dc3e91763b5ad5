"""`logs/events.log`: one compact JSON object a line.

A full log moves to `events.log.<start>-<end>`, and is later compressed. Offsets count bytes from the first event ever
written, through those archives, so a reader's place stays right when the log is rotated.
"""

import gzip
import io
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import orjson

from tdr.atomic import replacing
from tdr.documents import Json
from tdr.encoding import encode
from tdr.errors import EnvironmentFault
from tdr.file_locks import lock
from tdr.redaction import redact
from tdr.text import clip

ROTATE_BYTES = 8 * 1024 * 1024
_LONGEST_TEXT = 2000  # characters
_LONGEST_LINE = 16 * 1024 * 1024


class LogArchive(NamedTuple):
    start: int
    end: int
    path: Path  # without the `.gz` that it has once compressed


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def append(path: Path, event: str, **fields: Any) -> Json:
    """Add one whole line or nothing, with secrets hidden and long texts clipped. Returns what was written."""
    record = {"timestamp": timestamp(), "event": event} | {key: _fit(value) for key, value in fields.items()}
    line = orjson.dumps(record, default=str, option=orjson.OPT_APPEND_NEWLINE)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _with_room(path) as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line
            if file.write(line) < len(line):
                file.truncate(size)
                raise OSError(0, "No space left on device")
    except OSError as error:
        raise EnvironmentFault(f"Cannot write {path}: {error.strerror}. The file is as it was.") from None
    return record


@contextmanager
def _with_room(path: Path) -> Iterator[IO[bytes]]:
    """The log, locked for writing. One that is full is archived first."""
    while True:
        with path.open("ab+", buffering=0) as file:
            lock(file.fileno())
            if not _is_current(file, path):
                continue
            size = file.seek(0, os.SEEK_END)
            if size < ROTATE_BYTES or path.is_symlink():
                yield file
                return
            start = _end_of(archives(path))
            path.rename(path.with_name(f"{path.name}.{start:012}-{start + size:012}"))


def _is_current(file: IO[bytes], path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def archives(path: Path) -> list[LogArchive]:
    """The log's older parts, oldest first."""
    pattern = re.compile(rf"({re.escape(path.name)}\.(\d{{12}})-(\d{{12}}))(\.gz)?")
    names = os.listdir(path.parent) if path.parent.is_dir() else []
    matches = filter(None, map(pattern.fullmatch, names))
    return sorted({LogArchive(int(match[2]), int(match[3]), path.with_name(match[1])) for match in matches})


def _end_of(older: list[LogArchive]) -> int:
    return older[-1].end if older else 0


def extent(path: Path) -> tuple[int, int]:
    """The offsets at which the current file starts and ends."""
    with _parts(path) as (older, current):
        start = _end_of(older)
        return start, start + (current.seek(0, os.SEEK_END) if current else 0)


def compress(path: Path) -> None:
    """Compress the archives that are not yet. One caller at a time."""
    for archive in archives(path):
        if not archive.path.exists():
            continue
        with (
            archive.path.open("rb") as source,
            replacing(Path(f"{archive.path}.gz")) as target,
            gzip.GzipFile(archive.path.name, "wb", 6, target) as packed,
        ):
            shutil.copyfileobj(source, packed)
        archive.path.unlink()


def _fit(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_fit(item) for item in value]
    if isinstance(value, dict):
        return {key: _fit(item) for key, item in value.items()}
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    if isinstance(value, BaseException | Path):
        value = str(value)
    if isinstance(value, str):
        return encode(clip(redact(value), _LONGEST_TEXT)).decode()  # orjson refuses half of a surrogate pair
    return value


def read(path: Path, offset: int = 0) -> Iterator[tuple[Json, int]]:
    """Each valid event from an offset on, with the offset after it. Broken lines are skipped."""
    with _parts(path) as (older, current):
        for archive in older:
            if archive.end > offset:
                with _opened(archive) as file:
                    yield from _events(file, archive.start, offset)
        if current:
            yield from _events(current, _end_of(older), offset)


def read_at(path: Path, offsets: Iterable[int]) -> Iterator[Json]:
    """The first event at or after each of these offsets, which rise. Near ones share one pass over the file."""
    stream, place = read(path), 0
    for offset in offsets:
        if offset - place > 100_000:
            stream = read(path, offset)
        for event, place in stream:
            if place > offset:
                yield event
                break


@contextmanager
def _parts(path: Path) -> Iterator[tuple[list[LogArchive], IO[bytes] | None]]:
    """The archives and the current file, as they stood at one moment."""
    while True:
        older = archives(path)
        with ExitStack() as opened:
            try:
                current = opened.enter_context(path.open("rb"))
            except FileNotFoundError:
                current = None
            if archives(path) == older:
                yield older, current
                return


@contextmanager
def _opened(archive: LogArchive) -> Iterator[IO[bytes]]:
    """Reading ends quietly where an archive is damaged, as a broken line is skipped."""
    file: IO[bytes] = io.BytesIO()
    with suppress(FileNotFoundError):
        try:
            file = archive.path.open("rb")
        except FileNotFoundError:
            file = cast(IO[bytes], gzip.open(f"{archive.path}.gz"))  # noqa: SIM115
    with file, suppress(EOFError, gzip.BadGzipFile, zlib.error):
        yield file


def _events(file: IO[bytes], start: int, offset: int) -> Iterator[tuple[Json, int]]:
    offset = max(offset, start)
    file.seek(offset - start)
    while line := file.readline(_LONGEST_LINE):
        offset += len(line)
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            continue
        if isinstance(record, dict) and "event" in record:
            yield record, offset
