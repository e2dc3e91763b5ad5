"""The part of a language that the layer `types` asks."""

from typing import Protocol

from tdr.languages.diff import FileDiff
from tdr.languages.shared.checker import CheckedFiles, Checker


class TypeChecker(Protocol):
    @property
    def settings_files(self) -> tuple[str, ...]:
        """`PathGlobs` of the files that set up its tools. They are in `checker.runner.settings()`."""

    async def check_types(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        """Give `checker` the type checkers that the repository has set up. With none, no file is due.

        `files` are the language's changed files, deleted ones included. There may be none: see `ToolRunner.upstream`.
        """
