"""`tdr trust`. What it shows is not redacted: a file could declare its own address a secret, to have it hidden."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from tdr.cli.options import AsJson
from tdr.cli.output import on_terminal, say
from tdr.errors import InputError
from tdr.home import Home

if TYPE_CHECKING:
    from tdr.service.trusting import TrustReview


def trust(
    context: typer.Context,
    show: Annotated[bool, typer.Option("--show", help="Only show. Exits 3 if something is not trusted.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", "--untrust", help="Take trust back.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a home that git tracks, or the repository's tdr.json, would do, and allow it.

    On a terminal it asks first; elsewhere, and with --json, it allows at once. If a pull changes what you allowed, TDR
    asks again.
    """
    from tdr.service import trusting

    if show and revoke:
        raise InputError("Give --show or --revoke, not both.")
    home = Home.find(context.obj)
    start = None if context.obj or os.environ.get("TDR_HOME") else Path.cwd()
    if revoke:
        trusting.revoke(home, start)
        return _conclude(trusting.review(home, start), allowed=False, as_json=as_json)
    seen = trusting.review(home, start)
    if not as_json:
        _show(seen)
    allowed = not show and _agrees(seen, ask=not (yes or as_json))
    if allowed:
        trusting.allow(seen)
    _conclude(seen, allowed=allowed, as_json=as_json)
    if not (allowed or seen.trusted):
        raise typer.Exit(3)


def _agrees(seen: "TrustReview", *, ask: bool) -> bool:
    """With no terminal to ask on, running the command is the agreement."""
    if ask and not seen.trusted and on_terminal():
        return typer.confirm("Allow this?")
    return True


def _show(seen: "TrustReview") -> None:
    for item in seen.items:
        print(f"{_printable(item.name)} ({'trusted' if item.trusted else 'not trusted'})")
        for line in item.does:
            print(f"  {_printable(line)}")
        print()


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _conclude(seen: "TrustReview", *, allowed: bool, as_json: bool) -> None:
    trusted = allowed or seen.trusted
    if as_json:
        report = {"home": str(seen.home.root), "trusted": trusted, "files": msgspec.to_builtins(seen.items)}
        print(json.dumps(report, indent=2))
    elif not seen.items:
        say("Nothing here needs trust: git tracks nothing in the home, and no tdr.json asks for more than test keys.")
    elif trusted:
        say("Trusted. If a pull changes it, TDR asks again. To take it back: tdr trust --revoke", "green")
    else:
        say("Not trusted. To allow it, run: tdr trust", "yellow")
