"""The part of a language that the layer `lint` asks."""

from typing import Protocol

from tdr.languages.diff import FileDiff
from tdr.languages.shared.checker import CheckedFiles, Checker


class Linter(Protocol):
    @property
    def settings_files(self) -> tuple[str, ...]:
        """`PathGlobs` of the files that set up its tools. They are in `checker.runner.settings()`."""

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        """Give `checker` the repository's linters and formatters, or with none a check for real errors.

        `files` are the language's changed files, deleted ones included.
        """
