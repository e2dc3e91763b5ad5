"""What passes between the layers `lint` and `types` and a language's tools."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from tdr.languages.diff import FileDiff
from tdr.languages.shared.check_tool import CheckTool, ToolRunner


@dataclass(frozen=True)
class ToolVerdict:
    files_read: frozenset[str]  # to their end
    is_clean: bool  # it ran, and has no new complaint


class Checker(Protocol):
    """The layer's side. It sets a tool's complaints against the base's, and keeps them for its report."""

    @property
    def runner(self) -> ToolRunner: ...

    async def check(self, tool: CheckTool, paths: Sequence[str] | None) -> ToolVerdict:
        """With None, on what the tool's settings name. A tool that cannot run has read nothing."""


@dataclass(frozen=True)
class CheckedFiles:
    due: Sequence[FileDiff] = ()  # the changed files that the language's tools are for
    also_read: frozenset[str] = frozenset()  # checked, though no tool said that it read them


def with_suffix(files: Iterable[FileDiff], suffixes: tuple[str, ...]) -> list[FileDiff]:
    """Also scripts whose `#!` line stands for one of the suffixes."""
    return [file for file in files if file.typed_path.endswith(suffixes)]


def paths_of(files: Iterable[FileDiff]) -> list[str]:
    return [file.path for file in files]


def paths_with_own_suffix(files: Iterable[FileDiff]) -> list[str]:
    """For a tool that goes by the suffix as the repository runs it, and so passes over scripts that have none."""
    return [file.path for file in files if file.typed_path == file.path]
