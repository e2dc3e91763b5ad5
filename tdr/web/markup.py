"""Untrusted text as HTML in which it stays text: Markdown pages, and diffs with the verifier's findings in place."""

import difflib
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_for_filename
from pygments.lexers.special import TextLexer

from tdr import invisible
from tdr.documents import Json
from tdr.file_modes import MODE_NAMES, with_modes_named
from tdr.languages.diff import FileDiff
from tdr.redaction import redact
from tdr.service.review import Work
from tdr.text import clip
from tdr.workspace.mirror import FileChange
from tdr.workspace.tree import GITLINK

_MOST_ROWS = 4000  # of all files together
_LARGEST_FILE = 1_000_000  # bytes, old and new together
_MOST_COLOURED = 200_000  # characters, of all files together
_LONGEST_LINE = 2000
_LONGEST_PAGE = 1_000_000
_DEEPEST = 40  # the parser silently drops what is nested too deep
_LINE_STYLES = {"spec": {"#": "heading"}, "diff": {"+": "added", "-": "removed"}}  # by a line's first character


def visible(text: str) -> str:
    """With no secret, and with control and invisible characters written out."""
    return invisible.revealed(redact(text))


def exact(text: str, syntax: str) -> Markup:
    """For a <pre>: every character, with a class on the lines that stand out in a "spec" or a "diff"."""
    text = visible(text)
    if syntax == "diff":
        text = with_modes_named(text)
    rows = []
    for row in re.findall(r".*\n|.+", text):
        style = _LINE_STYLES[syntax].get(row[0])
        rows.append(Markup('<span class="{}">{}</span>').format(style, row) if style else row)
    return Markup("").join(rows)


def markdown(text: str) -> Markup:
    """For pages that nobody approves. No raw HTML, link or image."""
    parser = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference", "entity"])
    text = invisible.revealed(clip(redact(text).replace("\r\n", "\n"), _LONGEST_PAGE))
    tokens = parser.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)
        if token.level > _DEEPEST:
            return Markup("<pre>{}</pre>").format(text)
        if token.type.startswith("heading"):  # below the page's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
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
    facts: list[str]  # what its lines do not tell
    lines: list[Line]
    note: str  # why lines are not shown
    clipped: bool


def listings(work: Work) -> tuple[list[Listing], list[Json]]:
    """Each changed file, and the survivors whose lines are in none of them."""
    found, rows, colours = [], _MOST_ROWS, _MOST_COLOURED
    for file in work.files:
        change = work.changes[file.path]
        content, lines, note, clipped = (file.old or b"") + (file.new or b""), [], "", False
        if b"\0" in content:
            note = f"A binary file. Its content is not shown: {_ids(change)}."
        elif len(content) > _LARGEST_FILE or rows <= 0:
            note, clipped = "Too much to show here.", True
        else:
            coloured = len(content) <= colours
            if coloured:
                colours -= len(content)
            lines = list(_compare(file, work, coloured))
            if len(lines) > rows:
                note, clipped = f"{len(lines) - rows:,} more lines are not shown.", True
            elif not lines:
                note = "No line changed."
        found.append(Listing(file, [*_mode_facts(change), *_text_facts(file)], lines[:rows], note, clipped))
        rows -= len(lines[:rows])
    placed = {survivor["id"] for listing in found for line in listing.lines for survivor in line.survivors}
    return found, [survivor for survivor in work.survivors if survivor["id"] not in placed]


def _ids(change: FileChange) -> str:
    return " → ".join(entry.id[:12] for entry in (change.old, change.new) if entry)


def _mode_facts(change: FileChange) -> Iterator[str]:
    if not change.old:
        yield "new"
    if not change.new:
        yield "deleted"
    modes = list(dict.fromkeys(entry.mode for entry in (change.old, change.new) if entry))
    if modes != ["100644"]:
        yield "mode " + " → ".join(f"{mode} ({MODE_NAMES.get(mode, 'unknown')})" for mode in modes)
    if GITLINK in modes:
        yield f"commit {_ids(change)}"


def _text_facts(file: FileDiff) -> Iterator[str]:
    old, new = file.old or b"", file.new or b""
    if not new or b"\0" in old + new:
        return
    if old and _endings(old) != _endings(new):
        yield f"line endings {_endings(old)} → {_endings(new)}"
    elif _endings(new) not in ("LF", "none"):
        yield f"line endings {_endings(new)}"
    if old.startswith(BOM_UTF8) != new.startswith(BOM_UTF8):
        yield "byte order mark <U+FEFF> " + ("added" if new.startswith(BOM_UTF8) else "removed")
    if old and old.endswith(b"\n") != new.endswith(b"\n"):
        yield "final newline " + ("added" if new.endswith(b"\n") else "removed")


def _endings(content: bytes) -> str:
    pairs = content.count(b"\r\n")
    counts = {"LF": content.count(b"\n") - pairs, "CRLF": pairs, "CR": content.count(b"\r") - pairs}
    return " and ".join(name for name, count in counts.items() if count) or "none"


def _compare(file: FileDiff, work: Work, coloured: bool) -> Iterator[Line]:
    (old, was), (new, now) = _read(file.old), _read(file.new)
    if coloured:
        was, now = _colour(file.path, was), _colour(file.path, now)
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


def _read(content: bytes | None) -> tuple[list[str], tuple[str, ...]]:
    """Its lines to compare, and the same lines to show."""
    text = (content or b"").decode("utf-8-sig", errors="backslashreplace")
    lines, redacted = _split(text), _split(redact(text))
    if len(lines) != len(redacted):  # a secret spans lines
        lines = redacted
    return lines, tuple(map(invisible.revealed, redacted))


def _split(text: str) -> list[str]:
    """At line ends as compilers count them, which a form feed is not."""
    return re.split(r"\r\n?|\n", re.sub(r"(\r\n?|\n)\Z", "", text)) if text else []


@lru_cache(maxsize=64)
def _colour(path: str, lines: tuple[str, ...]) -> tuple[str, ...]:
    if any(len(line) > _LONGEST_LINE for line in lines):
        return lines
    lexer = (find_lexer_class_for_filename(path) or TextLexer)(stripnl=False)
    marked = highlight("\n".join(lines) + "\n", lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    return tuple(map(Markup, marked)) if len(marked) == len(lines) else lines
