"""A file of tests cut into pieces, in terms that every language has."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple


class TokenKind(Enum):
    NAME = auto()
    CALL = auto()  # a name that is called, or that names a member or an argument
    VALUE = auto()  # a literal. A string has no quotes
    SIGN = auto()  # an operator, a keyword or a bracket. Those that languages share are spelt as in C


class Token(NamedTuple):
    kind: TokenKind
    text: str


Statement = tuple[Token, ...]
ROW = Token(TokenKind.SIGN, "row")  # stands before each item of a list or a table
DIRECTIVE = Token(TokenKind.SIGN, "directive")  # stands before a comment that says where or how its file runs


class PieceKind(Enum):
    TEST = auto()
    HELPER = auto()  # a function, a fixture, a class or a constant. It acts on the code that names it
    IMPORT = auto()
    SETUP = auto()  # it acts on the tests around it unasked, as a hook or the head of their group does


@dataclass(frozen=True, kw_only=True, eq=False)
class CodePiece:
    path: str
    kind: PieceKind
    names: tuple[str, ...] = ()  # those that it binds; of a test, its name or its title
    groups: tuple[str, ...] = ()  # the names of the classes or suites around it, outermost first
    lines: range
    scope: range  # the lines of the innermost of those, or of the file
    statements: tuple[Statement, ...]  # less layout, comments, and the names of tests and groups
    syntax: object = None  # for its language's own use

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        return tuple(token for statement in self.statements for token in statement)

    @cached_property
    def mentions(self) -> tuple[str, ...]:
        """What could be the name of another piece, in order. A fixture may be asked for by a string."""
        return tuple(dict.fromkeys(token.text for token in self.tokens if token.kind is not TokenKind.SIGN))

    @property
    def full_name(self) -> tuple[str, ...]:
        return (self.path, *self.groups, *self.names)
