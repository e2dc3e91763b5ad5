"""What the commands share: their usual options, opening the home, printing, and stopping on a signal."""

import os
import sys
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from tdr.redaction import redact, redact_data
from tdr.text import plain

if TYPE_CHECKING:
    from tdr.service.project import OpenHome

T = TypeVar("T")


def complete_id(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    from tdr.errors import TdrError
    from tdr.home import Home
    from tdr.queue.store import Store

    try:
        rows = Store(Home.find(context.find_root().params.get("home"))).snapshot().tasks.values()
    except TdrError:
        return []
    # A shell may expand what it is offered, so only harmless ids are.
    safe = [row for row in rows if all(letter.isalnum() or letter in "-_.@" for letter in str(row.id))]
    return [(str(row.id), row.status) for row in safe if str(row.id).startswith(incomplete)]


Id = Annotated[str, typer.Argument(metavar="ID", help="A task's id.", autocompletion=complete_id)]
OptionalId = Annotated[str | None, typer.Argument(metavar="ID", help="A task's id.", autocompletion=complete_id)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="How many tasks run at once.")]


def project_of(context: typer.Context, *, lenient: bool = False) -> "OpenHome":
    from tdr.home import Home
    from tdr.service.project import OpenHome

    return OpenHome(Home.find(context.obj), lenient=lenient)


def on_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def until(moment: float | None) -> str:
    """The words for a pause that ends at a Unix time, if it does."""
    return time.strftime(" until %a %d %b %H:%M", time.localtime(moment)) if moment else ""


def say(text: str = "", colour: str | None = None, *, bold: bool = False, err: bool = False) -> None:
    """Print text as text: no escape or markup in it takes effect."""
    styled = not os.environ.get("NO_COLOR") and (colour or bold)
    stream = sys.stderr if err else sys.stdout  # named, because a live display stands in for them
    text = redact(plain(text))
    typer.echo(typer.style(text, fg=colour, bold=bold) if styled else text, file=stream)


def say_page(text: str, syntax: str = "markdown") -> None:
    """A page, laid out on a terminal and as it is in a pipe."""
    if not sys.stdout.isatty():
        return say(text.rstrip("\n"))
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.syntax import Syntax

    if syntax == "markdown":
        return Console().print(Markdown(redact(plain(text)), hyperlinks=False, code_theme="ansi_dark"))
    return Console().print(Syntax(redact(plain(text)).rstrip("\n"), syntax, theme="ansi_dark", word_wrap=True))


def say_json(data: Any, indent: int | None = 2) -> None:
    import json

    print(json.dumps(redact_data(data), indent=indent))


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run it. The first SIGINT or SIGTERM cancels it, so that it saves its work; the second ends the process."""
    import asyncio

    async def main() -> T:
        running = asyncio.ensure_future(work)
        on_signal(running.cancel)
        return await running

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise typer.Exit(130) from None


def on_signal(stop: Callable[[], object]) -> None:
    import asyncio
    import signal

    loop, signals = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)

    def first() -> None:
        for number in signals:
            signal.signal(number, lambda number, _: os._exit(128 + number))
        say("Stopping; the work so far is being saved. Signal again to stop now.", err=True)
        stop()

    for number in signals:
        loop.add_signal_handler(number, first)
