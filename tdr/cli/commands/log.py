"""`tdr log`."""

import json
from collections.abc import Iterable
from typing import Annotated

import typer

from tdr.cli.options import AsJson, OptionalId, open_home
from tdr.cli.output import say, say_json
from tdr.documents import Json
from tdr.redaction import redact_data
from tdr.text import one_line


def log(
    context: typer.Context,
    task_id: OptionalId = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new events.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the events of the queue, or of one task, oldest first and with the archived ones.

    --json prints one list, or with --follow one object a line.
    """
    from tdr.service import journal

    opened = open_home(context, lenient=True)
    events = journal.follow_log(opened.home, forever=follow)
    if task_id is not None:
        events = journal.of_task(events, opened.find(task_id).id)
    if as_json and not follow:
        return _say_json_list(events)
    for event in events:
        if as_json:
            say_json(event, indent=None)
        else:
            say(_event_line(event))


def _say_json_list(items: Iterable[Json]) -> None:
    """Print an item at a time, since the log may be larger than memory."""
    print("[", end="")
    separator = "\n "
    for item in items:
        print(separator, json.dumps(redact_data(item)), end="")
        separator = ",\n "
    print("\n]")


def _event_line(event: Json) -> str:
    words = [str(event.pop(name, "")) for name in ("timestamp", "task_id", "event")]
    for name, value in event.items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if text and value is not None:
            words.append(f"{name}={one_line(text, 200)}")
    return one_line(" ".join(words), 900)
