"""Grouping, ordering, searching and paging the tasks."""

import math
from collections import Counter
from dataclasses import dataclass

from tdr.service.reports import TaskSummary
from tdr.task import Status

GROUPS = {
    "needs": (Status.BLOCKED, Status.FAILED),
    "running": tuple(status for status in Status if status.running),
    "waiting": (Status.PENDING, Status.QUEUED),
    "landed": (Status.COMPLETED,),
    "aside": (Status.SCHEDULED, Status.DEFERRED, Status.CANCELLED),
}
_RANK = {status: rank for rank, status in enumerate(sum(GROUPS.values(), ()))}


@dataclass(frozen=True)
class TaskPage:
    tasks: list[TaskSummary]
    page: int
    last: int  # the number of the last page
    total: int  # the tasks on all pages


def sort_tasks(tasks: list[TaskSummary]) -> list[TaskSummary]:
    return sorted(tasks, key=_order)


def _order(task: TaskSummary) -> tuple[int, float]:
    """What needs a person comes first, oldest first, so that a new arrival moves no button from under the pointer."""
    if task.status in GROUPS["needs"]:
        return 0, task.updated
    if task.status in (Status.COMPLETED, Status.CANCELLED):
        return _RANK[task.status], -task.updated
    return _RANK[task.status], int(task.priority.removeprefix("P"))


def count_by_group(tasks: list[TaskSummary]) -> dict[str, int]:
    statuses = Counter(task.status for task in tasks)
    return {group: sum(statuses[status] for status in members) for group, members in GROUPS.items()}


def search_tasks(tasks: list[TaskSummary], group: str, words: str) -> list[TaskSummary]:
    """Those of a group, or of any if there is no such group, that have each word in their id or title."""
    if group in GROUPS:
        tasks = [task for task in tasks if task.status in GROUPS[group]]
    for word in words.casefold().split():
        tasks = [task for task in tasks if word in f"{task.task_id} {task.title}".casefold()]
    return tasks


def paged(tasks: list[TaskSummary], asked: str, size: int) -> TaskPage:
    """The page that is nearest to the number that was asked for."""
    last = max(1, math.ceil(len(tasks) / size))
    digits = asked[:9]
    page = min(max(int(digits), 1), last) if digits.isdecimal() else 1
    return TaskPage(tasks[(page - 1) * size : page * size], page, last, len(tasks))
