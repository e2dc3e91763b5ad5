"""Reading a `files`-style reply: each file as a line with its path, then a fenced block with its whole content."""

import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from tdr.models.caller import UnreadableReply

_FENCE = re.compile(r"( {0,3})(`{3,}+|~{3,}+)([^`]*)")
_DELETE = re.compile(r"DELETE:? ++`?(.+?)`?")
_DECORATION = re.compile(r"(?i)^(?:#+|\d+\.|-)\s+|^\**(?:file(?:name)?|path)\**\s*[:：]\**")
_PATH = re.compile(r"[^`<>|\"*?:,]*\.[A-Za-z]\w{0,11}|[A-Z]\w*file|LICEN[CS]E|README|[a-z_.][\w.-]*/\S+|\.\w+")
_SENTENCE = re.compile(r"(?i)(run|use|call|try|see|then|now|here|the|create|update|edit|python3?|node|bash|\$) ")
_NOT_CODE = ("sh", "bash", "shell", "console", "json", "diff")


@dataclass(frozen=True)
class Files:
    contents: dict[str, str | None]  # None deletes
    prose: str


@dataclass(frozen=True)
class _Fence:
    indent: str
    mark: str
    info: str  # such as the language


def read_files(text: str, known: Collection[str], target: str | None = None) -> Files:
    """`known` are the paths that exist. With one `target`, a block with no path is that file."""
    reply = _Reply(text, known)
    lines = reply.lines
    named: dict[str, str | None] = {}
    hinted: dict[str, list[str]] = {}  # by a sentence before the block, or as the target
    prose: list[str] = []
    at = 0
    while at < len(lines):
        fence = reply.fences.get(at)
        if not fence:
            deleted = _DELETE.fullmatch(lines[at].rstrip())
            if deleted and deleted[1] in known:
                named[deleted[1]] = None
            prose.append(lines[at])
            at += 1
            continue
        before = next((line for line in reversed(prose[-3:]) if line.strip()), "")
        path = _heading(before, known) or _in_info(fence.info, known)
        hint = path or _mentioned(before, known) or target or ""
        end = reply.closing(at, hint)
        body = "".join(line.removeprefix(fence.indent) + "\n" for line in lines[at + 1 : end])
        if path:
            named[path] = body
            _drop_heading(prose)
        else:
            prose += lines[at : end + 1]
            if hint and (fence.info not in _NOT_CODE or hint.endswith(f".{fence.info}")):
                hinted.setdefault(hint, []).append(body)
        at = end + 1
    if hinted and not named:
        return Files({path: max(blocks, key=partial(_likeness, path=path)) for path, blocks in hinted.items()}, "")
    return Files(named, re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip())


class _Reply:
    """A reply's lines, with its fences found once."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self.lines, self._known = text.replace("\r\n", "\n").split("\n"), known
        self.fences: dict[int, _Fence] = {}
        for at, line in enumerate(self.lines):
            if found := _FENCE.fullmatch(line):
                self.fences[at] = _Fence(found[1], found[2], found[3].strip())
        self._places = list(self.fences)

    def closing(self, start: int, path: str) -> int:
        """Where a block ends. Markdown, and a Python string, may hold blocks of their own with fences just as long."""
        mark, markdown = self.fences[start].mark, path.endswith((".md", ".mdx", ".markdown"))
        inner, quotes = False, 0
        previous, at = start, self._next(start, mark)
        while at:
            quotes += sum(line.count('"""') for line in self.lines[previous:at])
            in_string = path.endswith(".py") and quotes % 2
            if (inner or in_string) and self._next(at, mark):
                inner = False
            elif markdown and (self.fences[at].info or self._opens(at, mark)):
                inner = True
            elif not self.fences[at].info:
                return at
            previous, at = at, self._next(at, mark)
        raise UnreadableReply("a fenced block is never closed")

    def _next(self, after: int, mark: str) -> int:
        """The line of the next fence that could close one with this mark; 0 if there is none."""
        for index in range(bisect_right(self._places, after), len(self._places)):
            if self.fences[self._places[index]].mark.startswith(mark):
                return self._places[index]
        return 0

    def _opens(self, at: int, mark: str) -> bool:
        """Whether a bare fence in Markdown starts a block: text follows at once, up to another bare fence."""
        following = self._next(at, mark)
        if following <= at + 1 or not self.lines[at + 1].strip() or self.fences[following].info:
            return False
        return not _heading(self.lines[following - 1], self._known)


def _drop_heading(prose: list[str]) -> None:
    """Blank lines take its place, so that the next block does not take the line before it for a heading."""
    while prose and not prose.pop().strip():
        pass
    prose += [""] * 3


def _in_info(info: str, known: Collection[str]) -> str | None:
    return next((word for word in re.split(r"[\s:=\"]+", info) if _is_path(word, known)), None)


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
