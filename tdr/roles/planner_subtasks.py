"""Splitting a request into subtasks: the items of a list, or the steps around "then", if they ask for work.

People number their lists in ways that Markdown does not know, such as "1、" and "(2)", and on one line.
So a request is searched as prose.
"""

import re
import unicodedata

from tdr.roles.plan import PlannedSubtask
from tdr.roles.planner_kinds import asks_for_work, bare
from tdr.roles.planner_words import cut
from tdr.text import one_line

_FENCED = re.compile(r"(?s)```.*?```")
_ITEM_ON_ITS_LINE = re.compile(
    r"(?m)^(?P<indent>[ \t]*)(?:[-*+•][ \t]+(?:\[.\] )?|[(（]?\d{1,2}[.)、．）](?!\d)|[一二三四五六七八九十]、)"
)
_ITEM_IN_A_LINE = re.compile(r"(?<![^\s:：;；。，])[(（]?(?P<number>\d)[.)、．）](?!\d)")
_THEN = re.compile(
    r"(?i)(?:[,;.]|\band)\s+(?:then|after that|afterwards|finally)\b,?|然[后後]|接[着著]|[，,；;。]\s*最[后後]"
)


def subtasks_in(text: str) -> tuple[PlannedSubtask, ...]:
    """Half the items of a list must ask for work, and all the steps. A list of requirements stays one piece."""
    listed = _list_items(text)
    pieces = [piece.strip(" \t\n,;，；。") for piece in listed or cut(_THEN, text)]
    pieces = [piece for piece in pieces if one_line(piece)]
    asking = sum(asks_for_work(bare(unicodedata.normalize("NFKC", piece))) for piece in pieces)
    needed = len(pieces) / 2 if listed else len(pieces)
    if len(pieces) < 2 or asking < needed:
        return ()
    return tuple(_subtask(place, piece) for place, piece in enumerate(pieces))


def _list_items(text: str) -> list[str]:
    prose = _FENCED.sub(lambda block: "x" * len(block[0]), text)
    marks = _marks_of_lines(prose)
    if len(marks) < 2:
        marks = _marks_in_a_line(prose)
    if len(marks) < 2:
        return []
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    return [text[mark.end() : end] for mark, end in zip(marks, ends, strict=True)]


def _marks_of_lines(prose: str) -> list[re.Match[str]]:
    """Those of the outermost list."""
    marks = list(_ITEM_ON_ITS_LINE.finditer(prose))
    return [mark for mark in marks if len(mark["indent"]) <= len(marks[0]["indent"])]


def _marks_in_a_line(prose: str) -> list[re.Match[str]]:
    """They count only if they run 1, 2, 3."""
    marks = list(_ITEM_IN_A_LINE.finditer(prose))
    in_order = all(int(mark["number"]) == number for number, mark in enumerate(marks, 1))
    return marks if in_order else []


def _subtask(place: int, piece: str) -> PlannedSubtask:
    title = one_line(piece.partition("\n")[0], 72)
    return PlannedSubtask(place, title, "" if piece == title else piece)
