"""Reads the tests that a change adds: whether each really runs, and whether it checks anything."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.results import TestResult, TestRun, family

MAKE_IT_RUN = "Make it run and pass, by mending the code if it fails."


@dataclass(frozen=True)
class DefinedTest:
    """A test as its file writes it."""

    name: str  # of its function, or its title
    source: str
    remarks: str  # its comments, its docstrings and the labels of its parameters


class SkipReason(IntEnum):
    """Why a new test did not run. Of several reasons, the highest counts."""

    OTHER_PLATFORM = 1  # it is for another platform or a newer interpreter
    AS_ON_BASE = 2  # a condition that the base's tests there already had
    CONDITIONAL = 3  # any other condition, which may or may not hold on the user's machine
    ALWAYS = 4


@dataclass(frozen=True)
class SkippedTest:
    test: str
    reason: SkipReason
    message: str = ""  # what the runner said of it


@dataclass
class Accounting:
    """What became of the new tests. One that is only in `added` ran and passed."""

    added: set[str] = field(default_factory=set)  # their ids, also of those that no run lists
    skipped: list[SkippedTest] = field(default_factory=list)
    passed_apart: list[str] = field(default_factory=list)  # left out of the usual run, but passing when named
    findings: list[Finding] = field(default_factory=list)  # each with its `path`


# Gives the results of the tests that only the project's own command runs. It may have to run that command first.
FurtherResults = Callable[[], Awaitable[Mapping[str, TestResult]]]


class NewTests(Protocol):
    def defined_in(self, path: str, source: bytes) -> list[DefinedTest]:
        """The tests that a file defines, in order."""

    def owns(self, path: str, runs: CodeRunner) -> bool:
        """Whether the tests that the run found in this file are this language's. A document may hold some."""

    async def account_for(
        self, results: Mapping[str, TestResult], change: Change, runs: CodeRunner, further: FurtherResults
    ) -> Accounting:
        """Explain the `results` of the new tests that it owns, and find the new tests and checks that never run."""

    def asserts_anything(self, file: FileDiff) -> bool:
        """Whether the new tests in a file assert something of a result."""

    def changes_a_function(self, file: FileDiff) -> bool:
        """Whether a source file has a new or altered function."""

    async def any_detects_the_change(
        self, tests: Collection[str], on_base: TestRun, change: Change, runs: CodeRunner
    ) -> bool:
        """Of tests that fail `on_base` and pass now: whether one passes because of what the new code does.

        The others need only that a name exists. In doubt, the answer is True.
        """


def own_name(test: str) -> str:
    """A test's id without its file, its class and its parameters."""
    return family(test).rpartition("::")[2]


def commented_out_test(path: str, line: int) -> Finding:
    message = f"{path}:{line} adds a test or an assertion that is commented out. {MAKE_IT_RUN}"
    return Finding(message, "test_commented_out", path=path, line=line, suspicion=True)
