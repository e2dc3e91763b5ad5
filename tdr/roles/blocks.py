"""Reading a `files`-style reply: each file as a line with its path, then a fenced block with its whole content."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from tdr.models.caller import Unreadable

_FENCE = re.compile(r"( {0,3})(`{3,}|~{3,})\s*([^`]*?)\s*")
_DECORATION = re.compile(r"(?i)^(?:#+|\d+\.|-)\s+|^\**(?:file(?:name)?|path)\**\s*[:：]\**")
_PATH = re.compile(r"[^`<>|\"*?:,]*\.[A-Za-z]\w{0,11}|[A-Z]\w*file|LICEN[CS]E|README|[a-z_.][\w.-]*/\S+|\.\w+")
_SENTENCE = re.compile(r"(?i)(run|use|call|try|see|then|now|here|the|create|update|edit|python3?|node|bash|\$) ")
_NOT_CODE = ("sh", "bash", "shell", "console", "json", "diff")


@dataclass(frozen=True)
class Files:
    contents: dict[str, str | None]  # None deletes
    prose: str


def read_files(text: str, known: Collection[str], target: str | None = None) -> Files:
    """`known` are the paths that exist. With one `target`, a block with no path is that file."""
    lines = text.replace("\r\n", "\n").split("\n")
    named: dict[str, str | None] = {}
    hinted: dict[str, str] = {}  # by a sentence before the block, or as the target
    prose: list[str] = []
    at = 0
    while at < len(lines):
        if not (fence := _FENCE.fullmatch(lines[at])):
            if (deleted := re.fullmatch(r"DELETE:? +`?(.+?)`?\s*", lines[at])) and deleted[1] in known:
                named[deleted[1]] = None
            prose.append(lines[at])
            at += 1
            continue
        before = next((line for line in reversed(prose[-3:]) if line.strip()), "")
        path = _heading(before, known) or next(
            (w for w in re.split(r"[\s:=\"]+", fence[3]) if _is_path(w, known)), None
        )
        hint = path or _mentioned(before, known) or target or ""
        end = _closing(lines, at, known, hint)
        body = "".join(line.removeprefix(fence[1]) + "\n" for line in lines[at + 1 : end])
        if path:
            named[path] = body
            prose = "\n".join(prose).rstrip().split("\n")[:-1] + [""] * 3
        else:
            prose += lines[at : end + 1]
            if hint and (fence[3] not in _NOT_CODE or hint.endswith(f".{fence[3]}")):
                hinted[hint] = max(hinted.get(hint, ""), body, key=lambda block: _likeness(block, hint))
        at = end + 1
    if hinted and not named:
        return Files(dict(hinted), "")
    return Files(named, re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip())


def _heading(line: str, known: Collection[str]) -> str | None:
    name = _DECORATION.sub("", line.strip()).strip("*`:： ")
    sentence = " " in name and name not in known and (_SENTENCE.match(name) or line.rstrip().endswith(":"))
    return name.removeprefix("./") if _is_path(name, known) and not sentence else None


def _mentioned(line: str, known: Collection[str]) -> str | None:
    quoted = [word for word in re.findall(r"`([^` ]+)`", line) if _is_path(word, known)]
    return quoted[0] if len(quoted) == 1 else None


def _is_path(name: str, known: Collection[str]) -> bool:
    return name in known or bool(_PATH.fullmatch(name) and name.count(" ") < 4)


def _likeness(block: str, path: str) -> tuple[bool, int]:
    """Of several blocks the file is the longest, but not one that imports it to show its use."""
    module = re.escape(path.rpartition("/")[2].partition(".")[0])
    return bool(block) and not re.search(rf"(?m)^(from|import) \S*\b{module}\b", block), len(block)


def _closing(lines: list[str], start: int, known: Collection[str], path: str) -> int:
    """Where the block ends. Markdown, and a Python string, may hold blocks of their own with fences just as long."""
    mark = re.sub(r"[^`~].*", "", lines[start].strip())
    fences = [
        (at, found[3])
        for at in range(start + 1, len(lines))
        if (found := _FENCE.fullmatch(lines[at])) and found[2].startswith(mark)
    ]
    inner, markdown = False, path.endswith((".md", ".mdx", ".markdown"))
    for (at, info), (following, next_info) in zip(fences, [*fences[1:], (0, "")], strict=False):
        between = lines[at + 1 : following]
        opens = between and between[0].strip() and not next_info and not _heading(between[-1], known)
        if following and (inner or (path.endswith(".py") and "\n".join(lines[start:at]).count('"""') % 2)):
            inner = False
        elif markdown and (info or opens):
            inner = True
        elif not info:
            return at
    raise Unreadable("a fenced block is never closed")
