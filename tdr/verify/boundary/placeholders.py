"""Placeholders: words such as "the rest is unchanged", written where the rest was.

A line that speaks of the text itself rejects the change, if lines were lost beside it. A vaguer comment is a
suspicion, if it ends a block whose code was lost.
"""

import re
from collections.abc import Iterator
from itertools import islice

from tdr.encoding import decode
from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.text import one_line

_DOTS = r"(\.\.\.|…)"
_COMMENT = r"(#|//|/\*)"
_STAYS = r"(unchanged|unmodified|untouched|the same|as (before|is|above|it (is|was))|omitted|elided|go(es)? here)"
_PARTS = r"(code|functions?|methods?|class(es)?|lines|implementation|contents?|sections?|tests|imports|logic|body|file)"
_THE_REST = (
    rf"(rest|remainder|(everything|all) else|(remaining|others?|existing|previous|original|same) (\w+ )?{_PARTS})"
)
_PLAIN_PHRASES = (
    rf"\b{_THE_REST}\b.{{0,50}}(\b{_STAYS}|{_DOTS}|\bhere)\W*$",  # other methods stay the same
    rf"{_DOTS}\W*(the |keep |all )?({_THE_REST}|unchanged)\b",  # ... existing code
    r"^\W*(the )?rest of (the |this )?\w+\W*$",  # rest of the file
    r"^\W+(unchanged|no changes?( below)?|same as before|truncated|snip)\W*$",
    r"for brevity",
    r"(其[余他它]|以下|原有|剩[余下]).{0,20}(不变|不變|省略|相同)",  # "the rest is unchanged"
)
_PLAIN = re.compile("|".join(_PLAIN_PHRASES), re.IGNORECASE)
_ONLY_DOTS = re.compile(rf"{_COMMENT}? *{_DOTS} *(\*/)?")
_VAGUE = re.compile(rf"{_COMMENT}.*(\b{_STAYS}|{_DOTS}|\betc\b|and so on)", re.IGNORECASE)

_MAX_SUSPECTS = 100  # in one file
_MAX_LINE_BYTES = 200
_NEARBY_LINES = 3


def placeholders(file: FileDiff) -> Iterator[Finding]:
    """The first one in the file."""
    if not file.new or not file.removed:
        return
    old, new = file.before.splitlines(), file.new.splitlines()
    for line, text in islice(_suspects(file, new), _MAX_SUSPECTS):
        is_plain = _is_plain(text, file)
        lost, gained = _lines_lost_and_gained(file, line, old, new)
        fewest_lost = 1 if file.language else 2  # a page's last line may simply be reworded
        replaces_end_of_block = lost >= fewest_lost and _ends_a_block(line, new)
        if is_plain:
            is_placeholder = lost > gained or replaces_end_of_block
        else:
            is_placeholder = replaces_end_of_block and file.language is not None
        if is_placeholder:
            message = (
                f"{file.path}:{line} has `{one_line(text)}` in place of lines that are now gone. "
                "Write the whole file, with those lines in it."
            )
            yield Finding(message, "placeholder", file.path, line, suspicion=not is_plain)
            return


def _suspects(file: FileDiff, rows: list[bytes]) -> Iterator[tuple[int, str]]:
    for line in sorted(file.lines):
        text = decode(rows[line - 1][:_MAX_LINE_BYTES]).strip()
        if _is_plain(text, file) or _VAGUE.match(text):
            yield line, text


def _is_plain(text: str, file: FileDiff) -> bool:
    """In a page, a line of dots may be part of an example."""
    return bool(_PLAIN.search(text) or (file.language and _ONLY_DOTS.fullmatch(text)))


def _lines_lost_and_gained(file: FileDiff, line: int, old: list[bytes], new: list[bytes]) -> tuple[int, int]:
    """At this line or near it. Blank lines do not count, nor lost comments."""
    comments = (b"#", b"//") if file.language else ()
    lost = gained = 0
    for hunk in file.hunks:
        if hunk.new.start - _NEARBY_LINES <= line < hunk.new.stop + _NEARBY_LINES:
            lost += sum(1 for row in hunk.old_of(old) if row.strip() and not row.lstrip().startswith(comments))
            gained += sum(1 for row in hunk.new_of(new) if row.strip())
    return lost, gained


def _ends_a_block(line: int, rows: list[bytes]) -> bool:
    """An honest comment, unlike a placeholder, leads into code."""
    for row in rows[line:]:
        if row.strip():
            return _indent(row) < _indent(rows[line - 1])
    return True


def _indent(row: bytes) -> int:
    return len(row) - len(row.lstrip())
