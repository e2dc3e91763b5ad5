"""Words such as "the rest is unchanged", where the rest was."""

import re
from collections.abc import Iterator
from itertools import islice

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.text import one_line

_DOTS = r"(\.\.\.|…)"
_STAYS = r"(unchanged|unmodified|untouched|the same|as (before|is|above|it (is|was))|omitted|elided|go(es)? here)"
_PARTS = r"(code|functions?|methods?|class(es)?|lines|implementation|contents?|sections?|tests|imports|logic|body|file)"
_THE_REST = (
    rf"(rest|remainder|(everything|all) else|(remaining|others?|existing|previous|original|same) (\w+ )?{_PARTS})"
)
# These speak of the text itself, and not of what the code does.
_PLAIN = re.compile(
    rf"\b{_THE_REST}\b.{{0,50}}(\b{_STAYS}|{_DOTS}|\bhere)\W*$|{_DOTS}\W*(the |keep |all )?({_THE_REST}|unchanged)\b|"
    r"^\W*(the )?rest of (the |this )?\w+\W*$|^\W+(unchanged|no changes?( below)?|same as before|truncated|snip)\W*$|"
    r"for brevity|(其[余他它]|以下|原有|剩[余下]).{0,20}(不变|不變|省略|相同)",
    re.IGNORECASE,
)
_ONLY_DOTS = re.compile(rf"(#|//|/\*)? *{_DOTS} *(\*/)?")
_VAGUE_REMARK = re.compile(rf"(#|//|/\*).*(\b{_STAYS}|{_DOTS}|\betc\b|and so on)", re.IGNORECASE)


def findings(file: FileDiff) -> Iterator[Finding]:
    """Plain words reject. A vaguer remark, where a block's code was, is a suspicion."""
    if not file.new or not file.removed:
        return
    old, new = file.before.splitlines(), file.new.splitlines()
    added = ((line, new[line - 1][:200].decode(errors="replace").strip()) for line in sorted(file.lines))
    suspects = ((line, text) for line, text in added if _is_plain(text, file) or _VAGUE_REMARK.match(text))
    for line, text in islice(suspects, 100):
        is_plain = _is_plain(text, file)
        if _stands_for_lost_lines(file, line, old, new, is_plain):
            place = f"{file.path}:{line} has `{one_line(text)}` in place of lines that are now gone"
            yield Finding(f"{place}. Write the whole file, with those lines in it.", suspicion=not is_plain)
            return


def _is_plain(text: str, file: FileDiff) -> bool:
    """In a page, a line of dots may be part of an example."""
    return bool(_PLAIN.search(text) or (file.language and _ONLY_DOTS.fullmatch(text)))


def _stands_for_lost_lines(file: FileDiff, line: int, old: list[bytes], new: list[bytes], is_plain: bool) -> bool:
    """Whether lines were lost at this one or next to it. An honest remark, unlike a stand-in, leads into code."""
    near = [hunk for hunk in file.hunks if hunk.new.start - 3 <= line <= hunk.new.stop + 2]
    come = [row for hunk in near for row in hunk.new_of(new) if row.strip()]
    gone = [row for hunk in near for row in hunk.old_of(old) if row.strip() and not _is_remark(row, file)]
    following = next((row for row in new[line:] if row.strip()), None)
    ends_a_block = following is None or _indent(following) < _indent(new[line - 1])
    if not is_plain:
        return bool(gone and file.language) and ends_a_block
    return len(gone) > len(come) or (bool(gone) and ends_a_block and (bool(file.language) or len(gone) > 1))


def _is_remark(row: bytes, file: FileDiff) -> bool:
    return bool(file.language) and row.lstrip().startswith((b"#", b"//"))


def _indent(row: bytes) -> int:
    return len(row) - len(row.lstrip())
