"""The part of a language whose tests may live in its source files."""

from collections.abc import Sequence
from typing import Protocol

from tdr.languages.diff import FileDiff


class InlineTests(Protocol):
    def without_tests(self, source: bytes) -> bytes:
        """A source file less its tests, and less what is there only for them."""

    def on_old_code(self, files: Sequence[FileDiff]) -> dict[str, str]:
        """By path: the base's code with the candidate's tests, of those changed source files whose tests differ."""
