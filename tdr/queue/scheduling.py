"""The rules of scheduling, as pure functions: what is ready, in what order, and what waits for ever."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Set
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from tdr.queue.index import TaskRow

_Edge = tuple[str, str]


def ready(open_tasks: Iterable[TaskRow], landed: set[str]) -> list[TaskRow]:
    """Those whose dependencies have all landed, by priority, then age, then id."""
    return sorted((row for row in open_tasks if landed.issuperset(row.needs)), key=_urgency)


def _urgency(row: TaskRow) -> tuple[int, float, int, str]:
    return row.priority, row.created, len(row.key), row.key  # so that 9 comes before 10


def in_turns(rows: Iterable[TaskRow]) -> list[TaskRow]:
    """The one that was tried longest ago comes first."""
    return sorted(rows, key=lambda row: row.updated)


def mislabelled(open_tasks: Iterable[TaskRow], ready_keys: Set[str]) -> list[TaskRow]:
    """Those whose file says `queued` although they are ready, or `pending` although they wait."""
    wrong = []
    for row in open_tasks:
        wrong_status = "queued" if row.key in ready_keys else "pending"
        if row.status == wrong_status:
            wrong.append(row)
    return wrong


def in_cycles(needs: Mapping[str, Collection[str]]) -> set[str]:
    """The tasks that are on a cycle of dependencies, or between two. `needs` has each unfinished task's, by key."""
    edges = []
    for key, needed in needs.items():
        for need in needed:
            if need in needs:
                edges.append((key, need))
    backwards = [(end, start) for start, end in _leading_to_a_cycle(edges)]
    return {start for start, _ in _leading_to_a_cycle(backwards)}


def _leading_to_a_cycle(edges: list[_Edge]) -> list[_Edge]:
    """What is left when each task that leads to no other is taken away, again and again."""
    graph = defaultdict(set)
    for start, end in edges:
        graph[start].add(end)
    sorter = TopologicalSorter(graph)
    with suppress(CycleError):
        sorter.prepare()
    removed: set[str] = set()
    while free := sorter.get_ready():
        sorter.done(*free)
        removed.update(free)
    return [edge for edge in edges if removed.isdisjoint(edge)]


def seconds_until_next(moments: Iterable[float], now: float) -> float | None:
    """Until just after the first of these Unix times that is still to come. None if none is."""
    coming = [moment for moment in moments if now < moment < float("inf")]
    if not coming:
        return None
    return min(coming) - now + 0.01
