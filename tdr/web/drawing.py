"""Where things go in the dependency graph and the spend chart. The templates draw them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from unicodedata import east_asian_width

from tdr.documents import Json
from tdr.task import task_key

_MOST_NODES = 120


@dataclass(frozen=True)
class Graph:
    nodes: dict[str, Json]  # tasks by key, each with its `column` and `row`
    edges: list[tuple[str, str]]  # from a prerequisite to its dependant
    partial: bool


def graph(shown: Sequence[Json], tasks: Mapping[str, Json]) -> Graph:
    """The shown tasks that have a prerequisite or a dependant, with those. Each connected group gets its own rows."""
    keys = {task_key(task["task_id"]): None for task in shown}
    pairs = {(task_key(need), key): None for key, task in tasks.items() for need in task["depends_on"]}
    edges = [(need, key) for need, key in pairs if key in keys or need in keys]
    linked = dict.fromkeys(key for edge in edges for key in edge)
    kept = dict.fromkeys(sorted(linked, key=lambda key: key not in keys)[:_MOST_NODES])
    edges = [(need, key) for need, key in pairs if need in kept and key in kept]
    needs = {key: [need for need, dependant in edges if dependant == key] for key in kept}
    nodes: dict[str, Json] = {}

    def place(key: str, top: int, taken: dict[int, int], path: frozenset[str]) -> None:
        for need in needs[key]:
            if need not in nodes and need not in path:  # one on the path closes a cycle
                place(need, top, taken, path | {need})
        before = [nodes[need] for need in needs[key] if need in nodes]
        column = max((node["column"] + 1 for node in before), default=0)
        row = max(taken[column], min((node["row"] for node in before), default=top))
        missing = {"task_id": key, "title": "No such task", "status": "unknown"}
        nodes[key], taken[column] = tasks.get(key, missing) | {"column": column, "row": row}, row + 1

    for start in kept:
        group, top = [start] * (start not in nodes), max((node["row"] + 1 for node in nodes.values()), default=0)
        for key in group:
            group += dict.fromkeys(other for edge in edges if key in edge for other in edge if other not in group)
        taken: dict[int, int] = defaultdict(int)
        for key in sorted(group, key=lambda key: (len(key), key)):
            if key not in nodes:
                place(key, top, taken, frozenset([key]))
    return Graph(nodes, edges, len(linked) > len(kept))


def fit(text: object, width: int) -> str:
    """Cut to so many Latin letters' width, as SVG cannot."""
    for index, letter in enumerate(str(text)):
        if (width := width - 1 - (east_asian_width(letter) in "WF")) < 0:
            return f"{str(text)[: index - 1].rstrip()}…"
    return str(text)


def ceiling(usd: float) -> float:
    """A round top for an axis, whose half is round too."""
    unit: float = 10 ** math.floor(math.log10(max(usd, 0.01)))
    return next(unit * step for step in (1, 2, 3, 4, 6, 8, 10) if unit * step >= usd)
