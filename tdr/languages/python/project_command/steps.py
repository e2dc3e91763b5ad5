"""A test command, as a list of steps."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from posixpath import join, normpath, relpath
from typing import Literal, Self

ROOT = "@tdr-root@"  # stands for the repository's absolute path, which differs from tree to tree


class Unreadable(Exception):
    """Only running this text can tell what it does."""


@dataclass(frozen=True)
class Step:
    """One program that the command runs."""

    kind: Literal["pytest", "unittest", "linter", "install", "report", "floor", "other"]
    words: tuple[str, ...]  # without wrappers such as `uv run`
    arguments: tuple[str, ...] = ()  # pytest's; or the folders and files that unittest is to look in
    variables: tuple[tuple[str, str], ...] = ()  # PATH holds only the folders that go before the usual ones
    folder: str = "."
    measured_by: tuple[str, ...] = field(default=(), compare=False)  # the `coverage run` that starts it, for `python`

    @property
    def text(self) -> str:
        """As a person would type it in the repository's root."""
        move = [] if self.folder == "." else ["cd", shlex.quote(self.folder), "&&"]
        variables = [_assignment(name, value) for name, value in self.variables]
        is_shell_text = self.words[:2] == ("sh", "-c") and len(self.words) == 3 and not variables
        text = " ".join([*move, *variables, self.words[2] if is_shell_text else shlex.join(self.words)])
        return text.replace(ROOT, relpath(".", self.folder))


def _assignment(name: str, value: str) -> str:
    return f'PATH={shlex.quote(value)}:"$PATH"' if name == "PATH" else f"{name}={shlex.quote(value)}"


def variables_at(root: str, variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For a process in the tree at `root`, which must put TDR_PATH_FIRST before its PATH."""
    return {"TDR_PATH_FIRST" if name == "PATH" else name: value.replace(ROOT, root) for name, value in variables}


@dataclass(frozen=True)
class Command:
    source: str = ""  # the file that defines it; empty for the `test` setting
    text: str = ""  # how the project's people start it
    steps: tuple[Step, ...] = ()
    packages: tuple[str, ...] = ()  # that tox would install for it
    whole: tuple[Step, ...] = ()  # `steps`, with coverage reports and any call that the main run has taken over


@dataclass(frozen=True)
class Scope:
    """What a piece of a command is read in."""

    paths: Collection[str]
    files: Mapping[str, bytes]  # the contents of those that may define commands
    given: Mapping[str, str] = field(default_factory=dict)  # the variables of the `env` setting
    exported: Mapping[str, str] = field(default_factory=dict)
    folder: str = "."
    depth: int = 0  # of scripts and targets that call each other
    measured_by: tuple[str, ...] = ()

    def text(self, path: str) -> str:
        return self.files.get(path, b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def locate(self, path: str) -> str:
        return normpath(path.replace(ROOT, ".") if path.startswith(ROOT) else join(self.folder, path))

    def has(self, path: str) -> bool:
        """Whether the repository has this file or folder."""
        path = self.locate(path)
        return path == "." or any(other == path or other.startswith(f"{path}/") for other in self.paths)

    def inner(self, variables: Mapping[str, str] = {}) -> Self:
        if self.depth > 12:
            raise Unreadable
        return replace(self, exported={**self.exported, **variables}, depth=self.depth + 1)

    def as_written(self, *words: str) -> Step:
        variables = tuple(sorted(self.exported.items()))
        return Step("other", words, variables=variables, folder=self.folder, measured_by=self.measured_by)
