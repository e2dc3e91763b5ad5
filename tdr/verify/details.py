"""What layers record beside their findings, for the EVIDENCE page and for the code that acts on a verdict.

The field names are keys of evidence.json. A named tuple is stored as a row.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


class ChangedFile(NamedTuple):
    path: str
    role: str
    extent: str  # how much of it changed, in a few words


class EditedLine(NamedTuple):
    line: int  # on the base
    old: str
    new: str


@dataclass(frozen=True)
class ProtectedEdit:
    path: str
    unprotected: bool  # whether a person has allowed it
    rows: list[EditedLine]


@dataclass(frozen=True, kw_only=True)
class BoundaryDetails:
    paths: list[str] = field(default_factory=list)  # those that the change may not alter, and must be put back
    contract: list[ProtectedEdit] = field(default_factory=list)
    measured: list[str] = field(default_factory=list)  # files in which old tests are edited, and demand no less
    files: list[ChangedFile] = field(default_factory=list)


class ExcusedTest(NamedTuple):
    """A failing test that the change is not blamed for."""

    test: str
    why: str
    error: str


@dataclass(frozen=True, kw_only=True)
class SuiteDetails:
    green: bool = False  # no fault, other than those that a person may allow
    tests: dict[str, str] = field(default_factory=dict)  # each new or required test's id to its outcome
    output: str = ""  # of the test run, unless it was green
    excused: list[ExcusedTest] = field(default_factory=list)


class TestedFile(NamedTuple):
    path: str
    language: str
    runner: str


@dataclass(frozen=True, kw_only=True)
class RunnersDetails:
    runners: list[TestedFile] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class NewTestsDetails:
    not_run_here: list[str] = field(default_factory=list)  # new tests that are skipped, and not blamed for it


@dataclass(frozen=True, kw_only=True)
class CoverageDetails:
    uncovered: dict[str, list[int]] = field(default_factory=dict)  # path to the changed lines that no test runs


@dataclass(frozen=True, kw_only=True)
class MutantRecord:
    id: str
    path: str
    line: int
    diff: str
    reason: str = ""  # why it was dismissed as equivalent


@dataclass(frozen=True, kw_only=True)
class MutationDetails:
    survivors: list[MutantRecord] = field(default_factory=list)
    equivalent: list[MutantRecord] = field(default_factory=list)  # survivors that were dismissed
    added: list[MutantRecord] = field(default_factory=list)  # for a change of kind `tests`: those that only it kills
    kills: dict[str, int] = field(default_factory=dict)  # by kind of test: "example" and "property"
    controls: dict[str, str] = field(default_factory=dict)  # each control's name to how it ended
    decided_by_dismissal: bool = False  # the layer would fail if the dismissed mutants counted


# The layer that records each kind of details which is read back from evidence.json.
LAYER_OF: dict[type, str] = {
    BoundaryDetails: "boundary",
    SuiteDetails: "suite",
    RunnersDetails: "runners",
    CoverageDetails: "coverage",
    MutationDetails: "mutation",
}
