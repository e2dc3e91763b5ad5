"""A row for each task file, so that only changed files are read again. It is disposable: the files are the truth."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from tdr.atomic import write_atomic
from tdr.errors import InputError, TdrError
from tdr.home import Home, cache_dir
from tdr.queue import clock
from tdr.task import Status, TaskFile, TaskId, read_task_file, task_key
from tdr.text import clip

SETTLE_NS = 20_000_000  # a file changed this recently could change again within one tick of the file system's clock
_FORMAT = 4
_WORTH_SAVING = 200  # files
_LONGEST_NAME = 200  # bytes

_Signature = tuple[int, ...]  # of a file's state; empty if it is not to be relied on


class TaskRow(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    name: str
    signature: _Signature = ()
    id: TaskId = ""
    key: str = ""
    title: str = ""
    status: str = ""
    flow: str | None = None
    priority: int = 2
    created: float = 0
    updated: float = 0
    cost_usd: float | None = None
    needs: tuple[str, ...] = ()  # the keys of its dependencies
    depends_on: tuple[TaskId, ...] = ()
    schedule: str | None = None
    reason: str = ""  # why it is blocked or failed
    warnings: tuple[str, ...] = ()
    stray_keys: tuple[str, ...] = ()
    problem: str = ""  # why the file is no task; all but its name and signature is then empty

    @property
    def held(self) -> bool:
        """Whether a stray key keeps it from running. A task that is over needs no mending."""
        return bool(self.stray_keys) and self.status not in ("completed", "cancelled")

    @property
    def stem(self) -> str:
        return self.name.removesuffix(".json")


def is_task_name(name: str) -> bool:
    """Near misses count, so that they can be named as problems."""
    return name.lower().endswith((".json", ".json.txt")) and not name.startswith(".") and "-example.json" not in name


class Index:
    def __init__(self, home: Home) -> None:
        self._folder = home.tasks
        home_id = hashlib.sha256(os.fsencode(home.root)).hexdigest()[:24]
        self._file = cache_dir() / "indexes" / f"{home_id}.{_FORMAT}.json"
        self.rows: dict[str, TaskRow] = {}  # by file name
        with suppress(OSError, ValueError, msgspec.DecodeError):
            rows = msgspec.json.decode(self._file.read_bytes(), type=list[TaskRow])
            self.rows = {row.name: row for row in rows}

    def refresh(self, names: Iterable[str] | None = None) -> None:
        """Look again at these files, or at all."""
        try:
            folder = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)  # names resolve faster from a handle
        except (FileNotFoundError, NotADirectoryError):
            self.rows = {}
            return
        try:
            if names is None:
                self._look_at_all(folder)
            else:
                self._look_at(names, folder)
        finally:
            os.close(folder)

    def _look_at_all(self, folder: int) -> None:
        present = os.listdir(folder)
        for name in self.rows.keys() - present:
            del self.rows[name]
        reread = self._look_at(present, folder)
        if len(self.rows) >= _WORTH_SAVING and reread * 100 > len(self.rows):
            self._save()

    def _look_at(self, names: Iterable[str], folder: int) -> int:
        """Returns how many had to be read. Most of an idle tick is spent here."""
        reread = 0
        for name in names:
            known = self.rows.get(name)
            if known is None and not is_task_name(name):
                continue
            try:
                stat = os.stat(name, dir_fd=folder)
                signature = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
                if known is None or known.signature != signature:
                    settled = abs(time.time_ns() - stat.st_ctime_ns) > SETTLE_NS
                    self.rows[name] = _read(self._folder / name, signature if settled else (), stat.st_mtime)
                    reread += 1
            except OSError:
                self.rows.pop(name, None)
        return reread

    def _save(self) -> None:
        """A row that msgspec cannot write, as with half of a surrogate pair, is left out and read each time."""
        encoded = []
        for row in self.rows.values():
            with suppress(UnicodeEncodeError):
                encoded.append(msgspec.Raw(msgspec.json.encode(row)))
        with suppress(TdrError):
            write_atomic(self._file, msgspec.json.encode(encoded), durable=False)


def _read(path: Path, signature: _Signature, modified: float) -> TaskRow:
    source = f"tasks/{path.name}"
    try:
        task = _parse(path, source)
    except InputError as error:
        return TaskRow(path.name, signature, problem=str(error).replace(str(path), source))
    return TaskRow(
        path.name,
        signature,
        id=task.id,
        key=task.key,
        title=task.title,
        status=task.status.value,
        flow=task.flow and task.flow.value,
        priority=task.priority,
        created=_moment(task.data.get("created_at"), modified),
        updated=_moment(task.data.get("updated_at"), modified),
        cost_usd=task.result.cost_usd,
        needs=tuple(map(task_key, task.depends_on)),
        depends_on=task.depends_on,
        schedule=task.schedule,
        reason=clip(_reason(task), 1500),
        warnings=task.warnings,
        stray_keys=task.stray_keys,
    )


def _parse(path: Path, source: str) -> TaskFile:
    if path.suffix != ".json" or len(os.fsencode(path.name)) > _LONGEST_NAME:
        raise InputError(f"{source}: rename it. A task's file name ends in .json and has at most 200 bytes.")
    task = TaskFile.parse(read_task_file(path), path.stem, source)
    if task.schedule:
        clock.check_cron(task.schedule, f'{source}: "schedule"')
    return task


def _reason(task: TaskFile) -> str:
    if task.status == Status.BLOCKED:
        return task.blocked_reason
    return task.result.reason


def _moment(text: object, otherwise: float) -> float:
    try:
        return max(0, datetime.fromisoformat(str(text)).timestamp())
    except (ValueError, OverflowError):
        return otherwise
