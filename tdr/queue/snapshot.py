"""The queue at one moment: which file is which task, what is ready, and what the rest wait for."""

import difflib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from tdr.errors import InputError
from tdr.queue.index import TaskRow
from tdr.task import Status, TaskId, task_key
from tdr.text import one_line

# A running status without a live lock is a run that was killed, so those are open too.
OPEN = frozenset(status.value for status in Status if status.running or status in (Status.PENDING, Status.QUEUED))


class QueueSnapshot:
    def __init__(self, rows: Iterable[TaskRow]) -> None:
        self.tasks: dict[str, TaskRow] = {}
        self._bad: list[TaskRow] = []
        self._copies: list[TaskRow] = []
        for row in rows:
            if row.problem:
                self._bad.append(row)
            elif (first := self.tasks.setdefault(row.key, row)) is not row:
                self.tasks[row.key], copy = sorted((first, row), key=_claim_to_the_id)
                self._copies.append(copy)
        # A broken file may be the real holder of its name's id; its stray copy must not run in its place.
        for row in self._bad:
            stray = self.tasks.get(task_key(row.stem))
            if stray and _claim_to_the_id(row._replace(key=stray.key)) < _claim_to_the_id(stray):
                self._copies.append(self.tasks.pop(stray.key))

    def find(self, task_id: TaskId) -> TaskRow:
        """By id in any spelling, or by file name."""
        stem = str(task_id).strip().removeprefix("tasks/").removesuffix(".json")
        key = task_key(stem)
        if row := self.tasks.get(task_key(task_id)) or next((r for r in self.tasks.values() if r.stem == stem), None):
            return row
        if bad := next((row for row in self._bad if task_key(row.stem) == key), None):
            raise InputError(bad.problem)
        near = difflib.get_close_matches(stem, [str(row.id) for row in self.tasks.values()][:2000], n=1, cutoff=0.8)
        hint = f"Did you mean {near[0]}? " if near else ""
        raise InputError(f'There is no task "{one_line(str(task_id))}". {hint}To list them, run: tdr status')

    @cached_property
    def open(self) -> list[TaskRow]:
        return [row for row in self.tasks.values() if row.status in OPEN and not row.held]

    @cached_property
    def _done(self) -> set[str]:
        return {key for key, row in self.tasks.items() if row.status == "completed"}

    def ready(self) -> list[TaskRow]:
        """By priority, then age."""
        rows = [row for row in self.open if self._done.issuperset(row.needs)]
        return sorted(rows, key=lambda row: (row.priority, row.created, len(row.key), row.key))

    def unmet(self, row: TaskRow) -> list[TaskId]:
        """The dependencies that have not landed, each as its own file spells it."""
        pairs = zip(row.needs, row.depends_on, strict=True)
        return [self.tasks[key].id if key in self.tasks else given for key, given in pairs if key not in self._done]

    def why_waiting(self, row: TaskRow) -> str:
        if row.held:
            return f"is held until its file is mended: {' '.join(row.stray_keys).removesuffix('.')}"
        causes = []
        for task_id in self.unmet(row):
            key = task_key(task_id)
            if key in self.tasks:
                state = self._state(self.tasks[key])
            else:
                state = "unreadable" if any(task_key(bad.stem) == key for bad in self._bad) else "unknown"
            causes.append(f"{task_id} ({state})")
        return f"waits for {', '.join(causes)}" if causes else ""

    def _state(self, row: TaskRow) -> str:
        if row.key in self._cycles:
            return "in a dependency cycle"
        return "held" if row.held else row.status

    @cached_property
    def _cycles(self) -> set[str]:
        """Unfinished tasks that are left once all with nothing before them, or nothing after, are peeled off."""
        rows = {key: row for key, row in self.tasks.items() if row.needs and key not in self._done}
        edges = [(key, need) for key, row in rows.items() for need in set(row.needs) if need in rows]
        for _ in ("forwards", "backwards"):
            sorter, peeled = TopologicalSorter[str](), set[str]()
            for start, end in edges:
                sorter.add(start, end)
            with suppress(CycleError):
                sorter.prepare()
            while free := sorter.get_ready():
                sorter.done(*free)
                peeled.update(free)
            edges = [(end, start) for start, end in edges if peeled.isdisjoint((start, end))]
        return {start for start, _ in edges}

    def problems(self) -> list[tuple[str, str]]:
        """Each file that needs mending, with a message that names it."""
        found = [(row.name, row.problem) for row in self._bad]
        for row in self._copies:
            other = f"tasks/{self.tasks[row.key].name}" if row.key in self.tasks else "another file"
            cure = 'Delete it, or give it its own "task_id".'
            found.append((row.name, f"tasks/{row.name}: it has the same id as {other} and is ignored. {cure}"))
        for row in self.tasks.values():
            found += [(row.name, warning) for warning in row.warnings]
            if row.held:
                found += [(row.name, f"{fault} The task is held until then.") for fault in row.stray_keys]
        for row in self.open:
            if row.key in self._cycles or any(key not in self.tasks for key in row.needs):
                found.append((row.name, f'tasks/{row.name}: it {self.why_waiting(row)}. Mend its "depends_on".'))
        return sorted(found)


def _claim_to_the_id(row: TaskRow) -> tuple[bool, bool, int, str]:
    """Of files with one id, the task is the one named as TDR would name it."""
    return row.stem != f"task-{row.key:0>3}", task_key(row.stem) != row.key, len(row.name), row.name
