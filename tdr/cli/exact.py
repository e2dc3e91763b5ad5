"""Printing what a person approves: character for character, with no Markdown, and with nothing invisible."""

from typing import TYPE_CHECKING

from tdr import invisible
from tdr.cli.output import say, say_page
from tdr.file_modes import with_modes_named
from tdr.redaction import redact

if TYPE_CHECKING:
    from tdr.service.questions import OpenRequest

_DIFF_LINES = 1000  # of each file


def say_exactly(text: str, colour: str | None = None, margin: str = "") -> None:
    lines = invisible.revealed(redact(text)).rstrip("\n").split("\n")
    say("\n".join(margin + line for line in lines), colour)


def say_request(request: "OpenRequest") -> None:
    """Its text, then how that differs from earlier versions."""
    if request.is_spec:
        say_exactly(request.text)
    else:
        say_exactly(with_modes_named(request.text), "yellow", margin="  | ")
    if request.changes:
        say("\nWhat has changed. A line that starts with - was dropped:", bold=True)
        say_page(request.changes, "diff")


def say_diff(diff: str) -> None:
    say_page(_shortened(with_modes_named(invisible.revealed(redact(diff)))), "diff")


def _shortened(diff: str) -> str:
    """So that one long file of data does not bury the others."""
    files: list[list[str]] = [[]]
    for line in diff.removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            files.append([])
        files[-1].append(line)
    shown = []
    for lines in files:
        shown += lines[:_DIFF_LINES]
        if len(lines) > _DIFF_LINES:
            shown.append(f"... and {len(lines) - _DIFF_LINES} more lines of this file, which tdr show --json has")
    return "\n".join(shown) + "\n"
