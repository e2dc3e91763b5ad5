"""Events as lines for people, with a live line for each running task beneath them on a terminal."""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tdr.cli.output import say
from tdr.text import excerpt, one_line

if TYPE_CHECKING:
    from tdr.service.event_view import EventView
    from tdr.service.open_home import OpenHome

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 4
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
class _Activity:
    """What a task or a layer is doing."""

    status: str
    since: float = field(default_factory=time.monotonic)
    model_calls: int = 0

    def __str__(self) -> str:
        text = f"{self.status}, {time.monotonic() - self.since:.0f} s"
        return f"{text}, {self.model_calls} model calls" if self.model_calls else text


@contextmanager
def live(opened: "OpenHome", *, err: bool = False, silent: tuple[str, ...] = ()) -> Iterator[None]:
    """Show this process's events, except the `silent` ones, while the block runs."""
    active: dict[str, _Activity] = {}

    def listen(event: "EventView") -> None:
        if event.running_status:
            active[event.task_id] = _Activity(event.running_status)
        elif event.changes_status:
            active.pop(event.task_id, None)
        elif event.is_model_call and event.task_id in active:
            active[event.task_id].model_calls += 1
        if event.name not in silent:
            tell(event, err=err)

    with opened.listening(listen), _spinners(active, shown=not err):
        yield


@contextmanager
def layers(*, shown: bool) -> Iterator[Callable[[str], AbstractContextManager[None]]]:
    """Show which of the verifier's layers are running. It gives the `watch` to pass to the verifier."""
    active: dict[str, _Activity] = {}

    @contextmanager
    def watch(layer: str) -> Iterator[None]:
        active[layer] = _Activity("running")
        try:
            yield
        finally:
            del active[layer]

    with _spinners(active, shown=shown):
        yield watch


def _spinners(active: dict[str, _Activity], *, shown: bool) -> AbstractContextManager[object]:
    if not (shown and sys.stdout.isatty()):
        return nullcontext()
    from rich import live, text  # slow to import, and a tick from cron needs none of it

    def draw() -> text.Text:
        frame = _SPINNER[int(time.monotonic() * _FRAMES_A_SECOND) % len(_SPINNER)]
        rows = [f"{frame} {one_line(name)}: {activity}" for name, activity in list(active.items())]
        return text.Text("\n".join(rows), style="cyan", end="")

    return live.Live(get_renderable=draw, refresh_per_second=_FRAMES_A_SECOND, transient=True)
