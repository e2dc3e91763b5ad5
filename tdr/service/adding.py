"""From a sentence to a task in the queue, with no model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import msgspec

from tdr.documents import Json
from tdr.errors import InputError
from tdr.queue import clock
from tdr.roles.plan import PRIORITIES, Recommendation
from tdr.roles.planner_rules import rate
from tdr.service.open_home import OpenHome
from tdr.task import Flow, Status, TaskFile, TaskId

MAX_CHARACTERS = 200_000


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    """What a person may choose for a new task."""

    flow: Flow | None = None  # None takes the recommendation; one of `advanced` then waits for approval
    after: Sequence[TaskId] = ()
    priority: str | None = None
    schedule: str | None = None


class QueuedTask(msgspec.Struct, frozen=True):
    task_id: TaskId
    title: str
    status: Status
    flow: Flow | None

    @classmethod
    def of(cls, task: TaskFile) -> Self:
        return cls(task.id, task.title, task.status, task.flow)


def rate_by_rules(text: str) -> Recommendation:
    """Raises InputError for a text that cannot be a task."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text is over the limit of {MAX_CHARACTERS:,} characters. Put it in reference_files.")
    return rate(text)


def add(
    opened: OpenHome, text: str, options: TaskOptions, *, rating: Recommendation | None = None, keys: Json | None = None
) -> TaskFile:
    """Queue a task, rated by the rules unless a `rating` is given. `keys` go into its file, over all others."""
    rating = rating or rate_by_rules(text)
    data = {
        "title": rating.title,
        "description": text.strip(),
        **_when_it_runs(opened, options),
        "priority": _priority(options.priority) or PRIORITIES[rating.urgency],
        **_flow_keys(options.flow, rating.flow),
        "kind": rating.kind.value,
        "subtasks": msgspec.to_builtins(list(rating.subtasks)),
        **(keys or {}),
    }
    data = {key: value for key, value in data.items() if value is not None}
    TaskFile.parse(data, "new", "The new task")  # a bad one is refused before a home is made
    opened.create()
    return opened.store.add(data)


def add_for_agent(opened: OpenHome, text: str, options: TaskOptions, planned: Recommendation | None) -> TaskFile:
    """`add` for a caller that is a model. It cannot talk a task out of a recommendation of `advanced`."""
    by_rules = rate_by_rules(text)
    rating = planned or by_rules
    if Flow.ADVANCED in (by_rules.flow, rating.flow):
        rating = msgspec.structs.replace(rating, flow=Flow.ADVANCED)
        options = TaskOptions(after=options.after, priority=options.priority, schedule=options.schedule)
    return add(opened, text, options, rating=rating)


def next_time(opened: OpenHome, schedule: str) -> datetime:
    """When a schedule next falls due, in the home's time zone."""
    zone = clock.zone(opened.settings)
    return datetime.fromtimestamp(clock.next_due(schedule, time.time(), zone), zone)


def _when_it_runs(opened: OpenHome, options: TaskOptions) -> Json:
    needs = []
    if options.after:
        snapshot = opened.store.snapshot()
        needs = [snapshot.find(task_id) for task_id in options.after]
    if options.schedule:
        clock.check_cron(options.schedule, "--schedule")
        status = Status.SCHEDULED
    elif any(row.status != Status.COMPLETED for row in needs):
        status = Status.QUEUED
    else:
        status = Status.PENDING
    return {"status": status, "depends_on": [row.id for row in needs], "schedule": options.schedule}


def _priority(given: str | None) -> str | None:
    """Write p1 as P1. A word is left for the schema of tasks to read."""
    if given and given[1:].isdigit():
        return given.upper()
    return given


def _flow_keys(chosen: Flow | None, recommended: Flow) -> Json:
    if not chosen and recommended == Flow.ADVANCED:
        return {"recommended": Flow.ADVANCED}
    return {"flow": chosen or recommended}
