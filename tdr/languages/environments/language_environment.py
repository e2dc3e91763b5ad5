"""What one language adds to a test environment."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr.languages.environments.extra_files import InstalledFolder
from tdr.languages.environments.installer import Installer
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree

_SAYS_ABSENT = re.compile(
    r"\b(not (installed|available|found)|unavailable|cannot be found|missing|require[sd]?|needs?|install)\b",
    re.IGNORECASE,
)
_PACKAGE_WORD = re.compile(r"(?<![\w./-])(?:@[\w.-]+/)?\w[\w-]*(?![\w/-]|\.\w)")


@dataclass(frozen=True, kw_only=True)
class EnvironmentRequest:
    installer: Installer
    approved: Sequence[str]  # further requirements for the project, without their registry's prefix
    tools: Sequence[str]  # the same for TDR's own tools; the project's copies come first
    is_claimed: bool  # this language's builder says that the repository is its project
    is_claimed_by_others: bool
    installed: Sequence[InstalledFolder]  # what the languages before it installed, as by a `setup` command


@dataclass(frozen=True, kw_only=True)
class ProcessAccess:
    """What a language gives to each process that runs in a tree."""

    variables: Mapping[str, str] = field(default_factory=dict)
    path: Sequence[Path] = ()  # before the machine's PATH
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    binds: Mapping[Path, Path] = field(default_factory=dict)

    @staticmethod
    def of_all(accesses: Sequence["ProcessAccess"]) -> "ProcessAccess":
        """Of two values for one variable, the later counts."""
        return ProcessAccess(
            variables={name: value for each in accesses for name, value in each.variables.items()},
            path=[folder for each in accesses for folder in each.path],
            read=[path for each in accesses for path in each.read],
            write=[path for each in accesses for path in each.write],
            binds={inside: outside for each in accesses for inside, outside in each.binds.items()},
        )


@dataclass(frozen=True, kw_only=True)
class LanguageEnvironment:
    """This one adds nothing. A language's subclass overrides what it needs."""

    key: object = None  # changes whenever the same tree could give other results
    description: Sequence[str] = ()  # phrases for the evidence
    lacks: frozenset[str] = frozenset()  # the packages that the project declares anywhere and this does not have
    shortfall: str = ""  # how it is less than the project asks for, so that any test may fail by it; with the cure
    files: Mapping[str, Path] = field(default_factory=dict)  # to copy into each tree
    installed: Sequence[InstalledFolder] = ()  # for the languages after it

    def version_of(self, package: str) -> str:
        """Empty if the package is not here, or is another language's."""
        return ""

    def explains(self, message: str) -> str:
        """The package in `lacks` that accounts for a failed or skipped test's message, or "" if none does."""
        return ""

    def still_valid(self, files: Mapping[str, Path], entries: Mapping[str, TreeEntry]) -> Mapping[str, Path]:
        """Those of the files to copy that suit a commit with these entries. May raise EnvironmentFault."""
        return files

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        """Finish a new tree. Runs in a thread. Whatever it adds belongs in `tree.ignored`."""

    async def before_run(self, tree: Tree) -> None:
        """Bring what is built from the tree's files up to date with them. May raise EnvironmentFault."""

    def access(self, tree: Tree) -> ProcessAccess:
        return ProcessAccess()

    def command(self, argv: list[str]) -> list[str]:
        """A command that was written for the user's checkout, as it must run here."""
        return argv


def stamps(paths: Iterable[Path]) -> list[tuple[Path, int, int]]:
    """For a key that changes when one of these files or folders does."""
    return [(path, path.lstat().st_mtime_ns, path.lstat().st_size) for path in paths]


def words_said_absent(message: str) -> Iterator[str]:
    """The words that could name a package in a project's own prose, such as "needs numpy"."""
    for line in message.splitlines():
        is_assertion = line.lstrip("E ").startswith(("assert", "AssertionError"))
        if _SAYS_ABSENT.search(line) and not is_assertion:
            yield from _PACKAGE_WORD.findall(line[:500])
