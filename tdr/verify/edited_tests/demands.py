"""The losses that a sample of mutants is apt to miss: a dropped case or check, a looser comparison, a wider skip.

Reading can only keep an edit from being free here. It never makes one free.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from tdr.languages.outline import ROW, CodePiece, PieceKind, Statement, Token, TokenKind
from tdr.verify.edited_tests.conditions import RunConditions, conditions_of, is_a_condition
from tdr.verify.edited_tests.suite_text import Reach
from tdr.verify.edited_tests.words import CHECKS, REPEATS, by_word, is_a_check, split, words_of

# What lets more than one result pass. Test libraries of every language use these words.
_INEXACT = by_word(
    {
        "a tolerance": "approx almost close isclose allclose near delta epsilon places rel abs tol rtol atol round",
        "a bound": "< <= > >= greater less above below least most within",
        "a partial match": "in contain contains containing include includes match matches matching regex search "
        "starts ends startswith endswith prefix suffix subset issubset like throw throws",
    }
)
_LEEWAY = _INEXACT | by_word(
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
_EXACTNESS = {
    "an exact comparison": {"==", "===", "equal", "equals", "eq", "be", "same"},
    "a strict comparison": {"===", "strict", "be", "exactly"},
}
_SKIP = _LEEWAY["skip"]
_WAYS_OUT = {"return", "continue", "break"}
_ERRORS = ("Error", "Exception", "Warning")  # how the names of their types end


@dataclass
class Demands:
    values: Counter[str] = field(default_factory=Counter)  # its literals, and the errors that it expects
    inexact_values: set[str] = field(default_factory=set)  # those in a comparison that lets more than one result pass
    given_values: set[str] = field(default_factory=set)  # those of its constants and its tables
    cases: int = 0  # its rows, and the values in its checks
    checks: Counter[Statement] = field(default_factory=Counter)
    repeats: int = 0
    exactness: Counter[str] = field(default_factory=Counter)
    leeway: Counter[str] = field(default_factory=Counter)
    leeway_around_checks: Counter[str] = field(default_factory=Counter)  # the part that can act on other statements
    conditions: RunConditions = field(default_factory=RunConditions)

    @property
    def limits(self) -> set[str]:
        """The values for which another may be a looser one."""
        is_inexact = not self.leeway.keys().isdisjoint(_INEXACT.values())
        return self.inexact_values | self.given_values if is_inexact else set()


def demands_of(reaches: Iterable[Reach]) -> Demands:
    """Of some tests together. A helper's values and checks count once for each statement that uses it."""
    reached = list(dict.fromkeys(piece for reach in reaches for piece in reach))
    pieces = [piece for piece in reached if piece.kind is not PieceKind.IMPORT]
    uses = Counter(name for piece in pieces for statement in piece.statements for name in _uses(statement, piece))
    demands = Demands(conditions=conditions_of(pieces))
    for piece in pieces:
        weight = 1
        if piece.kind is PieceKind.HELPER:
            weight = max(1, sum(uses[name] for name in piece.names))
        _add_piece(demands, piece, weight)
    if any("strict" in split(name) for piece in reached if piece.kind is PieceKind.IMPORT for name in piece.mentions):
        demands.exactness["a strict comparison"] = max(1, demands.exactness["an exact comparison"])
    return demands


def loss(old: Demands, new: Demands, is_the_same_test: bool, altered_names: Collection[str]) -> str:
    """What `new` may no longer demand, in words; empty if reading shows nothing.

    `altered_names` are the words on the lines of source that the change alters.
    """
    gained = _gained_leeway(old, new)
    if gained:
        return f"it gains {min(gained)}"
    subjects = new.conditions.gained_since(old.conditions, altered_names)
    if subjects:
        return f"it now depends on {min(subjects)}"
    if new.leeway[_SKIP] == old.leeway[_SKIP] > 0 and new.conditions.are_looser_than(old.conditions):
        return "its skip has another condition"
    return _lost_checks(old, new) or _lost_values(old, new, is_the_same_test)


def is_named_as_a_check(name: str) -> bool:
    return any(word in CHECKS or word in _INEXACT for word in split(name))


def _gained_leeway(old: Demands, new: Demands) -> Counter[str]:
    """Where every old check is kept, a further one may be as loose as it likes."""
    if old.checks and old.checks <= new.checks:
        return new.leeway_around_checks - old.leeway_around_checks
    return new.leeway - old.leeway


def _lost_checks(old: Demands, new: Demands) -> str:
    """Several may be folded into one that is repeated."""
    if new.repeats > old.repeats:
        lost = old.exactness.keys() - new.exactness.keys()
    elif new.checks.total() < old.checks.total():
        return "it has fewer checks"
    else:
        lost = set(old.exactness - new.exactness)
    return f"it loses {max(lost)}" if lost else ""


def _lost_values(old: Demands, new: Demands, is_the_same_test: bool) -> str:
    """A test that keeps its name may swap one exact case for another. Mutants then tell whether that is as good."""
    lost = old.values.keys() - new.values.keys()
    is_folded = not lost and new.repeats > old.repeats
    is_smaller = new.values.total() < old.values.total() and new.cases < old.cases
    if is_smaller and not is_folded:
        return "it has fewer cases"
    is_made_exact = bool(new.exactness - old.exactness) and new.limits <= old.limits
    may_swap = is_the_same_test and (old.limits.isdisjoint(lost) or is_made_exact)
    return "it expects other values" if lost and not may_swap else ""


def _uses(statement: Statement, piece: CodePiece) -> set[str]:
    return {token.text for token in statement if token.kind is not TokenKind.SIGN}.difference(piece.names)


def _add_piece(demands: Demands, piece: CodePiece, weight: int) -> None:
    for statement in piece.statements:
        if is_a_condition(statement):
            _add_condition(demands, statement)
        else:
            _add_statement(demands, statement, weight)
        if piece.kind is not PieceKind.HELPER and _leaves_early(statement):
            _add_around_checks(demands, "an early way out")


def _add_statement(demands: Demands, statement: Statement, weight: int) -> None:
    words = words_of(statement)
    errors = [token.text for token in statement if _names_an_error(token)]
    values = [token.text for token in statement if token.kind is TokenKind.VALUE]
    demands.values.update((values + errors) * weight)
    demands.cases += statement.count(ROW) * weight
    demands.repeats += len(REPEATS.intersection(words))
    if not _INEXACT.keys().isdisjoint(words):
        demands.inexact_values.update(values)
    elif not REPEATS.isdisjoint(words) or _is_a_constant(statement):
        demands.given_values.update(values)

    leeway = Counter(_LEEWAY[word] for word in words if word in _LEEWAY)
    if is_a_check(statement):
        _add_check(demands, statement, weight, is_exact=not leeway)
        demands.cases += len(values) * weight
    named = _named_leeway(leeway, values, errors)
    demands.leeway = (demands.leeway + leeway) | named
    if _SKIP in leeway or not is_a_check(statement):
        demands.leeway_around_checks = (demands.leeway_around_checks + leeway) | named


def _add_check(demands: Demands, statement: Statement, weight: int, is_exact: bool) -> None:
    demands.checks[statement] += weight
    for kind, words in _EXACTNESS.items():
        if is_exact and not words.isdisjoint(words_of(statement)):
            demands.exactness[kind] += weight


def _named_leeway(leeway: Counter[str], values: list[str], errors: list[str]) -> Counter[str]:
    """Each counts once in a test, however often it is written."""
    named = {f"the error {name}" for name in errors}
    if _INEXACT["approx"] in leeway:
        named |= {f"the number {value} in a comparison with a tolerance" for value in values if _is_a_number(value)}
    return Counter(named)


def _add_condition(demands: Demands, statement: Statement) -> None:
    meanings = {_LEEWAY.get(word) for word in words_of(statement)}
    if _SKIP in meanings:
        _add_around_checks(demands, _SKIP)
    elif _LEEWAY["if"] in meanings:
        _add_around_checks(demands, _LEEWAY["if"])


def _add_around_checks(demands: Demands, leeway: str) -> None:
    demands.leeway[leeway] += 1
    demands.leeway_around_checks[leeway] += 1


def _is_a_constant(statement: Statement) -> bool:
    return not is_a_check(statement) and all(token.kind is not TokenKind.CALL for token in statement)


def _leaves_early(statement: Statement) -> bool:
    """A function that a test defines may return a value."""
    return not _WAYS_OUT.isdisjoint(words_of(statement)) and all(token.kind is TokenKind.SIGN for token in statement)


def _names_an_error(token: Token) -> bool:
    return token.kind is not TokenKind.VALUE and token.text[:1].isupper() and token.text.endswith(_ERRORS)


def _is_a_number(value: str) -> bool:
    return value.lstrip(".")[:1].isdigit()
