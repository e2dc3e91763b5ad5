"""Printing what a person approves: character for character, with no Markdown, and with nothing invisible."""

import re

from tdr import invisible
from tdr.cli.common import say, say_page
from tdr.documents import Json
from tdr.file_modes import with_modes_named
from tdr.redaction import redact

_DIFF_LINES = 1000  # of each file


def say_exactly(text: str, colour: str | None = None, margin: str = "") -> None:
    lines = invisible.revealed(redact(text)).rstrip("\n").split("\n")
    say("\n".join(margin + line for line in lines), colour)


def say_request(request: Json) -> None:
    """Its text, then how that differs from earlier versions. `request` is as `review.asked` gives it."""
    if request["kind"] == "spec":
        say_exactly(request["text"])
    else:
        say_exactly(with_modes_named(request["text"]), "yellow", margin="  | ")
    say_changes(request)


def say_changes(request: Json) -> None:
    if request["changes"]:
        say("\nWhat has changed. A line that starts with - was dropped:", bold=True)
        say_page(request["changes"], "diff")


def say_diff(diff: str) -> None:
    say_page(_shortened(with_modes_named(invisible.revealed(redact(diff)))), "diff")


def _shortened(diff: str) -> str:
    """So that one long file of data does not bury the others."""
    parts = []
    for part in re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE):
        *shown, rest = part.split("\n", _DIFF_LINES)
        parts += [f"{line}\n" for line in shown]
        if rest:
            left = rest.count("\n")
            parts.append(f"... and {left} more lines of this file, which tdr show --json has\n")
    return "".join(parts)
