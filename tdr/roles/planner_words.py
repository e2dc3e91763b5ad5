"""Finding the planner's words, which are listed in planner_words.toml, in English and Chinese text."""

import re
import tomllib
from functools import cache
from importlib import resources
from typing import TypeVar

import msgspec

T = TypeVar("T")

_EDGE = r"(?:(?<![a-z0-9])|(?![a-z0-9]))"  # anywhere but inside a Latin word
_REFERENCE = re.compile(r"<(\w+)>")


class Vocabulary(msgspec.Struct, frozen=True):
    """Each table holds lists of words by name."""

    words: dict[str, str]
    urgency: dict[str, str] = {}  # the first that is found counts
    risks: dict[str, str] = {}
    traditional: str = ""  # pairs of a Traditional character and its Simplified form


def read_table(package: str, name: str, shape: type[T]) -> T:
    return msgspec.convert(tomllib.loads(resources.files(package).joinpath(name).read_text("utf-8")), shape)


@cache
def vocabulary() -> Vocabulary:
    return read_table("tdr.roles", "planner_words.toml", Vocabulary)


@cache
def pattern(name: str, around: str = "{}") -> re.Pattern[str]:
    """Matches any word of a list, standing in the place of `{}` in the regular expression `around`."""
    return re.compile(around.format(_any_of(name)), re.ASCII | re.IGNORECASE)


def find_word(name: str, text: str, around: str = "{}") -> str:
    """The first of a list's words in the text, as the text spells it."""
    found = pattern(name, around).search(fold(text))
    return text[found.start() : found.end()].strip() if found else ""


def cut(separator: re.Pattern[str], text: str) -> list[str]:
    """The pieces of the text between the separator's matches."""
    pieces, start = [], 0
    for found in separator.finditer(fold(text)):
        pieces.append(text[start : found.start()])
        start = found.end()
    return [*pieces, text[start:]]


def fold(text: str) -> str:
    """Traditional as Simplified, character for character, so that a match's position holds in both."""
    return text.translate(_simplified())


@cache
def _simplified() -> dict[int, str]:
    return {ord(pair[0]): pair[1] for pair in vocabulary().traditional.split()}


@cache
def _lists() -> dict[str, str]:
    own, of_languages = vocabulary(), read_table("tdr.languages", "request_words.toml", Vocabulary)
    return own.words | own.urgency | own.risks | of_languages.words


def _any_of(name: str) -> str:
    words = "|".join(_lists()[name].split())
    parts = _REFERENCE.split(words)  # the words' own text and the names of other lists, in turn
    parts[::2] = [part.replace("_", "[ -]") for part in parts[::2]]
    parts[1::2] = map(_any_of, parts[1::2])
    return f"(?:{_EDGE}(?:{''.join(parts)}){_EDGE})"
