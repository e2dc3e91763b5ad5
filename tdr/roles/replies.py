"""Reading what a model wrote: a verdict in JSON, or the honest way out."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tdr.documents import Json
from tdr.models.faults import UnreadableReply
from tdr.text import one_line

_DECODER = json.JSONDecoder(strict=False)
_BLOCKED = re.compile(r"[\s*_#>`]*BLOCKED[*_`]*\s*[:：][*_`]*(?P<why>.*)", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
_ANY_VERDICT = re.compile(r'"verdict"\s*:\s*"?\s*(\w*)')  # also in JSON that is broken
_LONGEST_TOKEN = 16  # an error this near the end of a piece may come from the cut
_REREADS = 20  # how often over the text may be read in the search for objects


class Blocked(Exception):
    """The model said that it cannot do the work honestly, and why."""


def refuse_if_blocked(text: str) -> None:
    found = _BLOCKED.match(text)
    if found:
        raise Blocked(found["why"].strip() or "no reason was given")


def outermost_objects(text: str) -> Iterator[Json]:
    """Each outermost JSON object in the text, whatever stands around it.

    It gives up on thousands of objects that are nested and never closed, since each is read to the end of them all.
    """
    end, patience = 0, _REREADS * len(text) + 1_000_000
    for start in _OBJECT_START.finditer(text):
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
            if not ran_out:
                return None, error.pos
            if start + size >= len(text):
                return None, len(piece)
        except (ValueError, RecursionError):
            return None, len(piece)
        size *= 2


def read_verdict(text: str, choices: Sequence[str]) -> Json:
    """The reply's object with a verdict. The first choice approves, and stands only if nothing else says otherwise."""
    approvals, refusals = [], []
    for item in outermost_objects(text):
        item["verdict"] = str(item.get("verdict")).strip().lower()
        if item["verdict"] == choices[0]:
            approvals.append(item)
        elif item["verdict"] in choices:
            refusals.append(item)
    if refusals:
        return refusals[-1]
    mentioned = {word.lower() for word in _ANY_VERDICT.findall(text)}
    if not approvals or mentioned != {choices[0]}:
        raise UnreadableReply(f'no single JSON "verdict" of {" or ".join(choices)} in: {one_line(text, 300)}')
    return approvals[-1]


def as_text(value: Any) -> str:
    """Models put objects and lists where text was asked for."""
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    if isinstance(value, dict) and all(isinstance(item, str) for item in value.values()):
        return ": ".join(value.values())
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def as_list(value: Any) -> list[Any]:
    """Models put one item where a list was asked for. Empty items are dropped."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item]
