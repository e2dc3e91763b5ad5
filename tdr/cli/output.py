"""Printing. Whatever goes through here is redacted, and no escape or markup in it takes effect."""

import json
import os
import sys

from tdr.redaction import redact, redact_data
from tdr.text import plain

_LINE_BREAKS = {ord(character): ascii(character)[1:-1] for character in "\n\r\u2028\u2029"}


def on_terminal() -> bool:
    """Whether there is a person to ask."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def say(text: str = "", colour: str | None = None, *, bold: bool = False, err: bool = False) -> None:
    text = redact(plain(text))
    stream = sys.stderr if err else sys.stdout  # looked up each time, because a live display stands in for them
    if (colour or bold) and stream and stream.isatty() and not os.environ.get("NO_COLOR"):
        import typer  # a tick from cron does without it

        text = typer.style(text, fg=colour, bold=bold)
    print(f"{text}\n", end="", file=stream, flush=True)  # in one write, so that the lines of two threads do not mix


def warn(text: str) -> None:
    say(text, "yellow", err=True)


def say_json(view: object, indent: int | None = 2) -> None:
    import msgspec  # a command's help does without it

    print(json.dumps(redact_data(msgspec.to_builtins(view)), indent=indent))


def say_page(text: str, syntax: str = "markdown") -> None:
    """A page, laid out on a terminal and as it is in a pipe."""
    if not sys.stdout.isatty():
        return say(text.rstrip("\n"))
    from rich import console, markdown  # slow to import, and a pipe needs none of it
    from rich.syntax import Syntax

    text = redact(plain(text))
    if syntax == "markdown":
        console.Console().print(markdown.Markdown(text, hyperlinks=False, code_theme="ansi_dark"))
    else:
        console.Console().print(Syntax(text.rstrip("\n"), syntax, theme="ansi_dark", word_wrap=True))


def escape_breaks(name: object) -> str:
    """An id or a path on one line, with any line break in it written as an escape."""
    return str(name).translate(_LINE_BREAKS)


def behind_margin(text: str, margin: str = "  | ") -> str:
    """Someone else's words behind a margin, so that no line of them can pass for TDR's own."""
    return "\n".join(f"{margin}{line}".rstrip() for line in plain(redact(text)).splitlines())


def choices(commands: list[str]) -> str:
    return "  |  ".join(commands)
