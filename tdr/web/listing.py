"""A change as rows for the task page, with uncovered lines and surviving mutants in place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_for_filename
from pygments.lexers.special import TextLexer

from tdr import invisible
from tdr.encoding import has_byte_order_mark
from tdr.file_modes import MODE_NAMES
from tdr.service.review import ComparedFile, MutantRecord, TaskWork

_MOST_ROWS = 4000  # of all files together
_MOST_COLOURED = 200_000  # bytes, of all files together
_LONGEST_LINE = 2000  # of a file that is coloured
_CONTEXT = 3  # unchanged lines on each side of a change


@dataclass(frozen=True)
class DiffRow:
    kind: str  # same, added, removed, or a gap between hunks
    old: int | None = None
    new: int | None = None
    code: str = ""
    uncovered: bool = False
    survivors: list[MutantRecord] = field(default_factory=list)


@dataclass(frozen=True)
class FileListing:
    path: str
    facts: list[str]  # what its lines do not tell
    lines: list[DiffRow] = field(default_factory=list)
    note: str = ""  # why lines are not shown
    clipped: bool = False


def listings(work: TaskWork) -> list[FileListing]:
    """One for each changed file. The first files use up the limits on rows and colouring."""
    found = []
    rows_left = _MOST_ROWS
    colour_left = _MOST_COLOURED
    for file in work.files:
        coloured = file.size <= colour_left
        listing = _listing(file, work, rows_left, coloured)
        found.append(listing)
        rows_left -= len(listing.lines)
        if coloured:
            colour_left -= file.size
    return found


def unplaced_survivors(work: TaskWork, shown: list[FileListing]) -> list[MutantRecord]:
    """The surviving mutants whose lines are in no listing."""
    placed: set[str] = set()
    for listing in shown:
        for row in listing.lines:
            placed.update(survivor.id for survivor in row.survivors)
    return [survivor for survivor in work.survivors if survivor.id not in placed]


def _listing(file: ComparedFile, work: TaskWork, rows_left: int, coloured: bool) -> FileListing:
    facts = [*_mode_facts(file), *_text_facts(file)]
    if file.is_binary:
        return FileListing(file.path, facts, note=f"A binary file. Its content is not shown: {_ids(file)}.")
    if file.is_too_large or rows_left <= 0:
        return FileListing(file.path, facts, note="Too much to show here.", clipped=True)
    rows = list(_rows(file, work, coloured))
    if not rows:
        return FileListing(file.path, facts, note="No line changed.")
    if len(rows) > rows_left:
        note = f"{len(rows) - rows_left:,} more lines are not shown."
        return FileListing(file.path, facts, rows[:rows_left], note, clipped=True)
    return FileListing(file.path, facts, rows)


def _ids(file: ComparedFile) -> str:
    return " → ".join(version.id[:12] for version in (file.old, file.new) if version)


def _mode_facts(file: ComparedFile) -> Iterator[str]:
    if not file.old:
        yield "new"
    if not file.new:
        yield "deleted"
    modes = list(dict.fromkeys(version.mode for version in (file.old, file.new) if version))
    names = [MODE_NAMES.get(mode, "unknown") for mode in modes]
    if modes != ["100644"]:
        yield "mode " + " → ".join(f"{mode} ({name})" for mode, name in zip(modes, names, strict=True))
    if "160000" in modes:  # a submodule
        yield f"commit {_ids(file)}"


def _text_facts(file: ComparedFile) -> Iterator[str]:
    old, new = file.old_content, file.new_content
    if not new or file.is_binary:
        return
    if old and _endings(old) != _endings(new):
        yield f"line endings {_endings(old)} → {_endings(new)}"
    elif _endings(new) not in ("LF", "none"):
        yield f"line endings {_endings(new)}"
    yield from _added_or_removed("byte order mark <U+FEFF>", has_byte_order_mark(old), has_byte_order_mark(new))
    if old:
        yield from _added_or_removed("final newline", old.endswith(b"\n"), new.endswith(b"\n"))


def _added_or_removed(what: str, before: bool, after: bool) -> Iterator[str]:
    if after and not before:
        yield f"{what} added"
    if before and not after:
        yield f"{what} removed"


def _endings(content: bytes) -> str:
    pairs = content.count(b"\r\n")
    counts = {"LF": content.count(b"\n") - pairs, "CRLF": pairs, "CR": content.count(b"\r") - pairs}
    return " and ".join(name for name, count in counts.items() if count) or "none"


def _rows(file: ComparedFile, work: TaskWork, coloured: bool) -> Iterator[DiffRow]:
    if not file.hunks:
        return
    old_code = _code(file.path, file.old_lines, coloured)
    new_code = _code(file.path, file.new_lines, coloured)
    uncovered = set(work.uncovered.get(file.path, ()))
    survivors = [survivor for survivor in work.survivors if survivor.path == file.path]
    for kind, old, new in _line_numbers(file):
        if new:
            here = [survivor for survivor in survivors if survivor.line == new]
            yield DiffRow(kind, old, new, new_code[new - 1], new in uncovered, here)
        elif old:
            yield DiffRow(kind, old, None, old_code[old - 1])
        else:
            yield DiffRow(kind)


def _line_numbers(file: ComparedFile) -> Iterator[tuple[str, int | None, int | None]]:
    """The kind of each row, with its old and its new line."""
    done = 1  # the first new line that is not yet passed
    shift = 0  # from a new line's number to its old one
    for index, hunk in enumerate(file.hunks):
        between = range(done, hunk.new.start)
        if index == 0:
            yield from _unchanged(between[-_CONTEXT:], shift)
        elif len(between) > 2 * _CONTEXT:
            yield from _unchanged(between[:_CONTEXT], shift)
            yield "gap", None, None
            yield from _unchanged(between[-_CONTEXT:], shift)
        else:
            yield from _unchanged(between, shift)
        yield from (("removed", line, None) for line in hunk.old)
        yield from (("added", None, line) for line in hunk.new)
        done = hunk.new.stop
        shift = hunk.old.stop - hunk.new.stop
    rest = range(done, len(file.new_lines) + 1)
    yield from _unchanged(rest[:_CONTEXT], shift)


def _unchanged(lines: range, shift: int) -> list[tuple[str, int, int]]:
    return [("same", line + shift, line) for line in lines]


def _code(path: str, lines: Sequence[str], coloured: bool) -> tuple[str, ...]:
    visible = tuple(map(invisible.revealed, lines))
    return _colour(path, visible) if coloured else visible


@lru_cache(maxsize=64)
def _colour(path: str, lines: tuple[str, ...]) -> tuple[str, ...]:
    if any(len(line) > _LONGEST_LINE for line in lines):
        return lines
    lexer = find_lexer_class_for_filename(path) or TextLexer
    html = highlight("\n".join(lines) + "\n", lexer(stripnl=False), HtmlFormatter(nowrap=True))
    marked = html.split("\n")[:-1]
    if len(marked) != len(lines):
        return lines
    return tuple(map(Markup, marked))
