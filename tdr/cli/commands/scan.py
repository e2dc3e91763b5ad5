"""`tdr scan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tdr.cli.options import AsJson
from tdr.cli.output import say, say_json
from tdr.text import one_line

if TYPE_CHECKING:
    from tdr.service.scanning import ScannedScript


def scan(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A script, in UTF-8. Default: standard input.")
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Judge each line by itself.")] = False,
    as_json: AsJson = False,
) -> None:
    """Judge a shell script without running it, as TDR judges the commands of a model.

    Exits 0 for allow, 1 for deny, and 3 for ask or unknown.
    """
    from tdr.service.scanning import scan_file

    verdicts = set()
    for scanned in scan_file(str(file or "-"), by_line=lines):
        verdicts.add(scanned.judgement.verdict)
        if as_json:
            say_json(scanned.judgement, indent=None)
        else:
            _show(scanned, with_script=lines)
    if "deny" in verdicts:
        raise typer.Exit(1)
    if verdicts - {"allow"}:
        raise typer.Exit(3)


def _show(scanned: "ScannedScript", *, with_script: bool) -> None:
    script = one_line(scanned.script, 200) if with_script else ""
    say(f"{scanned.judgement.verdict:<8}{script}".rstrip())
    for flag in scanned.judgement.flags:
        say(f"        {one_line(flag.command)}: {flag.message}")
