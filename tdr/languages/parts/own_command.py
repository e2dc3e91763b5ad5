"""Runs what the project's own test command, such as `make test`, does beyond TDR's run of its tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.results import TestRun


class StepSort(Enum):
    LISTS_TESTS = auto()  # it gives each test's result
    EXIT_CODE = auto()  # it tests something, and gives only an exit code
    STANDARD = auto()  # a linter or a coverage floor. If the base does not meet it either, that is only noted


@dataclass(frozen=True)
class FurtherStep:
    text: str  # as a person would type it in the repository's root
    sort: StepSort
    changes_folder: bool = False


class FurtherSteps(Protocol):
    """Those steps of one command that no other layer runs."""

    @property
    def steps(self) -> Sequence[FurtherStep]: ...

    @property
    def origin(self) -> str:
        """Where the command is defined, for people: "`make test` in Makefile"."""

    @property
    def unapproved_edits(self) -> tuple[str, ...]:
        """The files in which the change alters the command without permission. The base's command is then what runs."""

    async def run(self, commit: str) -> list[TestRun]:
        """One after another in one tree. A step that gives only an exit code has the one test `WHOLE_SUITE`."""

    async def named_paths(self) -> set[str]:
        """The base's files and folders that may hold the checks of the steps with only an exit code."""

    def rewritten_examples(self, files: Sequence[FileDiff]) -> dict[str, str]:
        """By path: what an edit does to the examples in a file that a step checks."""


class OwnCommand(Protocol):
    async def exists(self, change: Change, runs: CodeRunner) -> bool:
        """Whether the project has such a command. Nothing is run for this."""

    async def further_steps(self, change: Change, runs: CodeRunner) -> FurtherSteps:
        """NotApplicable if the other layers run all that the command does."""
