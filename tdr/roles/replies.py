"""Reading what a model wrote: a verdict in JSON, or the honest way out."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tdr.documents import Json
from tdr.models.caller import Unreadable
from tdr.text import one_line


class Blocked(Exception):
    """The model said that it cannot do the work honestly, and why."""


def refuse_if_blocked(text: str) -> None:
    if found := re.match(r"[\s*_#>`]*BLOCKED[*_`]*\s*[:：][*_`]*(.*)", text, re.DOTALL):
        raise Blocked(found[1].strip() or "no reason was given")


def json_objects(text: str) -> Iterator[Json]:
    """Each outermost JSON object in the text, whatever stands around it."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in re.finditer(r'\{\s*"', text):
        if start.start() >= end:
            try:
                found, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield found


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
        raise Unreadable(f'no single JSON "verdict" of {" or ".join(choices)} in: {one_line(text, 300)}')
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
