"""The record of a turn that people can read."""

from tdr.redaction import redact
from tdr.roles.prompts import fenced
from tdr.roles.turn import Turn
from tdr.text import one_line


def log(turn: Turn, heading: str, text: str) -> None:
    if text:
        turn.transcript.append(f"## {one_line(heading)}\n\n{fenced(redact(text))}\n")
