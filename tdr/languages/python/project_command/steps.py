"""A test command, as a list of steps."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from posixpath import join, normpath, relpath
from typing import Any, Literal, NamedTuple, Self

from tdr.encoding import decode
from tdr.languages.python.project_command import settings

ROOT = "@tdr-root@"  # stands for the repository's absolute path, which differs from tree to tree
_MAX_DEPTH = 12  # of scripts and targets that call each other


class Unreadable(Exception):
    """Only running this text can tell what it does."""


class Recipe(NamedTuple):
    """A piece of shell text that a target or a named script runs."""

    text: str
    variables: dict[str, str]  # exported to it


@dataclass(frozen=True)
class Step:
    """One program that the command runs."""

    kind: Literal["pytest", "unittest", "linter", "install", "report", "coverage_floor", "other"]
    words: tuple[str, ...]  # without wrappers such as `uv run`
    arguments: tuple[str, ...] = ()  # pytest's; or the folders and files that unittest is to look in
    variables: tuple[tuple[str, str], ...] = ()  # PATH holds only the folders that go before the usual ones
    folder: str = "."
    measured_by: tuple[str, ...] = field(default=(), compare=False)  # the `coverage run` that starts it, for `python`

    @property
    def text(self) -> str:
        """As a person would type it in the repository's root."""
        match self.words:
            case ("sh", "-c", script) if not self.variables:
                text = script
            case _:
                assignments = [_assignment(name, value) for name, value in self.variables]
                text = " ".join([*assignments, shlex.join(self.words)])
        if self.folder != ".":
            text = f"cd {shlex.quote(self.folder)} && {text}"
        return text.replace(ROOT, relpath(".", self.folder))


def _assignment(name: str, value: str) -> str:
    if name == "PATH":
        return f'PATH={shlex.quote(value)}:"$PATH"'
    return f"{name}={shlex.quote(value)}"


def variables_at(root: str, variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For a process in the tree at `root`, which must put TDR_PATH_FIRST before its PATH."""
    placed = {name: value.replace(ROOT, root) for name, value in variables}
    if "PATH" in placed:
        placed["TDR_PATH_FIRST"] = placed.pop("PATH")
    return placed


@dataclass(frozen=True)
class Command:
    source: str = ""  # the file that defines it; empty for the `test` setting
    text: str = ""  # how the project's people start it
    steps: tuple[Step, ...] = ()
    packages: tuple[str, ...] = ()  # that tox would install for it
    all_steps: tuple[Step, ...] = ()  # `steps`, with coverage reports and any call that the main run has taken over


@dataclass(frozen=True)
class Scope:
    """What a piece of a command is read in."""

    paths: Collection[str]
    files: Mapping[str, bytes]  # the contents of those that may define commands
    given: Mapping[str, str] = field(default_factory=dict)  # the variables of the `env` setting
    exported: Mapping[str, str] = field(default_factory=dict)
    folder: str = "."
    depth: int = 0
    measured_by: tuple[str, ...] = ()

    def text(self, path: str) -> str:
        return decode(self.files.get(path, b"")).replace("\r\n", "\n")

    def first_text(self, paths: Iterable[str]) -> str:
        """That of the first of these files that has any."""
        for path in paths:
            if self.text(path):
                return self.text(path)
        return ""

    def table(self, path: str, *keys: str) -> dict[str, Any]:
        return settings.read_settings_table(path, self.text(path), *keys)

    def locate(self, path: str) -> str:
        """From the repository's root."""
        if path.startswith(ROOT):
            return normpath(path.replace(ROOT, "."))
        return normpath(join(self.folder, path))

    def has(self, path: str) -> bool:
        """Whether the repository has this file or folder."""
        path = self.locate(path)
        return path == "." or any(other == path or other.startswith(f"{path}/") for other in self.paths)

    def exporting(self, variables: Mapping[str, str]) -> Self:
        return replace(self, exported={**self.exported, **variables})

    def inner(self, variables: Mapping[str, str] = {}) -> Self:
        """For what a piece of the command calls."""
        if self.depth > _MAX_DEPTH:
            raise Unreadable
        return replace(self.exporting(variables), depth=self.depth + 1)

    def as_written(self, *words: str) -> Step:
        variables = tuple(sorted(self.exported.items()))
        return Step("other", words, variables=variables, folder=self.folder, measured_by=self.measured_by)
