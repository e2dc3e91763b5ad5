"""Untrusted text as HTML in which it stays text: Markdown pages, and diffs with the verifier's findings in place."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_for_filename
from pygments.lexers.special import TextLexer

from tdr.documents import Json
from tdr.service.review import Work
from tdr.text import clip, plain
from tdr.verify.diff import FileDiff

_MOST_ROWS = 4000  # of all files together
_LARGEST_FILE = 1_000_000  # bytes, old and new together
_MOST_COLOURED = 200_000  # characters, of all files together
_LONGEST_LINE = 2000
_LONGEST_PAGE = 1_000_000
_DEEPEST = 40  # the parser silently drops what is nested too deep


def visible(text: str) -> str:
    """Control characters as U+FFFD. What an escape sequence holds is shown, as it is part of what is approved."""
    return plain(text.replace("\x1b", "\ufffd"))


def markdown(text: str, *, whole: bool = False) -> Markup:
    """No raw HTML, link or image. With `whole`, no word is lost: nothing is cut, and no table drops a spare cell."""
    parser = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference", "entity"] + ["table"] * whole)
    text = visible(text if whole else clip(text, _LONGEST_PAGE))
    tokens = parser.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)
        if token.level > _DEEPEST:
            return Markup("<pre>{}</pre>").format(text)
        if token.type.startswith("heading"):  # below the page's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif token.type == "fence" and token.info and whole:
            token.content = f"{token.info}\n{token.content}"
    return Markup(parser.renderer.render(tokens, parser.options, {}))


@dataclass(frozen=True)
class Line:
    kind: str  # same, added, removed, or a gap between hunks
    old: int | None = None
    new: int | None = None
    code: str = ""
    uncovered: bool = False
    survivors: list[Json] = field(default_factory=list)


@dataclass(frozen=True)
class Listing:
    file: FileDiff
    lines: list[Line]
    note: str  # why lines are not shown


def listings(work: Work) -> tuple[list[Listing], list[Json]]:
    """Each changed file, and the survivors whose lines are in none of them."""
    found, rows, colours = [], _MOST_ROWS, _MOST_COLOURED
    for file in work.files:
        content, lines = (file.old or b"") + (file.new or b""), []
        if b"\0" in content:
            note = "A binary file."
        elif len(content) > _LARGEST_FILE or rows <= 0:
            note = "Too much to show here."
        else:
            coloured = len(content) <= colours
            lines, colours = list(_compare(file, work, coloured)), colours - len(content) * coloured
            note = f"{len(lines) - rows:,} more lines are not shown." if len(lines) > rows else ""
            note = note if lines else "No line changed: it is empty, or its mode or line endings changed."
        found.append(Listing(file, lines[:rows], note))
        rows -= len(lines[:rows])
    placed = {survivor["id"] for listing in found for line in listing.lines for survivor in line.survivors}
    return found, [survivor for survivor in work.survivors if survivor["id"] not in placed]


def _compare(file: FileDiff, work: Work, coloured: bool) -> Iterator[Line]:
    old, new = _split(file.old_text), _split(file.new_text)
    was, now = (_colour(file.path, lines) if coloured else lines for lines in (old, new))
    uncovered = set(work.uncovered.get(file.path, ()))
    survivors = [survivor for survivor in work.survivors if survivor["path"] == file.path]
    for index, hunk in enumerate(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes()):
        if index:
            yield Line("gap")
        for tag, old_start, old_end, start, end in hunk:
            if tag != "equal":
                yield from (Line("removed", at + 1, None, was[at]) for at in range(old_start, old_end))
            for number in range(start + 1, end + 1):
                kind, before = ("same", number - start + old_start) if tag == "equal" else ("added", None)
                here = [survivor for survivor in survivors if survivor["line"] == number]
                yield Line(kind, before, number, now[number - 1], number in uncovered, here)


def _split(text: str) -> tuple[str, ...]:
    """At line ends as compilers count them, which a form feed is not."""
    return tuple(map(visible, re.split(r"\r\n?|\n", re.sub(r"(\r\n?|\n)\Z", "", text)))) if text else ()


@lru_cache(maxsize=64)
def _colour(path: str, lines: tuple[str, ...]) -> tuple[str, ...]:
    if any(len(line) > _LONGEST_LINE for line in lines):
        return lines
    lexer = (find_lexer_class_for_filename(path) or TextLexer)(stripnl=False)
    marked = highlight("\n".join(lines) + "\n", lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    return tuple(map(Markup, marked)) if len(marked) == len(lines) else lines
