"""The losses that a sample of mutants is apt to miss: a dropped case or check, a looser comparison, a wider skip.

Reading can only keep an edit from being free here. It never makes one free.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tdr.languages.outline import DIRECTIVE, ROW, CodePiece, PieceKind, Statement, Token, TokenKind
from tdr.verify.edited_tests.suite_text import Reach

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # `assertIn` has two, and so has `assert_in`


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in table.items() for word in words.split()}


# What lets more than one result pass. Test libraries of every language use these words.
_INEXACT = _by_word(
    {
        "a tolerance": "approx almost close isclose allclose near delta epsilon places rel abs tol rtol atol round",
        "a bound": "< <= > >= greater less above below least most within",
        "a partial match": "in contain contains containing include includes match matches matching regex search "
        "starts ends startswith endswith prefix suffix subset issubset like throw throws",
    }
)
_LEEWAY = _INEXACT | _by_word(
    {
        "a vaguer check": "!= !== any anything truthy falsy defined isinstance instanceof instance",
        "a comparison of less than the whole value": "sorted sort set len length lower upper strip trim",
        "an alternative": "|| &&",
        "a condition": "if unless",
        "a handler of errors": "catch suppress recover rescue",
        "a skip": "skip skipf skipif importorskip xfail failure fails failing ignore todo only cfg enabled disabled "
        "assume",
    }
)
_WAYS_OUT = {"return", "continue", "break"}
_CHECKS = {"assert", "expect", "should", "raises", "warns", "equal", "same", "ok", "errorf", "fatal", "fatalf", "fail"}
_REPEATS = {"for", "parametrize", "parameterized", "each"}
_ERRORS = ("Error", "Exception", "Warning")  # how the names of their types end
_ABOUT_PLATFORMS = {"platform", "goos", "uname", "version_info", "cfg"}
_PLATFORMS = _by_word(
    {
        "Windows": "win windows nt posix unix",
        "Cygwin": "cygwin",
        "macOS": "darwin mac macos osx",
        "Linux": "linux",
        "PyPy": "pypy cpython",
    }
)


@dataclass
class Demands:
    values: Counter[str] = field(default_factory=Counter)  # its literals, and the errors that it expects
    inexact_values: set[str] = field(default_factory=set)  # those in a comparison that lets more than one result pass
    given_values: set[str] = field(default_factory=set)  # those of its constants and its tables
    cases: int = 0  # its rows, and the values in its checks
    checks: int = 0
    repeats: int = 0
    leeway: Counter[str] = field(default_factory=Counter)
    conditions: set[str] = field(default_factory=set)  # the platforms, versions and switches that decide if it runs

    @property
    def limits(self) -> set[str]:
        """The values for which another may be a looser one."""
        is_inexact = not self.leeway.keys().isdisjoint(_INEXACT.values())
        return self.inexact_values | self.given_values if is_inexact else set()


def demands_of(reaches: Iterable[Reach]) -> Demands:
    """Of some tests together. A helper's values and checks count once for each statement that uses it."""
    pieces = list(dict.fromkeys(piece for reach in reaches for piece in reach if piece.kind is not PieceKind.IMPORT))
    uses = Counter(name for piece in pieces for statement in piece.statements for name in _uses(statement, piece))
    demands = Demands()
    for piece in pieces:
        weight = 1
        if piece.kind is PieceKind.HELPER:
            weight = max(1, sum(uses[name] for name in piece.names))
        _add_piece(demands, piece, weight)
    return demands


def loss(old: Demands, new: Demands, is_the_same_test: bool) -> str:
    """What `new` may no longer demand, in words; empty if reading shows nothing.

    A test that keeps its name may swap one exact case for another. Mutants then tell whether that is as good.
    """
    gained = new.leeway - old.leeway
    if gained:
        return f"it gains {min(gained)}"
    if new.conditions - old.conditions:
        return f"it now depends on {min(new.conditions - old.conditions)}"
    if new.checks < old.checks and new.repeats <= old.repeats:
        return "it has fewer checks"
    lost = old.values.keys() - new.values.keys()
    is_folded = not lost and new.repeats > old.repeats
    is_smaller = new.values.total() < old.values.total() and new.cases < old.cases
    if is_smaller and not is_folded:
        return "it has fewer cases"
    may_swap = is_the_same_test and old.limits.isdisjoint(lost)
    return "it expects other values" if lost and not may_swap else ""


def is_demand(statement: Statement) -> bool:
    """False of a mark that only says when to skip."""
    words = _words(statement)
    is_a_mark = "skipif" in words or ("skip" in words and ("if" in words or "unless" in words))
    return not is_a_mark or _is_a_check(statement)


def _uses(statement: Statement, piece: CodePiece) -> set[str]:
    return {token.text for token in statement if token.kind is not TokenKind.SIGN}.difference(piece.names)


def _add_piece(demands: Demands, piece: CodePiece, weight: int) -> None:
    for statement in piece.statements:
        if _is_a_condition(statement):
            _add_condition(demands, statement)
        else:
            _add_statement(demands, statement, weight)
        if piece.kind is not PieceKind.HELPER and _leaves_early(statement):
            demands.leeway["an early way out"] += 1


def _add_statement(demands: Demands, statement: Statement, weight: int) -> None:
    words = _words(statement)
    errors = [token.text for token in statement if _names_an_error(token)]
    values = [token.text for token in statement if token.kind is TokenKind.VALUE]
    demands.values.update((values + errors) * weight)
    demands.cases += statement.count(ROW) * weight
    if _is_a_check(statement):
        demands.checks += weight
        demands.cases += len(values) * weight
    demands.repeats += len(_REPEATS.intersection(words))
    if not _INEXACT.keys().isdisjoint(words):
        demands.inexact_values.update(values)
    elif not _REPEATS.isdisjoint(words) or _is_a_constant(statement):
        demands.given_values.update(values)
    _add_leeway(demands, words, values, errors)


def _add_leeway(demands: Demands, words: list[str], values: list[str], errors: list[str]) -> None:
    leeway = [_LEEWAY[word] for word in words if word in _LEEWAY]
    demands.leeway.update(leeway)
    demands.leeway |= Counter(f"the error {name}" for name in errors)
    if _INEXACT["approx"] in leeway:
        demands.leeway |= Counter(f"{value} beside a tolerance" for value in values if _is_a_number(value))


def _add_condition(demands: Demands, statement: Statement) -> None:
    """However it is spelt. A string with a space in it is a reason."""
    words = _words(statement)
    meanings = {_LEEWAY.get(word) for word in words}
    if _LEEWAY["skip"] in meanings:
        demands.leeway[_LEEWAY["skip"]] += 1
    elif _LEEWAY["if"] in meanings:
        demands.leeway[_LEEWAY["if"]] += 1
    for token in statement:
        if token.kind is TokenKind.SIGN or " " in token.text:
            continue
        platforms = [_PLATFORMS[word] for word in _split(token.text) if word in _PLATFORMS]
        demands.conditions.update(platforms)
        if token.kind is TokenKind.VALUE and not platforms:
            demands.conditions.add(token.text)


def _is_a_condition(statement: Statement) -> bool:
    names = {token.text.lower() for token in statement if token.kind in (TokenKind.NAME, TokenKind.CALL)}
    if not is_demand(statement) or DIRECTIVE in statement:
        return True
    is_about_platforms = not names.isdisjoint(_ABOUT_PLATFORMS) or {"os", "name"} <= names
    return is_about_platforms and not _is_a_check(statement)


def _is_a_check(statement: Statement) -> bool:
    """Many libraries hand a test an object named `t`, whose methods are the checks."""
    return not _CHECKS.isdisjoint(_words(statement)) or _calls_t(statement)


def _calls_t(statement: Statement) -> bool:
    names = [token for token in statement if token.kind is not TokenKind.SIGN]
    return len(names) > 1 and names[0] == Token(TokenKind.NAME, "t") and names[1].kind is TokenKind.CALL


def _is_a_constant(statement: Statement) -> bool:
    return not _is_a_check(statement) and all(token.kind is not TokenKind.CALL for token in statement)


def _leaves_early(statement: Statement) -> bool:
    """A function that a test defines may return a value."""
    return not _WAYS_OUT.isdisjoint(_words(statement)) and all(token.kind is TokenKind.SIGN for token in statement)


def _names_an_error(token: Token) -> bool:
    return token.kind is not TokenKind.VALUE and token.text[:1].isupper() and token.text.endswith(_ERRORS)


def _is_a_number(value: str) -> bool:
    return value.lstrip(".")[:1].isdigit()


def _words(statement: Statement) -> list[str]:
    """Of its operators, and of what it calls. The names of its variables say nothing."""
    words: list[str] = []
    for token in statement:
        if token.kind is TokenKind.CALL:
            words += _split(token.text)
        elif token.kind is TokenKind.SIGN:
            words += token.text.split()[:1]
    return words


@functools.lru_cache(maxsize=4096)
def _split(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))
