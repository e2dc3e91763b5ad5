"""Where things go in the dependency graph and the spend chart. The templates draw them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from unicodedata import east_asian_width

from tdr.service.reports import TaskSummary
from tdr.task import TaskId, task_key

Edge = tuple[str, str]  # the keys of a prerequisite and of its dependant

_MOST_NODES = 120


@dataclass(frozen=True, kw_only=True)
class GraphNode:
    column: int
    row: int
    task_id: TaskId
    title: str = "No such task"
    status: str = "unknown"
    depends_on: Sequence[TaskId] = ()


@dataclass(frozen=True)
class DependencyGraph:
    nodes: dict[str, GraphNode]  # by key
    edges: list[Edge]
    partial: bool


def graph(shown: Sequence[TaskSummary], every_task: Sequence[TaskSummary]) -> DependencyGraph:
    """The shown tasks that have a prerequisite or a dependant, with those. Each connected group gets its own rows."""
    tasks = {task_key(task.task_id): task for task in every_task}
    all_edges = _edges(tasks)
    linked = _linked({task_key(task.task_id) for task in shown}, all_edges)
    kept = linked[:_MOST_NODES]
    drawn = set(kept)
    edges = [edge for edge in all_edges if drawn.issuperset(edge)]
    layout = _Layout(tasks, edges)
    for key in kept:
        if key not in layout.nodes:
            layout.place_group(_connected(key, edges))
    return DependencyGraph(layout.nodes, edges, partial=len(linked) > len(kept))


def _edges(tasks: Mapping[str, TaskSummary]) -> list[Edge]:
    edges = []
    for key, task in tasks.items():
        edges += [(task_key(need), key) for need in task.depends_on]
    return list(dict.fromkeys(edges))


def _linked(shown: set[str], edges: list[Edge]) -> list[str]:
    """Both ends of each edge that touches a shown task. The shown ones come first."""
    ends: list[str] = []
    for edge in edges:
        if not shown.isdisjoint(edge):
            ends += edge
    return sorted(dict.fromkeys(ends), key=lambda key: key not in shown)


def _connected(start: str, edges: list[Edge]) -> set[str]:
    group = {start}
    while True:
        size = len(group)
        for edge in edges:
            if not group.isdisjoint(edge):
                group.update(edge)
        if len(group) == size:
            return group


class _Layout:
    """Puts each task to the right of its prerequisites, in the first free row that is not above them."""

    def __init__(self, tasks: Mapping[str, TaskSummary], edges: list[Edge]) -> None:
        self.nodes: dict[str, GraphNode] = {}
        self._tasks = tasks
        self._needs: dict[str, list[str]] = defaultdict(list)
        for need, key in edges:
            self._needs[key].append(need)
        self._top = 0  # the first row of the group that is being placed
        self._free_row: dict[int, int] = defaultdict(int)  # by column

    def place_group(self, group: set[str]) -> None:
        self._top = max(self._free_row.values(), default=0)
        for key in sorted(group, key=lambda key: (len(key), key)):
            self._place(key, frozenset())

    def _place(self, key: str, path: frozenset[str]) -> None:
        if key in self.nodes or key in path:  # one on the path closes a cycle
            return
        for need in self._needs[key]:
            self._place(need, path | {key})
        before = [self.nodes[need] for need in self._needs[key] if need in self.nodes]
        column = max((node.column + 1 for node in before), default=0)
        highest = min((node.row for node in before), default=self._top)
        row = max(self._free_row[column], highest)
        self._free_row[column] = row + 1
        self.nodes[key] = self._node(key, column, row)

    def _node(self, key: str, column: int, row: int) -> GraphNode:
        task = self._tasks.get(key)
        if not task:
            return GraphNode(column=column, row=row, task_id=key)
        return GraphNode(
            column=column,
            row=row,
            task_id=task.task_id,
            title=task.title,
            status=task.status,
            depends_on=task.depends_on,
        )


def fit(text: str, width: int) -> str:
    """Cut to the width of so many Latin letters, as SVG cannot."""
    for index, letter in enumerate(text):
        width -= 2 if east_asian_width(letter) in "WF" else 1
        if width < 0:
            return f"{text[: index - 1].rstrip()}…"
    return text


def ceiling(usd: float) -> float:
    """A round top for an axis, whose half is round too."""
    unit: float = 10 ** math.floor(math.log10(max(usd, 0.01)))
    return min(unit * step for step in (1, 2, 3, 4, 6, 8, 10) if unit * step >= usd)
