"""What decides whether a test runs. A run shows only that it does so here, so the rest must be read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from tdr.languages.edited_tests import skip_words
from tdr.languages.outline import DIRECTIVE, CodePiece, PieceKind, Statement, TokenKind
from tdr.verify.edited_tests.words import by_word, is_a_check, is_demand, split, words_of

_ABOUT_PLATFORMS = {"platform", "goos", "uname", "version_info"}
_PLATFORMS = by_word(
    {
        "Windows": "win windows nt posix unix",
        "Cygwin": "cygwin",
        "macOS": "darwin mac macos osx",
        "Linux": "linux",
        "PyPy": "pypy cpython",
    }
)


@dataclass
class RunConditions:
    subjects: set[str] = field(default_factory=set)  # the platforms, values and switches that they ask about
    flags: set[str] = field(default_factory=set)  # names from outside the tests that are taken for a platform's
    alternatives: int = 0

    def gained_since(self, old: "RunConditions", altered_names: Collection[str]) -> set[str]:
        """A flag is as good as its name only if the change leaves it alone."""
        return (self.subjects - old.subjects) | (self.flags - old.flags).intersection(altered_names)

    def are_looser_than(self, old: "RunConditions") -> bool:
        """As when `a and b` has become `a`, or `a or b`."""
        asks_less = bool(old.subjects - self.subjects) and self.alternatives == old.alternatives
        return asks_less or self.alternatives > old.alternatives


def is_a_condition(statement: Statement) -> bool:
    if not is_demand(statement) or DIRECTIVE in statement:
        return True
    names = {name.lower() for name in _names_in(statement)}
    is_about_platforms = not names.isdisjoint(_ABOUT_PLATFORMS) or {"os", "name"} <= names
    return (is_about_platforms or "cfg" in words_of(statement)) and not is_a_check(statement)


def conditions_of(pieces: Sequence[CodePiece]) -> RunConditions:
    """However they are spelt."""
    helpers = {name: piece for piece in pieces if piece.kind is PieceKind.HELPER for name in piece.names}
    statements = [statement for piece in pieces for statement in piece.statements]
    skips = _with_helpers([statement for statement in statements if not is_demand(statement)], helpers)
    conditions = RunConditions()
    for statement in {*skips, *filter(is_a_condition, statements)}:
        conditions.subjects.update(_platforms_and_values(statement))
        conditions.alternatives += words_of(statement).count("||")
    spelling = skip_words(pieces[0].path) if skips else ()
    for name in {name for statement in skips for name in _names_in(statement)} - helpers.keys():
        if _platforms_in(name):
            conditions.flags.add(name)
        elif name not in spelling:
            conditions.subjects.add(name)
    return conditions


def _with_helpers(statements: Iterable[Statement], helpers: dict[str, CodePiece]) -> list[Statement]:
    found, waiting = list(statements), dict(helpers)
    for statement in found:  # grows as names are followed
        for name in _names_in(statement) & waiting.keys():
            found += waiting.pop(name).statements
    return found


def _platforms_and_values(statement: Statement) -> set[str]:
    """A string with a space in it is a reason."""
    found = set()
    for token in statement:
        if token.kind is TokenKind.SIGN or " " in token.text:
            continue
        platforms = _platforms_in(token.text)
        found |= platforms
        if token.kind is TokenKind.VALUE and not platforms:
            found.add(token.text)
    return found


def _platforms_in(text: str) -> set[str]:
    return {_PLATFORMS[word] for word in split(text) if word in _PLATFORMS}


def _names_in(statement: Statement) -> set[str]:
    return {token.text for token in statement if token.kind in (TokenKind.NAME, TokenKind.CALL)}
