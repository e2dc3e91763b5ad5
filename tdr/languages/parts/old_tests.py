"""Tells an edit that only adds to a test from one that changes what it demands."""

from collections.abc import Collection, Sequence
from typing import Protocol

from tdr.languages.diff import FileDiff
from tdr.languages.outline import CodePiece
from tdr.workspace.mirror import Mirror

MORE_THAN_ADDED = "is altered, and not only added to"


class OldTests(Protocol):
    """A class that inherits from this needs only `weakening`. Layers ask through `languages.edited_tests`.

    A text result goes on from the file's path, as in "is deleted". It is empty if nothing is lost.
    """

    def weakening(self, file: FileDiff) -> str:
        """What an edit of a test file does besides adding to it. Both versions exist, and differ in meaning."""

    def outline(self, path: str, source: bytes) -> list[CodePiece] | None:
        """The file's tests and all else in it, in order. None if it does not parse: then no edit of it is measured."""
        return None

    def has_grown(self, old: CodePiece, new: CodePiece) -> bool:
        """Whether a piece is as it was, but for more statements and rows."""
        return False

    @property
    def shares_names(self) -> bool:
        """Whether a file may use the names of others without importing them."""
        return False

    @property
    def skip_words(self) -> Collection[str]:
        """The names that a skip and its question about the platform are spelt with. They say nothing of the answer."""
        return ()

    def inline_lines(self, path: str, source: bytes) -> list[range]:
        """The stretches of a source file that are test code and nothing else."""
        return []

    def rewritten_in_source(self, file: FileDiff, files: Sequence[FileDiff]) -> str:
        """The same for tests that the syntax of a source file shows. They may have moved to another of `files`."""
        return ""

    def rewritten_by_name(self, file: FileDiff, names: Collection[str]) -> str:
        """The same for the tests with these names, which a runner found in a source file."""
        return self.weakening(file)

    def affects_other_tests(self, file: FileDiff) -> bool:
        """Whether the new code of a test file could change what the tests of other files see."""
        return False

    def only_appends(self, file: FileDiff) -> bool:
        """Whether the edit only puts plain new tests after the old ones, which therefore run just as they did."""
        return False

    def defines_tests(self, path: str, source: bytes) -> bool:
        """Whether a file is seen to define a test, and not only helpers."""
        return False

    async def check_scripts(self, mirror: Mirror, commit: str) -> set[str]:
        """The paths of the project's own programs that its test command runs to judge the code."""
        return set()
