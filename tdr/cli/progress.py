"""Events as lines for people, with a live line beneath them on a terminal."""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from tdr.cli.common import say
from tdr.text import excerpt, one_line

if TYPE_CHECKING:
    from tdr.service.project import OpenHome
    from tdr.verify.gauntlet import Watch

Doing = dict[str, tuple[str, float, int]]  # by task or layer: its status, since when, and its model calls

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


def tell(event: dict[str, Any], *, err: bool = False) -> None:
    if template := _LINES.get(event["event"]):
        fields = {key: ", ".join(map(str, value)) if isinstance(value, list) else value for key, value in event.items()}
        template = re.sub(r"\[(.*\{(\w+)\}.*)\]", lambda part: part[1] if fields.get(part[2]) else "", template)
        text = template.format_map(defaultdict(str, fields)).replace(": - ", ":\n- ", 1)
        text = f"{event['task_id']}: " + "\n    ".join(excerpt(text, limit=600)) if "task_id" in event else text
        say(text, _COLOURS.get(event["event"]), err=err)


@contextmanager
def live(project: "OpenHome", *, err: bool = False, silent: tuple[str, ...] = ()) -> Iterator[None]:
    """Show this process's events, but the `silent` ones, while the block runs."""
    doing: Doing = {}

    def listen(event: dict[str, Any]) -> None:
        task = str(event.get("task_id"))
        if event["event"] == "status_changed":
            doing.pop(task, None)
            if event["to"].endswith("ing") and event["to"] != "pending":
                doing[task] = (event["to"], time.monotonic(), 0)
        elif event["event"] == "model_called" and task in doing:
            doing[task] = (*doing[task][:2], doing[task][2] + 1)
        if event["event"] not in silent:
            tell(event, err=err)

    project.store.listeners.append(listen)
    try:
        with _spinners(doing, shown=not err):
            yield
    finally:
        project.store.listeners.remove(listen)


@contextmanager
def layers(*, shown: bool) -> Iterator["Watch"]:
    """Show which of the verifier's layers are running, while the block runs."""
    doing: Doing = {}

    @contextmanager
    def watch(layer: str) -> Iterator[None]:
        doing[layer] = ("running", time.monotonic(), 0)
        try:
            yield
        finally:
            del doing[layer]

    with _spinners(doing, shown=shown):
        yield watch


def _spinners(doing: Doing, *, shown: bool) -> AbstractContextManager[object]:
    if not (shown and sys.stdout.isatty()):
        return nullcontext()
    from rich.live import Live
    from rich.text import Text

    def draw() -> Text:
        now = time.monotonic()
        frame = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(now * 4) % 10]
        rows = (
            f"{frame} {one_line(task)}: {status}, {now - since:.0f} s" + f", {calls} model calls" * bool(calls)
            for task, (status, since, calls) in list(doing.items())
        )
        return Text("\n".join(rows), style="cyan", end="")

    return Live(get_renderable=draw, refresh_per_second=4, transient=True)
