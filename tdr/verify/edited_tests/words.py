"""What kind of statement one of test code is, by the words that test libraries of every language use."""

import functools
import re

from tdr.languages.outline import Statement, Token, TokenKind

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # `assertIn` has two, and so has `assert_in`

CHECKS = {"assert", "expect", "should", "raises", "warns", "equal", "same", "ok", "errorf", "fatal", "fatalf", "fail"}
REPEATS = {"for", "parametrize", "parameterized", "each"}


def by_word(table: dict[str, str]) -> dict[str, str]:
    """From each meaning's words to each word's meaning."""
    return {word: meaning for meaning, words in table.items() for word in words.split()}


def words_of(statement: Statement) -> list[str]:
    """Of its operators, and of what it calls. The names of its variables say nothing."""
    words: list[str] = []
    for token in statement:
        if token.kind is TokenKind.CALL:
            words += split(token.text)
        elif token.kind is TokenKind.SIGN:
            words += token.text.split()[:1]
    return words


@functools.lru_cache(maxsize=4096)
def split(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def is_a_check(statement: Statement) -> bool:
    """Many libraries hand a test an object named `t`, whose methods are the checks."""
    return not CHECKS.isdisjoint(words_of(statement)) or _calls_t(statement)


def _calls_t(statement: Statement) -> bool:
    names = [token for token in statement if token.kind is not TokenKind.SIGN]
    return len(names) > 1 and names[0] == Token(TokenKind.NAME, "t") and names[1].kind is TokenKind.CALL


def is_demand(statement: Statement) -> bool:
    """False of a mark that only says when to skip."""
    words = words_of(statement)
    is_a_mark = "skipif" in words or ("skip" in words and ("if" in words or "unless" in words))
    return not is_a_mark or is_a_check(statement) or not REPEATS.isdisjoint(words)
