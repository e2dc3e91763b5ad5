"""`tdr scan`."""

from pathlib import Path
from typing import Annotated

import typer

from tdr.cli.common import AsJson, say, say_json
from tdr.text import one_line

_MAX_MIB = 16


def scan(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="A script; else standard input.")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Judge each line by itself.")] = False,
    as_json: AsJson = False,
) -> None:
    """Judge a shell script without running it: allow (0), deny (1), ask or unknown (3)."""
    import json

    from tdr.documents import read_input
    from tdr.sandbox import scan as scanner

    content = read_input(str(file or "-"), _MAX_MIB)
    text = content.decode(json.detect_encoding(content), errors="replace")
    verdicts = set()
    for script in [line.removesuffix("\r") for line in text.split("\n") if line.strip()] if lines else [text]:
        judgement = scanner.scan(script)
        verdicts.add(judgement.verdict)
        if as_json:
            say_json(judgement.as_json(), indent=None)
        else:
            say(f"{judgement.verdict:<8}{one_line(script, 200) * lines}".rstrip())
            for flag in judgement.flags:
                say(f"        {one_line(flag.command)}: {flag.message}")
    raise typer.Exit(1 if "deny" in verdicts else 3 if verdicts - {"allow"} else 0)
