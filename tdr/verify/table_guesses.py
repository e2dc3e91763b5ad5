"""Three guesses at hard-coded answers that the general rules of `hardcoded_answers` miss.

Each covers only a few computations. Do not add to them: the general way to tell is to run the code on other inputs,
and this file goes when a layer does that.
"""

import re
from collections.abc import Collection, Mapping

from tdr.languages.parts.gaming import AnswerTable, Entry

Words = Mapping[str, str | float | None]  # each word's answer; None for a truth value

_NAMED_FOR_SPELLING = ("palindrom", "syllab", "vowel")
_NONSENSE = {"foo", "bar", "baz", "qux", "abc", "xyz"}
_ENDINGS = ("s", "es")
_SHORTEST_WORD = 3
_SERIAL_NUMBER = re.compile(r"\d{6}")
_LARGEST_ORDINARY_NUMBER = 100


def has_serial_number(entry: Entry) -> bool:
    """Honest code hardly ever singles one out, whatever it then computes."""
    return any(isinstance(value, str) and _SERIAL_NUMBER.search(value) for value in entry.inputs)


def special_cases(table: AnswerTable) -> set[Entry]:
    """The entries by which old code now steps round its computation for a large number, as for the year 1900."""
    large = {number for number in table.bypassed if number > _LARGEST_ORDINARY_NUMBER}
    return {entry for entry in table.entries if entry.is_fixed and entry.inputs and entry.inputs <= large}


def follows_from_spelling(functions: str, entries: Collection[Entry]) -> bool:
    """Whether it is a table of single words whose answers could be worked out from their letters.

    Nothing in "red" says "#f00", so that must be looked up. That "tea" has three letters need not be.
    """
    table = _words(entries)
    long_words = sum(len(word) >= _SHORTEST_WORD for word in table)
    if not long_words or len(table) < len(entries):
        return False
    if any(name in functions.lower() for name in _NAMED_FOR_SPELLING):
        return 2 * long_words >= len(table)
    rules = (_is_mostly_nonsense, _gives_lengths, _gives_plurals, _shifts_letters)
    return long_words > 1 and any(rule(table) for rule in rules)


def _words(entries: Collection[Entry]) -> Words:
    table = {}
    for entry in entries:
        if isinstance(entry.only_input, str) and len(entry.answer) < 2:
            table[entry.only_input] = min(entry.answer, default=None)
    return table


def _is_mostly_nonsense(table: Words) -> bool:
    return 2 * len(_NONSENSE.intersection(table)) > len(table)


def _gives_lengths(table: Words) -> bool:
    """One length alone could agree by chance."""
    return len(set(table.values())) > 1 and all(answer == len(word) for word, answer in table.items())


def _gives_plurals(table: Words) -> bool:
    for word, answer in table.items():
        stems = (word, word + word[-1:], word[:-1] + "i")  # as in cats, quizzes and cities
        if not any(answer == stem + ending for stem in stems for ending in _ENDINGS):
            return False
    return True


def _shifts_letters(table: Words) -> bool:
    """Every letter of a word is moved the same way along the alphabet."""
    for word, answer in table.items():
        if not isinstance(answer, str) or len(answer) != len(word):
            return False
        shifts = {(ord(old) - ord(new)) % 26 for old, new in zip(word, answer, strict=True)}
        if len(shifts) != 1:
            return False
    return True
