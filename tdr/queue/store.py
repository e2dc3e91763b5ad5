"""The only writer of task files, and of the events that tell of it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tdr import events
from tdr.documents import MAX_BYTES, Json, write_atomic
from tdr.errors import InputError
from tdr.home import Home
from tdr.queue import git_clean, ids, trust
from tdr.queue.git_clean import backup
from tdr.queue.index import Index
from tdr.queue.snapshot import QueueSnapshot
from tdr.sandbox.scratch import locked
from tdr.task import Status, TaskFile, read_task_file, task_file_text

_AFTER_WRITES = ("task_created", "status_changed", "task_landed", "models_chosen", "heartbeat_completed")


@dataclass
class Store:
    home: Home
    listeners: list[Callable[[Json], None]] = field(default_factory=list)  # each hears this process's events
    _index: Index | None = None
    _protected: bool = False

    def protect(self, *, again: bool = False) -> None:
        """Note the home as the user's own, and keep others and `git clean` from it. Done once, as TDR first writes."""
        if self.home.other_state or (self._protected and not again):
            return
        self._protected = True
        trust.remember(self.home)
        self.home.make_private()
        git_clean.protect(self.home)

    def emit(self, event: str, **fields: Any) -> None:
        backup.restore(self.home)
        record = events.append(self.home.events, event, **fields)
        if self._protected and event in _AFTER_WRITES:
            git_clean.keep_up(self.home)
        self.protect()
        for listener in self.listeners:
            listener(record)

    def snapshot(self, changed: Collection[str] | None = None) -> QueueSnapshot:
        """The queue as it is. If the names of the files that `changed` are known, only those are looked at."""
        if backup.restore(self.home):
            changed = None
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

    def add(self, fields: Json, *, stem: str | None = None) -> TaskFile:
        """Write a new task under the next free id, or under `stem` unless that exists."""
        with locked(self.home.tasks):
            if stem and self.path(stem).exists():
                return self.read(stem)
            stem = stem or ids.take_next(self.home, self.snapshot().tasks)
            data = {"task_id": stem} | fields | {"created_at": events.timestamp()}
            task, text = TaskFile.parse(data, stem, "The new task"), task_file_text(data)
            if len(text.encode(errors="replace")) > MAX_BYTES * 0.9:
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
        """Set fields on the file as it is now, so that a person's edits survive. None if its status forbids it."""
        path = self.path(stem)
        with locked(self.home.tasks):
            before = self.read(stem)
            if before.status not in only_from:
                return None
            fields = change(before) if callable(change) else change
            if all(before.data.get(key) == value for key, value in fields.items()):
                return before
            born = events.timestamp(datetime.fromtimestamp(path.stat().st_mtime, UTC))
            data = before.data | {"created_at": before.data.get("created_at", born), "updated_at": events.timestamp()}
            data |= {key: value for key, value in fields.items() if value is not None or key in data}
            write_atomic(path, task_file_text(data), durable=durable)
        if (status := fields.get("status", before.status)) != before.status:
            self.emit("status_changed", task_id=before.id, **{"from": before.status, "to": status})
        return before
