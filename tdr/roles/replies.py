"""Reading what a model wrote: a verdict in JSON, or the honest way out."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tdr.documents import Json
from tdr.models.caller import UnreadableReply
from tdr.text import one_line

_DECODER = json.JSONDecoder(strict=False)
_LONGEST_TOKEN = 16  # an error this near the end of a piece may come from the cut
_REREADS = 20


class Blocked(Exception):
    """The model said that it cannot do the work honestly, and why."""


def refuse_if_blocked(text: str) -> None:
    if found := re.match(r"[\s*_#>`]*BLOCKED[*_`]*\s*[:：][*_`]*(.*)", text, re.DOTALL):
        raise Blocked(found[1].strip() or "no reason was given")


def json_objects(text: str) -> Iterator[Json]:
    """Each outermost JSON object in the text, whatever stands around it.

    It gives up on thousands of objects that are nested and never closed, since each is read to the end of them all.
    """
    end, patience = 0, _REREADS * len(text) + 1_000_000
    for start in re.finditer(r'\{\s*"', text):
        if start.start() < end:
            continue
        found, length = _object_at(text, start.start())
        if found is not None:
            end = start.start() + length
            yield found
        patience -= length
        if patience < 0:
            return


def _object_at(text: str, start: int) -> tuple[Json | None, int]:
    """The object, if there is one, and how much was read. In pieces, as an error costs the whole text given."""
    size = 256
    while True:
        piece = text[start : start + size]
        try:
            return _DECODER.raw_decode(piece)
        except json.JSONDecodeError as error:
            ran_out = error.pos > len(piece) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
            if not ran_out or start + size >= len(text):
                return None, len(piece) if ran_out else error.pos
        except (ValueError, RecursionError):
            return None, len(piece)
        size *= 2


def read_verdict(text: str, choices: Sequence[str]) -> Json:
    """The reply's object with a verdict. The first choice approves, and stands only if nothing else says otherwise."""
    found = [
        item | {"verdict": verdict}
        for item in json_objects(text)
        if (verdict := str(item.get("verdict")).strip().lower()) in choices
    ]
    if refusals := [item for item in found if item["verdict"] != choices[0]]:
        return refusals[-1]
    if not found or {word.lower() for word in re.findall(r'"verdict"\s*:\s*"?\s*(\w*)', text)} != {choices[0]}:
        raise UnreadableReply(f'no single JSON "verdict" of {" or ".join(choices)} in: {one_line(text, 300)}')
    return found[-1]


def as_text(value: Any) -> str:
    """Models put objects and lists where text was asked for."""
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    if isinstance(value, dict) and all(isinstance(item, str) for item in value.values()):
        return ": ".join(value.values())
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_list(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item]
