"""The queue at one moment: which file is which task, what is ready, and what the rest wait for."""

from collections.abc import Iterable
from functools import cached_property

from tdr.errors import InputError
from tdr.queue import scheduling
from tdr.queue.index import TaskRow
from tdr.task import Status, TaskId, task_key
from tdr.text import one_line

# A running status without a live lock is a run that was killed, so those are open too.
OPEN = frozenset(status.value for status in Status if status.running or status in (Status.PENDING, Status.QUEUED))
_MOST_IDS_COMPARED = 2000  # for a hint


class QueueSnapshot:
    def __init__(self, rows: Iterable[TaskRow]) -> None:
        self.tasks: dict[str, TaskRow] = {}  # by key
        self._broken: list[TaskRow] = []
        self._copies: list[TaskRow] = []  # of a task that another file holds
        for row in rows:
            if row.problem:
                self._broken.append(row)
            elif row.key in self.tasks:
                self._choose_between(self.tasks[row.key], row)
            else:
                self.tasks[row.key] = row
        for row in self._broken:
            self._set_aside_copy_of(row)

    def _choose_between(self, one: TaskRow, other: TaskRow) -> None:
        original, copy = sorted((one, other), key=lambda row: _rank_as_holder(row, row.key))
        self.tasks[original.key] = original
        self._copies.append(copy)

    def _set_aside_copy_of(self, broken: TaskRow) -> None:
        """A broken file may be the real holder of its name's id; its stray copy must not run in its place."""
        key = task_key(broken.stem)
        if key in self.tasks and _rank_as_holder(broken, key) < _rank_as_holder(self.tasks[key], key):
            self._copies.append(self.tasks.pop(key))

    def find(self, task_id: TaskId) -> TaskRow:
        """By id in any spelling, or by file name."""
        if task_key(task_id) in self.tasks:
            return self.tasks[task_key(task_id)]
        stem = str(task_id).strip().removeprefix("tasks/").removesuffix(".json")
        for row in self.tasks.values():
            if row.stem == stem:
                return row
        broken = self._broken_file(task_key(stem))
        if broken:
            raise InputError(broken.problem)
        raise InputError(
            f'There is no task "{one_line(str(task_id))}". {self._hint(stem)}To list them, run: tdr status'
        )

    def _broken_file(self, key: str) -> TaskRow | None:
        for row in self._broken:
            if task_key(row.stem) == key:
                return row
        return None

    def _hint(self, name: str) -> str:
        import difflib  # an idle tick does without it

        ids = [str(row.id) for row in self.tasks.values()]
        near = difflib.get_close_matches(name, ids[:_MOST_IDS_COMPARED], n=1, cutoff=0.8)
        return f"Did you mean {near[0]}? " if near else ""

    @cached_property
    def open(self) -> list[TaskRow]:
        return [row for row in self.tasks.values() if row.status in OPEN and not row.held]

    @cached_property
    def _landed(self) -> set[str]:
        return {key for key, row in self.tasks.items() if row.status == "completed"}

    @cached_property
    def _in_cycles(self) -> set[str]:
        needs = {key: row.needs for key, row in self.tasks.items() if row.needs and key not in self._landed}
        return scheduling.in_cycles(needs)

    def ready(self) -> list[TaskRow]:
        """In the order in which they should start."""
        return scheduling.ready(self.open, self._landed)

    def unmet(self, row: TaskRow) -> list[TaskId]:
        """The dependencies that have not landed, each as its own file spells it."""
        unmet = []
        for key, as_given in zip(row.needs, row.depends_on, strict=True):
            if key not in self.tasks:
                unmet.append(as_given)
            elif key not in self._landed:
                unmet.append(self.tasks[key].id)
        return unmet

    def why_waiting(self, row: TaskRow) -> str:
        """The end of a sentence about the task; empty if it does not wait."""
        if row.held:
            return f"is held until its file is mended: {' '.join(row.stray_keys).removesuffix('.')}"
        causes = [f"{task_id} ({self._state_of(task_key(task_id))})" for task_id in self.unmet(row)]
        return f"waits for {', '.join(causes)}" if causes else ""

    def _state_of(self, key: str) -> str:
        if key not in self.tasks:
            return "unreadable" if self._broken_file(key) else "unknown"
        if key in self._in_cycles:
            return "in a dependency cycle"
        if self.tasks[key].held:
            return "held"
        return self.tasks[key].status

    def problems(self) -> list[tuple[str, str]]:
        """Each file that needs mending, with a message that names it."""
        found = [(row.name, row.problem) for row in self._broken]
        found += [(row.name, self._about_copy(row)) for row in self._copies]
        for row in self.tasks.values():
            if row.warnings or row.stray_keys:
                found += [(row.name, message) for message in _about_keys(row)]
        known = set(self.tasks)
        for row in self.open:
            if row.key in self._in_cycles or not known.issuperset(row.needs):
                found.append((row.name, f'tasks/{row.name}: it {self.why_waiting(row)}. Mend its "depends_on".'))
        return sorted(found)

    def _about_copy(self, copy: TaskRow) -> str:
        other = f"tasks/{self.tasks[copy.key].name}" if copy.key in self.tasks else "another file"
        advice = 'Delete it, or give it its own "task_id".'
        return f"tasks/{copy.name}: it has the same id as {other} and is ignored. {advice}"


def _about_keys(row: TaskRow) -> list[str]:
    messages = list(row.warnings)
    if row.held:
        messages += [f"{fault} The task is held until then." for fault in row.stray_keys]
    return messages


def _rank_as_holder(row: TaskRow, key: str) -> tuple[bool, bool, int, str]:
    """Of files with one id, the task is the lowest: the one named as TDR would name it."""
    return row.stem != f"task-{key:0>3}", task_key(row.stem) != key, len(row.name), row.name
