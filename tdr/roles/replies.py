"""Reading what a model wrote: a verdict in JSON, whole files, or the honest way out."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from tdr.documents import Json
from tdr.models.caller import Unreadable
from tdr.text import one_line

_FENCE = re.compile(r"( {0,3})(`{3,}|~{3,})\s*([^`]*?)\s*")
_BARE_NAMES = re.compile(r"\w*file|LICEN[CS]E|README|\S+/\S+|\.\w+")
_SHELLS = ("sh", "bash", "shell", "console", "json", "diff")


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


def read_verdict(text: str, choices: Collection[str]) -> Json:
    """The reply's object with a verdict. Objects that disagree, as a quoted one might, are no verdict."""
    found = [
        item | {"verdict": verdict}
        for item in json_objects(text)
        if (verdict := str(item.get("verdict")).strip().lower()) in choices
    ]
    if len({item["verdict"] for item in found}) != 1:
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


@dataclass(frozen=True)
class Files:
    contents: dict[str, str | None]  # None deletes
    prose: str


def read_files(text: str, known: Collection[str], target: str | None = None) -> Files:
    """Each file as a line with its path and then a fenced block. With one `target`, a bare block is that file."""
    lines = text.replace("\r\n", "\n").split("\n")
    contents: dict[str, str | None] = {}
    prose: list[str] = []
    bare: list[str] = []
    at = 0
    while at < len(lines):
        if not (fence := _FENCE.fullmatch(lines[at])):
            if deleted := re.fullmatch(r"DELETE:? +`?(.+?)`?\s*", lines[at]):
                contents[deleted[1]] = None
            prose.append(lines[at])
            at += 1
            continue
        path = _heading(prose, known)
        end = _closing(lines, at, known, nested=(path or target or "").endswith((".md", ".mdx", ".markdown")))
        body = "".join(line.removeprefix(fence[1]) + "\n" for line in lines[at + 1 : end])
        if path := path or next((word for word in re.split(r"[\s:=\"]+", fence[3]) if _path(word, known)), None):
            contents[path] = body
            prose = "\n".join(prose).rstrip().split("\n")[:-1] + [""] * 3
        else:
            prose += lines[at : end + 1]
            if fence[3] not in _SHELLS or (target or "").endswith(f".{fence[3]}"):
                bare.append(body)
        at = end + 1
    if not contents and bare and target:
        return Files({target: bare[0]}, "")
    return Files(contents, re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip())


def _heading(before: list[str], known: Collection[str]) -> str | None:
    line = next((line for line in reversed(before[-3:]) if line.strip()), "")
    name = re.sub(r"(?i)^(?:#+|\d+\.|-)\s+|^\**(?:file(?:name)?|path)\**\s*[:：]\**", "", line.strip()).strip("*`:： ")
    if _path(name, known) and (" " not in name or name in known or not line.rstrip().endswith(":")):
        return name.removeprefix("./")
    quoted = [word for word in re.findall(r"`([^` ]+)`", line) if _path(word, known)]
    return quoted[0] if len(quoted) == 1 and not re.search(r"(?i)\b(run|use|call|output)\b", line) else None


def _path(name: str, known: Collection[str]) -> bool:
    shaped = re.fullmatch(r"[^`<>|\"*?:,]*\.[A-Za-z]\w{0,11}", name) or _BARE_NAMES.fullmatch(name)
    return name in known or bool(shaped and name.count(" ") < 4)


def _closing(lines: list[str], start: int, known: Collection[str], nested: bool) -> int:
    """Where the block ends. A Markdown file may hold blocks of its own, with fences just as long."""
    mark = re.sub(r"[^`~].*", "", lines[start].strip())
    fences = [
        (at, found[3])
        for at in range(start + 1, len(lines))
        if (found := _FENCE.fullmatch(lines[at])) and found[2].startswith(mark)
    ]
    inner = False
    for (at, info), (following, next_info) in zip(fences, [*fences[1:], (0, "end")], strict=False):
        if inner and following:
            inner = False
        elif nested and (info or not (next_info or _heading(lines[at + 1 : following], known))):
            inner = True
        elif not info:
            return at
    raise Unreadable("a fenced block is never closed")
