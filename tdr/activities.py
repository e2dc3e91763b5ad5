"""What this process is busy with, so that a front door can show progress. Nothing here prints."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_PERCENTAGE = re.compile(rb"\[ {0,2}(\d{1,3})%\]")  # as test runners and build tools print it
_SEARCHED_BYTES = 4096  # at the end of each piece of output


@dataclass(eq=False)
class Activity:
    """Of a command's output only a number is kept, since its text may hold a secret."""

    what: str
    task_id: str
    since: float = field(default_factory=time.monotonic)
    commands: int = 0  # that it has running
    percent: int | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since

    def __str__(self) -> str:
        text = f"{self.what}, {self.seconds:.0f} s"
        if self.percent is not None:
            text += f", {self.percent}%"
        return f"{self.task_id}: {text}" if self.task_id else text


_under_way: list[Activity] = []
_innermost: ContextVar[Activity | None] = ContextVar("activity", default=None)
_task_id: ContextVar[str] = ContextVar("task_id", default="")


def under_way() -> list[Activity]:
    """The oldest first. Any thread may ask."""
    return list(_under_way)


@contextmanager
def doing(what: str) -> Iterator[None]:
    """Name the work of this block, as in "installing packages"."""
    activity = Activity(what, _task_id.get())
    token = _innermost.set(activity)
    _under_way.append(activity)
    try:
        yield
    finally:
        _under_way.remove(activity)
        _innermost.reset(token)


@contextmanager
def for_task(task_id: str) -> Iterator[None]:
    token = _task_id.set(task_id)
    try:
        yield
    finally:
        _task_id.reset(token)


class RunningCommand:
    """Counts as the innermost activity's while it is entered."""

    def __init__(self) -> None:
        self._activity = _innermost.get() or Activity("", "")

    def __enter__(self) -> None:
        self._activity.commands += 1

    def __exit__(self, *failure: object) -> None:
        self._activity.commands -= 1
        self._activity.percent = None

    def printed(self, output: bytes) -> None:
        percentages = _PERCENTAGE.findall(output[-_SEARCHED_BYTES:])
        if percentages:
            self._activity.percent = int(percentages[-1])
