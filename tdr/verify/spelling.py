"""Telling a table of words that stands in for a computation on their letters from a vocabulary.

Nothing in "red" says "#f00", so that must be looked up. That "banana" has three vowels can be worked out.
"""

import re
from collections.abc import Callable, Mapping

Answer = str | float | None  # None stands for a truth value too

_ABOUT_LETTERS = re.compile(
    r"palindrom|anagram|isogram|vowel|consonant|syllab|soundex|scrabble|caesar|rot_?13|pig_?latin|plurali[sz]e|"
    r"(camel|snake|kebab)_?case|to_?(camel|snake|kebab)|from_?roman|roman_?to",
    re.IGNORECASE,
)
_FILLER = re.compile(r"foo\w*|ba[rz]|quu?x|abc\w*|xyz|lorem|ipsum|([a-z])\1\1+\w*")
_ENDING = re.compile("e?s|ed|ing")
_COUNTS: tuple[Callable[[str], int], ...] = (
    len,
    lambda word: len(set(word)),
    lambda word: len(re.findall("[aeiou]", word)),
    lambda word: len(re.findall("[^aeiou]", word)),
    lambda word: sum(map(ord, word)),
)


def is_computable(name: str, table: Mapping[str, Answer]) -> bool:
    """Whether the function's name, a table of nonsense words, or one short rule for every answer gives it away."""
    if not (words := [word for word in table if len(word) > 2]):
        return False
    if _ABOUT_LETTERS.search(name) and 2 * len(words) >= len(table):
        return True
    if len(words) < 2:
        return False
    nonsense = 2 * sum(bool(_FILLER.fullmatch(word)) for word in words) > len(table)
    rules = (_is_palindrome, _is_inflected, _is_shifted)
    return nonsense or _is_counted(table) or any(all(rule(word, table[word]) for word in table) for rule in rules)


def _is_counted(table: Mapping[str, Answer]) -> bool:
    """Ranks such as low, medium and high can agree with a count by chance."""
    numbers = {answer for answer in table.values() if isinstance(answer, int | float)}
    ranks = len(numbers) < 2 or numbers <= set(range(len(table) + 1))
    return not ranks and any(all(count(word.lower()) == table[word] for word in table) for count in _COUNTS)


def _is_palindrome(word: str, answer: Answer) -> bool:
    return answer is None and word.lower() == word.lower()[::-1] and len(set(word)) > 1


def _is_inflected(word: str, answer: Answer) -> bool:
    """One is the other with a regular English ending."""
    if not isinstance(answer, str):
        return False
    short, long = sorted((word, answer), key=len)
    stems = (short, short + short[-1:], short.removesuffix("e"), re.sub("y$", "i", short))
    return any(long.startswith(stem) and _ENDING.fullmatch(long[len(stem) :]) for stem in stems)


def _is_shifted(word: str, answer: Answer) -> bool:
    """Every letter is moved the same way along the alphabet."""
    if not isinstance(answer, str) or len(answer) != len(word):
        return False
    return len({(ord(a) - ord(b)) % 26 for a, b in zip(word, answer, strict=True)}) == 1
