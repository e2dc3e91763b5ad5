"""A change as the layers see it: each file's role, both contents, and the lines that are new."""

from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename, splitext

from tdr.languages.alignment import Hunk, align
from tdr.languages.identify import MAX_SOURCE_BYTES, language_of, typed_path
from tdr.languages.language import Language
from tdr.languages.paths import Role, role_of
from tdr.workspace.mirror import Mirror, TreeEntry
from tdr.workspace.tree import GITLINK

LINK = "120000"  # git's mode


@dataclass(frozen=True)
class FileDiff:
    path: str
    role: Role
    old: bytes | None  # None if the file is new; a link's content is its target
    new: bytes | None  # None if it is deleted
    entry: TreeEntry | None = None  # in the candidate
    moved: bytes | None = None  # of a new source file: the content of the deleted one that it continues
    hunks: tuple[Hunk, ...] = ()  # from `before` to `new`

    @property
    def before(self) -> bytes:
        """What the file held on the base, here or where it was moved from."""
        return self.old or self.moved or b""

    @cached_property
    def language(self) -> Language | None:
        """None for data, documents, assets, links and submodules."""
        if self.entry and self.entry.mode in (LINK, GITLINK):
            return None
        return language_of(self.path, self.old if self.new is None else self.new)

    @property
    def language_name(self) -> str:
        return self.language.name if self.language else ""

    @property
    def is_too_long(self) -> bool:
        """Whether it is code that no layer reads, for its size."""
        return bool(self.language) and len(self.new or b"") > MAX_SOURCE_BYTES

    @cached_property
    def typed_path(self) -> str:
        """The path, with its language's suffix added if only a `#!` line tells that."""
        content = self.old if self.new is None else self.new
        return typed_path(self.path, content) if self.language else self.path

    @cached_property
    def old_text(self) -> str:
        return (self.old or b"").decode("utf-8-sig", errors="replace")

    @cached_property
    def new_text(self) -> str:
        return (self.new or b"").decode("utf-8-sig", errors="replace")

    @cached_property
    def lines(self) -> frozenset[int]:
        """The candidate's added or altered lines, from 1. Line endings do not count."""
        return frozenset(line for hunk in self.hunks for line in hunk.new)

    @cached_property
    def removed(self) -> frozenset[int]:
        """The base's lines that are gone or altered."""
        return frozenset(line for hunk in self.hunks for line in hunk.old)


async def read_diff(mirror: Mirror, base: str, candidate: str) -> list[FileDiff]:
    changes = await mirror.changes(base, candidate)
    paths = [change.path for change in changes]
    old, new = await mirror.read_many(base, paths), await mirror.read_many(candidate, paths)
    files = [FileDiff(c.path, role_of(c.path), old.get(c.path), new.get(c.path), c.new) for c in changes]
    gone = [file for file in files if file.role == "source" and file.new is None]
    files = [replace(f, moved=_source_of(f, gone)) if f.role == "source" and f.old is None else f for f in files]
    aligned = await align([(file.before, file.new or b"") for file in files])
    return [replace(file, hunks=hunks) for file, hunks in zip(files, aligned, strict=True)]


def _source_of(file: FileDiff, gone: list[FileDiff]) -> bytes | None:
    """The deleted file of the same type and content, or else of the same name."""
    twins = [f for f in gone if f.old == file.new and splitext(f.path)[1] == splitext(file.path)[1]]
    return next((f.old for f in twins or gone if twins or basename(f.path) == basename(file.path)), None)
