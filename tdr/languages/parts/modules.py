"""The names that a project's modules offer, and those that its other modules take from them.

One file a language, each with `offered`, `defined`, `uses` and `orphans`; `files` and `packages` serve all languages.
"""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Use:
    """One place where a file takes something from a module of the project."""

    path: str  # of that file
    module: str  # the module's path
    name: str  # empty for the module itself
    line: int
    unless_it_offers: str = ""  # if the module has this name, the file may hold that, and not the module
    by_star: bool = False  # the file takes all of the module's names, and reads this one, which may be another's


class Modules(Protocol):
    pass
