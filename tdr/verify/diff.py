"""A change as the layers see it: each file's role, both contents, and the lines that are new."""

import difflib
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename, splitext

from tdr.verify.paths import Role, role_of
from tdr.workspace.mirror import Entry, Mirror


@dataclass(frozen=True)
class FileDiff:
    path: str
    role: Role
    old: bytes | None  # None if the file is new; a link's content is its target
    new: bytes | None  # None if it is deleted
    entry: Entry | None = None  # in the candidate
    moved: bytes | None = None  # of a new source file: the content of the deleted one that it continues

    @property
    def old_text(self) -> str:
        return (self.old or b"").decode("utf-8-sig", errors="replace")

    @property
    def new_text(self) -> str:
        return (self.new or b"").decode("utf-8-sig", errors="replace")

    @cached_property
    def lines(self) -> frozenset[int]:
        """The candidate's added or altered lines, from 1. Line endings do not count."""
        old, new = (self.old or self.moved or b"").splitlines(), (self.new or b"").splitlines()
        blocks = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 2000).get_matching_blocks()
        return frozenset(range(1, len(new) + 1)).difference(*(range(b + 1, b + size + 1) for _, b, size in blocks))


async def read_diff(mirror: Mirror, base: str, candidate: str) -> list[FileDiff]:
    changes = await mirror.changes(base, candidate)
    paths = [change.path for change in changes]
    old, new = await mirror.read_many(base, paths), await mirror.read_many(candidate, paths)
    files = [FileDiff(c.path, role_of(c.path), old.get(c.path), new.get(c.path), c.new) for c in changes]
    gone = [file for file in files if file.role == "source" and file.new is None]
    return [replace(f, moved=_source_of(f, gone)) if f.role == "source" and f.old is None else f for f in files]


def _source_of(file: FileDiff, gone: list[FileDiff]) -> bytes | None:
    """The deleted file of the same type and content, or else of the same name."""
    twins = [f for f in gone if f.old == file.new and splitext(f.path)[1] == splitext(file.path)[1]]
    return next((f.old for f in twins or gone if twins or basename(f.path) == basename(file.path)), None)
