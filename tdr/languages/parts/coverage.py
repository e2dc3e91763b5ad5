"""Says which changed lines the tests must run."""

from dataclasses import dataclass
from typing import Protocol

from tdr.languages.diff import FileDiff
from tdr.languages.results import TestRun


@dataclass(frozen=True, kw_only=True)
class ChangedStatements:
    """Those of one file, each by its first line."""

    lines: frozenset[int]  # all that the tests must run
    in_functions: frozenset[int]  # those of them that an import alone does not run
    never_called: frozenset[int] = frozenset()  # the run counts them as covered, but they only define a function


class CoverageRules(Protocol):
    def changed_statements(self, file: FileDiff, run: TestRun) -> ChangedStatements:
        """`run` has the coverage of this file."""
