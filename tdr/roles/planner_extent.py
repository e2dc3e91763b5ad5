"""How large a request is. Stated numbers win over words such as "entire", and those over the kind's usual size."""

import re
from typing import NamedTuple

from tdr.roles.plan import Files, Size, files_of, size_of
from tdr.roles.planner_words import find_word, fold, pattern
from tdr.task import Kind

_ENGLISH = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_VALUES = {
    **{word: value for value, word in enumerate(_ENGLISH, 2)},
    **{character: value for value, character in enumerate("一两三四五六七八九十", 1)},
    "百": 100,
    "千": 1000,
}
_NUMERAL = rf"(\d[\d,]{{0,8}}k?|\b(?:{'|'.join(_ENGLISH)})|[两三四五六七八九十][百千]?|一[百千])\+?[ 多个-]*"
_STATED_LINES = re.compile(rf"{_NUMERAL}(?:lines?\b|loc\b|行)", re.ASCII | re.IGNORECASE)
_STATED_FILES = re.compile(
    rf"{_NUMERAL}(?:(?:[a-z]+ )?(?:files|modules)\b|文件|档案|模[块组])", re.ASCII | re.IGNORECASE
)
_LOOK_BACK = 30  # characters before a number, for words that change its meaning


class Extent(NamedTuple):
    size: Size
    files: Files
    words: str  # that set it, if any did


class _Stated(NamedTuple):
    number: int = 0
    words: str = ""


def estimate_extent(text: str, kind: Kind, pieces: int, changes_behaviour: bool) -> Extent:
    stated_lines = _largest(_STATED_LINES, text)
    stated_files = _largest(_STATED_FILES, text)
    huge = find_word("huge", text) if changes_behaviour else ""
    wide = huge or find_word("wide", text)
    several = find_word("several", text)
    has_several_parts = bool(several) or pieces > 2
    substantial = kind in (Kind.FEATURE, Kind.REFACTOR) and not find_word("tiny", text)

    files = stated_files.number or _guess_files(text, bool(wide), has_several_parts, substantial)
    lines = stated_lines.number or _guess_lines(bool(huge), files, substantial, changes_behaviour)
    words = stated_lines.words or stated_files.words or wide or several
    return Extent(size_of(lines), files_of(files), words)


def _guess_files(text: str, wide: bool, several: bool, substantial: bool) -> int:
    if wide:
        return 6
    named = len(set(pattern("file_name").findall(text)))
    if several or (substantial and not named):
        return max(named, 3)
    return max(named, 1)


def _guess_lines(huge: bool, files: int, substantial: bool, changes_behaviour: bool) -> int:
    if huge or (changes_behaviour and files > 20):
        return 1000
    if substantial or (changes_behaviour and files > 5):
        return 200
    return 1


def _largest(stated: re.Pattern[str], text: str) -> _Stated:
    """The largest such number that is about the change, and not about the program's data."""
    numbers = [_Stated()]
    for found in stated.finditer(fold(text)):
        before = text[max(0, found.start() - _LOOK_BACK) : found.start()]
        if find_word("counted_data", before, r"{}\D{{0,5}}$"):
            continue
        number = _value(found[1].lower())
        if find_word("exceeding", before, "{} ?$"):
            number += 1
        numbers.append(_Stated(number, text[found.start() : found.end()]))
    return max(numbers)


def _value(numeral: str) -> int:
    if numeral in _VALUES:
        return _VALUES[numeral]
    if numeral[0] in _VALUES:  # as 八百 is eight hundred
        return _VALUES[numeral[0]] * _VALUES[numeral[1]]
    return int(numeral.replace(",", "").replace("k", "000"))
