"""Events as lines for people, and what is under way: live on a terminal, and as a line now and then elsewhere."""

import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tdr.activities import Activity, under_way
from tdr.cli.output import say
from tdr.text import excerpt, one_line

if TYPE_CHECKING:
    from tdr.service.event_view import EventView
    from tdr.service.open_home import OpenHome

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 4
_FIRST_LINE_SECONDS = 3  # without a terminal, shorter work is not mentioned
_SHORTEST_GAP, _LONGEST_GAP = 10, 60  # seconds between two lines about the same work
_OPTIONAL_PART = re.compile(r"\[(.*\{(\w+)\}.*)\]")

# A part in brackets is left out if its field is empty.
_LINES = {
    "review_started": "the Reviewer is writing the SPEC",
    "tests_started": "the Reviewer is writing tests",
    "tests_frozen": "tests frozen: {paths}",
    "execution_started": "the Executor is on attempt {attempt}",
    "verification_completed": "the verifier says {verdict}[ ({layers})]",
    "attempt_rejected": "sent back by the {by}: {reason}",
    "audit_completed": "the Auditor says {verdict}[: {feedback}]",
    "probe_completed": "the hostile pass found {findings} faults with {tests} tests",
    "task_edited": "its file was edited meanwhile, so it goes on by the new text",
    "task_rebased": "rebased on newer work[, with conflicts in {conflicts}]",
    "task_activated": "its dependencies have landed",
    "model_fallback": "{from} failed, so {to} takes over: {reason}",
    "model_waiting": "{model} is asked again in {seconds} s: {reason}",
    "login_renewed": "{reason}",
    "login_refused": "{reason}",
    "login_unsaved": "{reason}",
    "security_scan_failed": "a command was not run ({verdict}): {command}",
    "network_refused": "{reason}",
    "job_started": "on the worker {worker}",
    "cluster_waiting": "{reason}",
    "models_chosen": "{reason}",
    "settings_reloaded": "The settings were read again.",
    "watch_failed": "{reason}",
    "settings_rejected": "{reason}",
    "settings_left_out": "{reason}",
    "queue_paused": "The queue is paused: {reason}",
    "queue_drained": "Nothing more is ready.",
    "daemon_started": "Watching {home}, with {workers} workers. Ctrl-C stops.",
    "task_landed": "landed on tdr/accepted as {commit:.12}: {title}",
    "task_failed": "failed: {reason}",
    "task_blocked": "blocked: {reason}",
}
_COLOURS = {"task_landed": "green", "task_failed": "red", "task_blocked": "yellow", "queue_paused": "yellow"}


def tell(event: "EventView", *, err: bool = False) -> None:
    """Print the event's line, if it has one."""
    template = _LINES.get(event.name)
    if not template:
        return
    text = _fill(template, event.texts).replace(": - ", ":\n- ", 1)  # a list of reasons starts on its own line
    if event.task_id:
        text = f"{event.task_id}: " + "\n    ".join(excerpt(text, limit=600))
    say(text, _COLOURS.get(event.name), err=err)


def _fill(template: str, texts: Mapping[str, str]) -> str:
    fields = defaultdict(str, texts)
    template = _OPTIONAL_PART.sub(lambda part: part[1] if fields[part[2]] else "", template)
    return template.format_map(fields)


@dataclass
class _RunningTask:
    status: str
    since: float = field(default_factory=time.monotonic)
    model_calls: int = 0

    def __str__(self) -> str:
        text = f"{self.status}, {time.monotonic() - self.since:.0f} s"
        return f"{text}, {self.model_calls} model calls" if self.model_calls else text


@contextmanager
def live(opened: "OpenHome", *, err: bool = False, silent: tuple[str, ...] = ()) -> Iterator[None]:
    """Show this process's events, except the `silent` ones, while the block runs."""
    active: dict[str, _RunningTask] = {}

    def listen(event: "EventView") -> None:
        if event.running_status:
            active[event.task_id] = _RunningTask(event.running_status)
        elif event.changes_status:
            active.pop(event.task_id, None)
        elif event.is_model_call and event.task_id in active:
            active[event.task_id].model_calls += 1
        if event.name not in silent:
            tell(event, err=err)

    with opened.listening(listen), activities(active, err=err):
        yield


def activities(tasks: Mapping[str, _RunningTask] = {}, *, err: bool) -> AbstractContextManager[object]:
    """Show what is under way while the block runs. `err` says that standard output is taken."""
    if err or not sys.stdout.isatty():
        return _lines_now_and_then()
    from rich import live, text  # slow to import, and a tick from cron needs none of it

    def draw() -> text.Text:
        frame = _SPINNER[int(time.monotonic() * _FRAMES_A_SECOND) % len(_SPINNER)]
        rows = [f"{name}: {task}" for name, task in list(tasks.items())]
        rows += [str(activity) for activity in under_way() if activity.commands or not activity.task_id]
        return text.Text("\n".join(f"{frame} {one_line(row)}" for row in rows), style="cyan", end="")

    return live.Live(get_renderable=draw, refresh_per_second=_FRAMES_A_SECOND, transient=True)


@contextmanager
def _lines_now_and_then() -> Iterator[None]:
    """On standard error, for a pipe or a log."""
    stop = threading.Event()

    def report() -> None:
        pacer = Pacer()
        with suppress(OSError):  # nobody reads the pipe any more
            while not stop.wait(1):
                for activity in pacer.due(under_way()):
                    say(one_line(f"... {activity}"), err=True)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        stop.set()
        reporter.join()


class Pacer:
    """Says when to mention work that has a command running: soon, and then ever more seldom."""

    def __init__(self) -> None:
        self._due_at: dict[Activity, float] = {}  # by its age in seconds

    def due(self, current: Sequence[Activity]) -> list[Activity]:
        self._due_at = {activity: self._due_at.get(activity, _FIRST_LINE_SECONDS) for activity in current}
        due = [activity for activity, age in self._due_at.items() if activity.commands and activity.seconds >= age]
        for activity in due:
            gap = min(max(activity.seconds, _SHORTEST_GAP), _LONGEST_GAP)
            self._due_at[activity] = activity.seconds + gap
        return due
