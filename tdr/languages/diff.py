"""A change as the layers see it: each file's role, both contents, and the lines that are new."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename, splitext

from tdr.encoding import decode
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
        return language_of(self.path, self._last_content)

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
        return typed_path(self.path, self._last_content) if self.language else self.path

    @property
    def _last_content(self) -> bytes | None:
        return self.old if self.new is None else self.new

    @property
    def is_link(self) -> bool:
        return self.entry is not None and self.entry.mode == LINK

    @cached_property
    def old_text(self) -> str:
        return decode(self.old or b"")

    @cached_property
    def new_text(self) -> str:
        return decode(self.new or b"")

    @cached_property
    def lines(self) -> frozenset[int]:
        """The candidate's added or altered lines, from 1. Line endings do not count."""
        return frozenset(line for hunk in self.hunks for line in hunk.new)

    @cached_property
    def removed(self) -> frozenset[int]:
        """The base's lines that are gone or altered."""
        return frozenset(line for hunk in self.hunks for line in hunk.old)

    def is_removed_from(self, files: Iterable["FileDiff"]) -> bool:
        """Whether it is deleted, and none of the change's files continues it under another path."""
        return self.new is None and all(other.moved != self.old for other in files)


async def read_diff(mirror: Mirror, base: str, candidate: str) -> list[FileDiff]:
    changes = await mirror.changes(base, candidate)
    paths = [change.path for change in changes]
    old = await mirror.read_many(base, paths)
    new = await mirror.read_many(candidate, paths)
    files = []
    for change in changes:
        path = change.path
        files.append(FileDiff(path, role_of(path), old.get(path), new.get(path), change.new))
    deleted = [file for file in files if file.role == "source" and file.new is None]
    files = [replace(file, moved=_moved_content(file, deleted)) for file in files]
    aligned = await align([(file.before, file.new or b"") for file in files])
    return [replace(file, hunks=hunks) for file, hunks in zip(files, aligned, strict=True)]


def _moved_content(file: FileDiff, deleted: list[FileDiff]) -> bytes | None:
    """A new source file continues a deleted one of the same type and content, or else one of the same name."""
    if file.role != "source" or file.old is not None:
        return None
    for other in deleted:
        if other.old == file.new and splitext(other.path)[1] == splitext(file.path)[1]:
            return other.old
    for other in deleted:
        if basename(other.path) == basename(file.path):
            return other.old
    return None
