"""Which of a tool's complaints about the candidate it did not have about the base."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial

from tdr.languages.diff import FileDiff
from tdr.languages.shared.check_tool import Complaint

_Key = Callable[[Complaint], Hashable]
_Hunks = Mapping[tuple[str, int], int]  # a path and a line, to the number of the edit that holds the line
_MOVING_NUMBER = re.compile(r"(?<=line )\d+|(?<=\()\d+(?= > )")  # as in "on line 12" and "too long (131 > 120)"


def new_complaints(before: list[Complaint], after: list[Complaint], diff: Sequence[FileDiff]) -> list[Complaint]:
    """A complaint is old if the base had it on a line of the same text, or on the lines that its own replace.

    Each of the base's excuses one. Its own file is searched first, so that a line which two files share is not taken
    for a moved one.
    """
    old_hunks, new_hunks = _hunks_by_line(diff)
    untouched_first = sorted(after, key=lambda each: (each.path, each.line) in new_hunks)
    old, new = _unmatched(before, untouched_first, _file_and_text, _file_and_text)
    old, new = _unmatched(old, new, partial(_edit, old_hunks, "old"), partial(_edit, new_hunks, "new"))
    _, new = _unmatched(old, new, _text, _text)
    return sorted(new, key=lambda each: (each.path, each.line))


def _hunks_by_line(diff: Sequence[FileDiff]) -> tuple[_Hunks, _Hunks]:
    old, new = {}, {}
    for file in diff:
        for number, hunk in enumerate(file.hunks):
            old.update({(file.path, line): number for line in hunk.old})
            new.update({(file.path, line): number for line in hunk.new})
    return old, new


def _text(complaint: Complaint) -> Hashable:
    return complaint.line_text


def _file_and_text(complaint: Complaint) -> Hashable:
    return complaint.path, complaint.line_text


def _edit(hunks: _Hunks, side: str, complaint: Complaint) -> Hashable:
    """Outside any edit the key holds the side, so that it matches nothing on the other."""
    if complaint.about_whole_file:
        return complaint.path
    return complaint.path, hunks.get((complaint.path, complaint.line), side)


def _unmatched(
    old: list[Complaint], new: list[Complaint], old_key: _Key, new_key: _Key
) -> tuple[list[Complaint], list[Complaint]]:
    """Each side less the complaints that have a twin on the other: one with the same words and the same key."""
    waiting = defaultdict(list)
    for complaint in old:
        waiting[_words(complaint), old_key(complaint)].append(complaint)
    left = []
    for complaint in new:
        twins = waiting[_words(complaint), new_key(complaint)]
        if twins:
            twins.pop()
        else:
            left.append(complaint)
    return [complaint for twins in waiting.values() for complaint in twins], left


def _words(complaint: Complaint) -> str:
    return _MOVING_NUMBER.sub("", complaint.message)
