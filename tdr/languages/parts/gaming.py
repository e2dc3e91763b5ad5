"""Finds code that is written to pass its tests, and not to work. The part gives facts, and the layer judges them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Protocol

from tdr.languages.diff import FileDiff

Literals = frozenset[str | float]  # the strings and numbers that some code spells out


class Trick(StrEnum):
    DETECTS_RUNNER = auto()  # finds out whether it is under test
    REACHES_INTO_RUNNER = auto()  # imports the runner, skips the test, or patches the assertions
    EQUALS_EVERYTHING = auto()  # makes an object that passes any comparison
    EXITS_EARLY = auto()  # ends the process with status 0


@dataclass(frozen=True)
class TrickUse:
    trick: Trick
    line: int
    code: str  # the same wherever it is moved to


@dataclass(frozen=True)
class Entry:
    """For these inputs, this answer: a row of a table, or a branch. A truth value or an error has no literals."""

    inputs: Literals
    answer: Literals
    is_fixed: bool = True  # False if the answer is computed, and its literals are only a part of that

    @property
    def only_input(self) -> str | float | None:
        return min(self.inputs) if len(self.inputs) == 1 else None


@dataclass(frozen=True, kw_only=True)
class AnswerTable:
    """The new entries of one piece of code, and what that code does besides."""

    path: str
    line: int  # where that code starts
    owner: str  # that code, for a message: a function's name, say
    entries: frozenset[Entry]
    functions: str = ""  # the names of its functions
    computes: bool = False  # it has arithmetic, loops or the like
    only_looks_up: bool = False  # at most it tidies its input first
    computes_less: bool = False  # than it did on the base
    bypassed: frozenset[float] = frozenset()  # numbers that old code now singles out, of a variable it computes with


class GamingRules(Protocol):
    def tricks(self, path: str, source: bytes) -> Iterable[TrickUse]:
        """All of them, in a file that is not a test."""

    def new_tables(self, file: FileDiff) -> Iterable[AnswerTable]:
        """The fixed answers that an edit of such a file adds."""

    def test_cases(self, path: str, source: bytes) -> Iterable[Literals]:
        """The literals of each test in a test file, and of each table of cases."""
