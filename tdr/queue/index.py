"""A line for each task file, so that only changed files are read again. It is disposable: the files are the truth."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from tdr.documents import write_atomic
from tdr.errors import InputError, TdrError
from tdr.home import Home, cache_dir
from tdr.queue.quiet import SETTLE_NS
from tdr.task import TaskFile, TaskId, read_task_file, task_key
from tdr.text import clip

_VERSION = 3
_WORTH_SAVING = 200  # files


class TaskRow(NamedTuple):
    name: str
    signature: str
    problem: str = ""  # why the file is no task; the fields below are then empty
    id: TaskId = ""
    key: str = ""
    title: str = ""
    status: str = ""
    flow: str | None = None
    priority: int = 2
    created: float = 0
    updated: float = 0
    needs: tuple[str, ...] = ()  # the keys of its dependencies
    depends_on: tuple[TaskId, ...] = ()
    schedule: str | None = None
    cost_usd: float | None = None
    reason: str = ""  # why it is blocked or failed
    warnings: tuple[str, ...] = ()
    stray_keys: tuple[str, ...] = ()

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
        self._file = cache_dir() / "indexes" / f"{hashlib.sha256(os.fsencode(home.root)).hexdigest()[:24]}.json"
        self.rows: dict[str, TaskRow] = {}
        with suppress(OSError, ValueError, TypeError, KeyError):
            self.rows = {row[0]: TaskRow(*row) for row in json.loads(self._file.read_bytes())[str(_VERSION)]}

    def refresh(self, names: Iterable[str] | None = None) -> None:
        """Look again at these files, or at all."""
        whole = names is None
        if names is None:
            names = {*self.rows, *(os.listdir(self._folder) if self._folder.is_dir() else ())}
        changed, folder = 0, str(self._folder)
        for name in filter(is_task_name, names):
            try:
                stat = os.stat(f"{folder}/{name}")
                signature = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
                if name not in self.rows or self.rows[name].signature != signature:
                    settled = abs(time.time_ns() - stat.st_ctime_ns) > SETTLE_NS
                    self.rows[name] = _read(self._folder / name, signature if settled else "", stat.st_mtime)
                    changed += 1
            except OSError:
                self.rows.pop(name, None)
        if whole and len(self.rows) >= _WORTH_SAVING and changed * 100 > len(self.rows):
            with suppress(TdrError):
                write_atomic(self._file, json.dumps({_VERSION: list(self.rows.values())}), durable=False)


def _read(path: Path, signature: str, modified: float) -> TaskRow:
    source = f"tasks/{path.name}"
    try:
        if path.suffix != ".json" or len(os.fsencode(path.name)) > 200:
            raise InputError(f"{source}: rename it. A task's file name ends in .json and has at most 200 bytes.")
        task = TaskFile.parse(read_task_file(path), path.stem, source)
        if task.schedule:
            from tdr.queue.clock import check_cron

            check_cron(task.schedule, f'{source}: "schedule"')
    except InputError as error:
        return TaskRow(path.name, signature, str(error).replace(str(path), source))
    cost = task.result.get("cost_usd", None if task.status == "completed" else 0)
    reason = task.data.get("blocked_reason") if task.status == "blocked" else task.result.get("reason")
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
        needs=tuple(map(task_key, task.depends_on)),
        depends_on=task.depends_on,
        schedule=task.schedule,
        cost_usd=cost if isinstance(cost, int | float) and 0 <= cost < 1e12 else None,
        reason=clip(str(reason or ""), 1500),
        warnings=task.warnings,
        stray_keys=task.stray_keys,
    )


def _moment(text: object, otherwise: float) -> float:
    try:
        return max(0, datetime.fromisoformat(str(text)).timestamp())
    except (ValueError, OverflowError):
        return otherwise
