"""The names that a project's modules offer, and those that its other files take from them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner


@dataclass(frozen=True)
class Use:
    """One place where a file takes something from a module of the project."""

    path: str  # of that file
    module: str  # the module's path
    name: str  # empty for the module itself
    line: int
    unless_it_offers: str = ""  # if the module has this name, the file may hold that, and not the module
    by_star: bool = False  # the file takes all of the module's names, and reads this one, which may be another's


class UndefinedName(NamedTuple):
    name: str
    line: int


class Modules(Protocol):
    """`paths` are all the files of the commit. A class that inherits from this needs only the first five methods."""

    manifests: tuple[str, ...] = ()  # the names of manifests that `uses` reads too

    def import_name(self, path: str) -> str:
        """A word that every import of this module holds."""

    def offered(self, path: str, source: bytes, paths: Collection[str]) -> set[str] | None:
        """The names that other files can take from a module; None if only running it would tell."""

    def defined(self, path: str, source: bytes) -> set[str]:
        """The names that it is seen to define at its top level, whatever else it may offer."""

    def uses(self, path: str, source: bytes, paths: Collection[str]) -> Iterable[Use]:
        """What a file takes from the modules among `paths`."""

    def undefined(self, path: str, old: bytes, new: bytes) -> Iterable[UndefinedName]:
        """The names that an edit leaves in use in a file, which the file does not define."""

    def is_supplied(self, module: str, manifests: Sequence[FileDiff]) -> bool:
        """Whether imports of a deleted module now lead to a library. `manifests` are the changed ones."""
        return False

    def is_built(self, name: str, gitignore: str) -> bool:
        """Whether a name is that of a module which git ignores, and the build writes."""
        return False

    async def import_cycles(self, files: Sequence[FileDiff], change: Change, runner: CodeRunner) -> list[Finding]:
        """A finding for each of these changed files that a new circle of imports keeps from loading."""
        return []
