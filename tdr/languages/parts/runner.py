"""How a language's tests are found and run.

Inherit from these two protocols: a small language then writes only `find`, `name`, `command` and `run`.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tdr.languages.results import Cause, RunRequest, TestRun
from tdr.settings import Settings

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment
    from tdr.workspace.tree import Tree

MAX_REPORT_MIB = 64


class TestRunner(Protocol):
    """One project's way to run its tests. Make it a frozen dataclass: its `repr` is part of the key of cached runs."""

    @property
    def name(self) -> str:
        """For people, such as "pytest"."""

    @property
    def command(self) -> str:
        """Shell text with which a person or a model runs the tests."""

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        """Run the tests in a disposable tree, which it may write to. Whatever the tests do, it returns a result."""

    @property
    def framework(self) -> str:
        """In which tests must be written for `command` to find them. Empty for the language's usual one."""
        return ""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Of the source files whose coverage it can measure."""
        return ()

    def measures(self, path: str) -> bool:
        """Whether it can tell which lines of this source file ran."""
        return path.endswith(self.suffixes)

    @property
    def shuffles(self) -> bool:
        """Whether it obeys `RunRequest.seed`."""
        return False

    @property
    def isolates(self) -> bool:
        """Whether it gives each test file a process of its own, and obeys `RunRequest.alone`."""
        return False

    @property
    def property_library(self) -> str:
        """The library whose tests it marks with `TestResult.is_property`; empty if it marks none."""
        return ""


@dataclass(frozen=True)
class Listing:
    """What a finder sees of a project: the base's files, or the candidate's if the base has no tests."""

    paths: Collection[str]
    markers: Mapping[str, bytes]  # the contents of the finders' `markers` that exist
    settings: Settings
    touched: Collection[str] = ()  # the paths that the change writes or deletes; none if all the tests may matter


class RunnerFinder(Protocol):
    """A language's `runners` part."""

    def find(self, listing: Listing) -> TestRunner | None:
        """The runner of this language's tests. None if the repository has no project in it that TDR can run."""

    @property
    def markers(self) -> tuple[str, ...]:
        """The paths of the files whose contents it needs. `**/name` stands for that name in every folder."""
        return ()

    def for_command(self, command: str, listing: Listing) -> TestRunner | None:
        """Its own runner, if the `test` setting only calls that. It then sees more than the command's report shows."""
        return None

    def cause_of(self, message: str) -> Cause:
        """What an error's text means, if it is one of this language's."""
        return Cause.OTHER

    @property
    def advice(self) -> str:
        """For a user whose tests in this language it cannot run: `test` settings that work."""
        return ""


class TooLarge(ValueError):
    """A file that a run left is over the limit."""


def read_report(file: Path) -> bytes:
    """A file that a run left. Nothing if it is missing, or if the tests put a link or a pipe in its place."""
    if not file.is_file() or file.is_symlink():
        return b""
    size = file.stat().st_size
    if size > MAX_REPORT_MIB << 20:
        raise TooLarge(f"the report has {size >> 20} MiB, and the limit is {MAX_REPORT_MIB} MiB")
    return file.read_bytes()
