"""Reads source without running it."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class FunctionBody:
    """A named function or method."""

    name: str  # after its classes, if the language tells them: `Cart::add`
    line: int
    is_empty: bool


@dataclass(frozen=True)
class Complexity:
    """The number of paths through one function, as McCabe counts them."""

    name: str  # empty if the function has none
    line: int
    branches: int


class Syntax(Protocol):
    """Each method is given a file's path, whose suffix tells the dialect, and its content.

    A language that can use a tree-sitter grammar gets all of this from `shared.grammar.TreeSitterSyntax`.
    """

    quotes_paths: bool = False  # a file's path can only stand on a line that has a quotation mark

    def meaning(self, path: str, source: bytes) -> object | None:
        """A value that is equal for sources that differ only in comments and layout. None if it does not parse."""

    def without_comments(self, path: str, source: bytes) -> str:
        """The source with its comments blanked. Lines keep their numbers."""

    def functions(self, path: str, source: bytes) -> list[FunctionBody]:
        """In the order of the source."""

    def complexities(self, path: str, source: bytes) -> list[Complexity] | None:
        """Of every function, in the order of the source. None if the file cannot be measured."""
