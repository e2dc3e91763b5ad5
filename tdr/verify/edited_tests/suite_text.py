"""One commit's test code, and which pieces of it each test rests on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from tdr.languages.edited_tests import shares_names
from tdr.languages.outline import CodePiece, PieceKind, Statement, TokenKind
from tdr.languages.paths import is_test_setup

Reach = Sequence[CodePiece]  # a test, and after it all the test code that acts when it runs
StatementFilter = Callable[[Statement], bool]


class SuiteText:
    def __init__(self, files: Mapping[str, Sequence[CodePiece]]) -> None:
        self.files = files
        self._by_name: dict[str, list[CodePiece]] = defaultdict(list)
        self._setup: dict[str, list[CodePiece]] = defaultdict(list)
        for piece in (piece for pieces in files.values() for piece in pieces):
            if piece.kind is PieceKind.SETUP:
                self._setup[piece.path].append(piece)
            if piece.kind is not PieceKind.TEST:
                for name in piece.names:
                    self._by_name[name].append(piece)
        self._words = {path: _words_outside_tests(pieces) for path, pieces in files.items()}

    @cached_property
    def tests(self) -> list[CodePiece]:
        return [piece for pieces in self.files.values() for piece in pieces if piece.kind is PieceKind.TEST]

    @cached_property
    def reaches(self) -> dict[CodePiece, Reach]:
        return {test: self.reach(test) for test in self.tests}

    @cached_property
    def reached(self) -> set[CodePiece]:
        """All that some test rests on."""
        return {piece for reach in self.reaches.values() for piece in reach}

    def reach(self, test: CodePiece, counts: StatementFilter | None = None) -> Reach:
        """In the order of first mention, and only through the statements that count.

        A piece with the test's own name is among them, since it may stand in for the test.
        """
        around = [piece for piece in self._setup[test.path] if test.lines.start in piece.scope]
        namesakes = [piece for piece in self._by_name[test.names[0]] if piece.full_name == test.full_name]
        found = list(dict.fromkeys([test, *around, *namesakes]))
        seen = set(found)
        for user in found:  # grows as names are followed
            for name in _mentions(user, counts):
                more = [piece for piece in self._definitions(name, user) if piece not in seen]
                found += more
                seen.update(more)
        return found

    def _definitions(self, name: str, user: CodePiece) -> list[CodePiece]:
        named = self._by_name.get(name, [])
        own = [piece for piece in named if piece.path == user.path]
        own = [piece for piece in own if user.lines.start in piece.scope] or own
        if any(piece.kind is not PieceKind.IMPORT for piece in own):
            return own
        return own + [piece for piece in named if self._is_lent(piece, user.path)]

    def _is_lent(self, piece: CodePiece, user: str) -> bool:
        return piece.kind is PieceKind.HELPER and piece.path != user and self.can_use(user, piece.path)

    def can_use(self, user: str, provider: str) -> bool:
        """Whether the provider is loaded unasked above the user, shares its package, or is named in it."""
        folder, file_name = posixpath.split(provider)
        if is_test_setup(provider) and user.startswith(folder):
            return True
        if shares_names(provider) and folder == posixpath.dirname(user):
            return True
        return file_name.partition(".")[0] in self._words[user]


def fingerprint(reach: Reach, counts: StatementFilter | None = None) -> tuple[object, ...]:
    """Equal for two tests that differ only in their place, their name, and what they call helpers and imports."""
    helpers = _numbered(reach, PieceKind.HELPER)
    own_names = _numbered(reach, PieceKind.IMPORT) | helpers
    parts: list[object] = []
    for piece in reach:
        parts.append(piece.kind)
        if piece.kind is not PieceKind.TEST:
            parts += [own_names.get(name, name) for name in piece.names]
        numbers = helpers if piece.kind is PieceKind.IMPORT else own_names
        for token in _tokens(piece, counts):
            is_a_name = token.kind in (TokenKind.NAME, TokenKind.CALL)
            parts.append(numbers.get(token.text, token) if is_a_name else token)
    return tuple(parts)


def _numbered(reach: Reach, kind: PieceKind) -> dict[str, tuple[PieceKind, int]]:
    names = dict.fromkeys(name for piece in reach if piece.kind is kind for name in piece.names)
    return {name: (kind, number) for number, name in enumerate(names)}


def _tokens(piece: CodePiece, counts: StatementFilter | None) -> Statement:
    if counts is None:
        return piece.tokens
    return tuple(token for statement in filter(counts, piece.statements) for token in statement)


def _mentions(piece: CodePiece, counts: StatementFilter | None) -> Iterable[str]:
    if counts is None:
        return piece.mentions
    return [token.text for token in _tokens(piece, counts) if token.kind is not TokenKind.SIGN]


def _words_outside_tests(pieces: Sequence[CodePiece]) -> set[str]:
    """Among them are the names of the files that it imports."""
    mentions = (mention for piece in pieces if piece.kind is not PieceKind.TEST for mention in piece.mentions)
    return {word for mention in mentions for word in re.split(r"[./]", mention)}
