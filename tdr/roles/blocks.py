"""Reading a `files`-style reply: each file as a line with its path, then a fenced block with its whole content.

A Markdown parser cannot do this. Models nest blocks within blocks without lengthening the outer fence, and by
Markdown's rules such a file would be cut short at its first inner fence.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tdr.languages.guidance import all_guidance, guidance_for_file
from tdr.models.faults import UnreadableReply

_FENCE = re.compile(r"(?P<indent> {0,3})(?P<mark>`{3,}+|~{3,}+)(?P<info>[^`]*)")
_DELETE = re.compile(r"DELETE:? ++`?(?P<path>.+?)`?")
_DECORATION = re.compile(r"(?i)^(?:#+|\d+\.|-)\s+|^\**(?:file(?:name)?|path)\**\s*[:：]\**")
_PATH = re.compile(r"[^`<>|\"*?:,]*\.[A-Za-z]\w{0,11}|[A-Z]\w*file|LICEN[CS]E|README|[a-z_.][\w.-]*/\S+|\.\w+")
_CODE_SPAN = re.compile(r"`([^` ]+)`")
_STARTS_A_SENTENCE = frozenset(
    ("run", "use", "call", "try", "see", "then", "now", "here", "the", "create", "update", "edit", "bash", "$")
)
_NOT_A_FILE = ("sh", "bash", "shell", "console", "json", "diff")  # as a block's language, unless it is the file's
_MARKDOWN = (".md", ".mdx", ".markdown")


@dataclass(frozen=True)
class ReplyFiles:
    contents: dict[str, str | None]  # None deletes
    prose: str  # the rest of the reply


def read_files(text: str, known: Collection[str], target: str | None = None) -> ReplyFiles:
    """`known` are the paths that exist. With one `target`, a block with no path is that file."""
    return _Reader(text, known, target).read()


class _Fence(NamedTuple):
    indent: str
    mark: str
    info: str  # such as the language


class _Reader:
    def __init__(self, text: str, known: Collection[str], target: str | None) -> None:
        self._lines = text.replace("\r\n", "\n").split("\n")
        self._known, self._target = known, target
        self._fences = _Fences(self._lines, known)
        self._named: dict[str, str | None] = {}
        self._guessed: dict[str, list[str]] = defaultdict(list)  # from a sentence before the block, or as the target
        self._prose: list[str] = []

    def read(self) -> ReplyFiles:
        """Guesses count only if the reply names no file."""
        at = 0
        while at < len(self._lines):
            if at in self._fences.at_line:
                at = self._take_block(at)
            else:
                self._take_line(self._lines[at])
            at += 1
        if self._guessed and not self._named:
            chosen = {path: max(blocks, key=partial(_likeness, path)) for path, blocks in self._guessed.items()}
            return ReplyFiles(dict(chosen), "")
        return ReplyFiles(self._named, re.sub(r"\n{3,}", "\n\n", "\n".join(self._prose)).strip())

    def _take_line(self, line: str) -> None:
        deleted = _DELETE.fullmatch(line.rstrip())
        if deleted and deleted["path"] in self._known:
            self._named[deleted["path"]] = None
        self._prose.append(line)

    def _take_block(self, start: int) -> int:
        """Returns the line of its closing fence."""
        fence, before = self._fences.at_line[start], self._line_before()
        path = _as_heading(before, self._known) or _in_info(fence.info, self._known)
        guess = path or _mentioned(before, self._known) or self._target or ""
        end = self._fences.closing(start, guess)
        body = "".join(line.removeprefix(fence.indent) + "\n" for line in self._lines[start + 1 : end])
        if path:
            self._named[path] = body
            self._drop_heading()
            return end
        self._prose += self._lines[start : end + 1]
        if guess and (fence.info not in _NOT_A_FILE or guess.endswith(f".{fence.info}")):
            self._guessed[guess].append(body)
        return end

    def _line_before(self) -> str:
        near = [line for line in self._prose[-3:] if line.strip()]
        return near[-1] if near else ""

    def _drop_heading(self) -> None:
        """Blank lines take its place, so that the next block does not take the line before it for a heading."""
        while self._prose:
            if self._prose.pop().strip():
                break
        self._prose += ["", "", ""]


class _Fences:
    """The fences of a reply, found once."""

    def __init__(self, lines: list[str], known: Collection[str]) -> None:
        self._lines, self._known = lines, known
        self.at_line: dict[int, _Fence] = {}
        for at, line in enumerate(lines):
            found = _FENCE.fullmatch(line)
            if found:
                self.at_line[at] = _Fence(found["indent"], found["mark"], found["info"].strip())
        self._places = list(self.at_line)

    def closing(self, start: int, path: str) -> int:
        """Where a block ends. Markdown, and a long string in code, may hold blocks with fences just as long."""
        mark, guidance = self.at_line[start].mark, guidance_for_file(path)
        quote = guidance.long_string_quote if guidance else ""
        in_inner_block, quotes = False, 0
        previous, at = start, self._next(start, mark)
        while at:
            quotes += self._count(quote, previous, at)
            if (in_inner_block or quotes % 2) and self._next(at, mark):
                in_inner_block = False
            elif path.endswith(_MARKDOWN) and self._opens_inner_block(at, mark):
                in_inner_block = True
            elif not self.at_line[at].info:
                return at
            previous, at = at, self._next(at, mark)
        raise UnreadableReply("a fenced block is never closed")

    def _count(self, quote: str, start: int, end: int) -> int:
        return sum(line.count(quote) for line in self._lines[start:end]) if quote else 0

    def _next(self, after: int, mark: str) -> int:
        """The line of the next fence that could close one with this mark; 0 if there is none."""
        for index in range(bisect_right(self._places, after), len(self._places)):
            if self.at_line[self._places[index]].mark.startswith(mark):
                return self._places[index]
        return 0

    def _opens_inner_block(self, at: int, mark: str) -> bool:
        """It does if it names a language, or if text follows at once, up to another bare fence."""
        if self.at_line[at].info:
            return True
        following = self._next(at, mark)
        if following <= at + 1 or not self._lines[at + 1].strip() or self.at_line[following].info:
            return False
        return not _as_heading(self._lines[following - 1], self._known)


def _as_heading(line: str, known: Collection[str]) -> str | None:
    """The path, if the line is only that, with whatever decoration."""
    name = _DECORATION.sub("", line.strip()).strip("*`:： ")
    if " " in name and name not in known and (_is_sentence(name) or line.rstrip().endswith(":")):
        return None
    return name.removeprefix("./") if _is_path(name, known) else None


def _is_sentence(text: str) -> bool:
    first_word = text.partition(" ")[0].lower()
    return first_word in _STARTS_A_SENTENCE or any(first_word in guidance.programs for guidance in all_guidance())


def _in_info(info: str, known: Collection[str]) -> str | None:
    for word in re.split(r"[\s:=\"]+", info):
        if _is_path(word, known):
            return word
    return None


def _mentioned(line: str, known: Collection[str]) -> str | None:
    quoted = [word for word in _CODE_SPAN.findall(line) if _is_path(word, known)]
    return quoted[0] if len(quoted) == 1 else None


def _is_path(name: str, known: Collection[str]) -> bool:
    return name in known or bool(_PATH.fullmatch(name) and name.count(" ") < 4)


def _likeness(path: str, block: str) -> tuple[bool, int]:
    """Of several blocks the file is the longest, but not one that imports it to show its use."""
    return bool(block) and not _imports(block, path), len(block)


def _imports(block: str, path: str) -> bool:
    """The block may be a fragment that no parser would take, so its lines are read as text."""
    guidance = guidance_for_file(path)
    if not guidance or not guidance.import_words:
        return False
    module = re.escape(path.rpartition("/")[2].partition(".")[0])
    return bool(re.search(rf"(?m)^({'|'.join(guidance.import_words)}) \S*\b{module}\b", block))
