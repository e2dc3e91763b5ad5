"""The only writer of task files, and of the events that tell of it."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tdr import events
from tdr.atomic import write_atomic
from tdr.documents import MAX_BYTES, Json
from tdr.encoding import encode
from tdr.errors import InputError
from tdr.file_locks import locked
from tdr.home import Home
from tdr.queue import git_clean, ids, trust
from tdr.queue.git_clean import backup
from tdr.queue.index import Index
from tdr.queue.snapshot import QueueSnapshot
from tdr.task import Status, TaskFile, read_task_file, task_file_text

_AFTER_WRITES = ("task_created", "status_changed", "task_landed", "models_chosen", "heartbeat_completed")


@dataclass
class Store:
    """Its methods block, and several threads may call them."""

    home: Home
    listeners: list[Callable[[Json], None]] = field(default_factory=list)  # called with one event at a time
    _index: Index | None = None
    _protected: bool = False
    _indexing: threading.Lock = field(default_factory=threading.Lock)
    _protecting: threading.Lock = field(default_factory=threading.Lock)
    _emitting: AbstractContextManager[object] = field(default_factory=threading.RLock)  # a listener may emit

    def protect(self, *, again: bool = False) -> None:
        """Note the home as the user's own, and keep others and `git clean` from it. Done once, as TDR first writes."""
        with self._protecting:
            if self.home.other_state or (self._protected and not again):
                return
            self._protected = True
            trust.remember(self.home)
            self.home.make_private()
            git_clean.protect(self.home)

    def emit(self, event: str, **fields: Any) -> None:
        """Log the event. Listeners hear this process's events in the order of the log."""
        backup.restore(self.home)
        with self._emitting:
            record = events.append(self.home.events, event, **fields)
            if self._protected and event in _AFTER_WRITES:
                with self._protecting:
                    git_clean.update_backup(self.home)
            self.protect()
            for listener in list(self.listeners):
                listener(record)

    def snapshot(self, changed: Collection[str] | None = None) -> QueueSnapshot:
        """The queue as it is. If the names of the files that `changed` are known, only those are looked at."""
        if backup.restore(self.home):
            changed = None
        with self._indexing:
            if self._index is None:
                self._index, changed = Index(self.home), None
            self._index.refresh(changed)
            return QueueSnapshot(self._index.rows.values())

    def path(self, stem: str) -> Path:
        return self.home.tasks / f"{stem}.json"

    def lock_path(self, stem: str) -> Path:
        return self.home.tasks / f"{stem}.lock.d"

    def read(self, stem: str) -> TaskFile:
        backup.restore(self.home)
        try:
            return TaskFile.parse(read_task_file(self.path(stem)), stem)
        except FileNotFoundError:
            raise InputError(f"tasks/{stem}.json is gone.") from None

    def read_all(self) -> Iterator[TaskFile]:
        """Every task whose file can be read."""
        for row in self.snapshot().tasks.values():
            with suppress(InputError):
                yield self.read(row.stem)

    def add(self, fields: Json, *, stem: str | None = None) -> TaskFile:
        """Write a new task under the next free id, or under `stem` unless that exists."""
        with locked(self.home.tasks):
            if stem and self.path(stem).exists():
                return self.read(stem)
            stem = stem or ids.take_next(self.home, self.snapshot().tasks)
            data = {"task_id": stem} | fields | {"created_at": events.timestamp()}
            task = TaskFile.parse(data, stem, "The new task")
            text = task_file_text(data)
            if len(encode(text)) > MAX_BYTES * 0.9:
                raise InputError("The task is too near the limit of 1 MiB. Put long texts in reference_files.")
            write_atomic(self.path(stem), text)
        self.emit("task_created", task_id=task.id, title=task.title, flow=task.flow)
        return task

    def update(
        self,
        stem: str,
        change: Json | Callable[[TaskFile], Json],
        *,
        only_from: Collection[str] = tuple(Status),
        durable: bool = True,
    ) -> TaskFile | None:
        """Set fields on the file as it is now, so that a person's edits survive.

        Returns the task as it was before, or None if its status is not among `only_from`.
        """
        path = self.path(stem)
        with locked(self.home.tasks):
            before = self.read(stem)
            if before.status not in only_from:
                return None
            fields = change(before) if callable(change) else change
            if all(before.data.get(key) == value for key, value in fields.items()):
                return before
            write_atomic(path, task_file_text(_updated(before.data, fields, path)), durable=durable)
        status = fields.get("status", before.status)
        if status != before.status:
            self.emit("status_changed", task_id=before.id, **{"from": before.status, "to": status})
        return before


def _updated(data: Json, fields: Json, file: Path) -> Json:
    """A field set to None is not added. A file that a person wrote gets its age, which the rewrite would hide."""
    modified = events.timestamp(datetime.fromtimestamp(file.stat().st_mtime, UTC))
    data = data | {"created_at": data.get("created_at", modified), "updated_at": events.timestamp()}
    return data | {key: value for key, value in fields.items() if value is not None or key in data}
