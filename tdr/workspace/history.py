"""The git objects that a tree may read: those of its own commit's history, and no others.

The mirror also holds other tasks' attempts, other branches, and working trees with files that the user has deleted
since. So a sandbox never sees it. The history up to a commit of the user's is packed once, into an archive that trees
share read-only, and each tree gets what is newer in its own `.git`.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.sandbox.scratch import remove
from tdr.workspace.cache import age_in_days
from tdr.workspace.git import Git
from tdr.workspace.objects import quoted

FOLDER = "history"
_MOST_OWN_BYTES = 1 << 20  # a tree that would get more has a newer archive made
_MOST_PACKS = 16  # an archive links the packs of the one before, up to this many
_KEPT_DAYS = 7


@dataclass(frozen=True)
class Archive:
    """A git object folder with all that `commit` reaches."""

    commit: str
    folder: Path

    @property
    def packs(self) -> list[Path]:
        return list(self.folder.glob("pack/*.pack"))


@dataclass(frozen=True)
class _Tag:
    ref: str
    id: str
    annotates: str  # empty for a lightweight tag

    @property
    def commit(self) -> str:
        return self.annotates or self.id


@dataclass(frozen=True)
class History:
    mirror: Git
    settled: Callable[[str], Awaitable[str]]  # gives the ancestor of a commit on which later ones are likely to build
    partial: bool  # the mirror may lack old files

    async def give(self, commit: str, git_folder: Path) -> Path:
        """Put a commit's objects and tags into a tree's `.git`. Gives the archive that git there reads too."""
        own = git_folder / "objects"
        archive = await self._archive_below(commit) or await self._make(await self.settled(commit), None)
        await self._pack(commit, archive, own)
        if _size(own) > _MOST_OWN_BYTES:
            settled = await self.settled(commit)
            if not await self.mirror.is_ancestor(settled, archive.commit):
                archive = await self._make(settled, archive)
                remove(own)
                await self._pack(commit, archive, own)
        (own / "info").mkdir(parents=True, exist_ok=True)
        (own / "info/alternates").write_bytes(os.fsencode(f"{_alternate(archive.folder)}\n"))
        await self._give_tags(git_folder)
        if (self.mirror.folder / "shallow").exists():
            shutil.copy(self.mirror.folder / "shallow", git_folder)
        return archive.folder

    async def _give_tags(self, git_folder: Path) -> None:
        """Those of the commits that the tree has. Versioning tools read them."""
        (git_folder / "refs").mkdir(exist_ok=True)
        if not any(self.mirror.folder.glob("refs/tags/*")):
            return
        listing = await self.mirror("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/tags")
        tags = [_Tag(*line.split(" ")) for line in listing.split("\n") if line]
        own = {"GIT_OBJECT_DIRECTORY": str(git_folder / "objects")}
        found = await self.mirror(
            "cat-file", "--batch-check=%(objectname)", stdin=_lines(t.commit for t in tags), env=own
        )
        present = set(found.split("\n"))
        given = [tag for tag in tags if tag.commit in present]
        await self._copy(_lines(tag.id for tag in given if tag.annotates), git_folder / "objects")
        (git_folder / "packed-refs").write_bytes(_lines(f"{tag.id} {tag.ref}" for tag in given))

    @property
    def _root(self) -> Path:
        return self.mirror.folder.absolute() / FOLDER

    @property
    def _depth(self) -> str:
        """Ends an archive's name: when a shallow clone is deepened, the same commit reaches more."""
        shallow = self.mirror.folder / "shallow"
        ends = sorted(shallow.read_bytes().split()) if shallow.exists() else []
        return hashlib.sha256(b"".join(ends)).hexdigest()[:8]

    async def _archive_below(self, commit: str) -> Archive | None:
        """The newest archive that holds nothing outside this commit's history."""
        for folder in sorted(self._root.glob(f"*.{self._depth}"), key=_made, reverse=True):
            archive = Archive(folder.stem, folder)
            if _is_whole(archive) and await self._reaches(commit, archive.commit):
                os.utime(folder)
                return archive
        return None

    async def _reaches(self, commit: str, ancestor: str) -> bool:
        if commit == ancestor:
            return True
        status, _ = await self.mirror.raw("merge-base", "--is-ancestor", ancestor, commit, ok=(0, 1, 128))
        return status == 0

    async def _make(self, commit: str, below: Archive | None) -> Archive:
        """Safe when several processes make the same one at once."""
        self._root.mkdir(exist_ok=True)
        self._drop_unused()
        archive = Archive(commit, self._root / f"{commit}.{self._depth}")
        with tempfile.TemporaryDirectory(dir=self._root, prefix="new-") as folder:
            fresh = Path(folder, "objects")
            linked = below is not None and await self._reaches(commit, below.commit) and _link(below, fresh)
            await self._pack(commit, below if linked else None, fresh)
            (fresh / "contents").write_text(_contents(fresh))
            if archive.folder.exists() and not _is_whole(archive):
                remove(archive.folder)
            try:
                fresh.rename(archive.folder)
            except OSError:
                if not _is_whole(archive):
                    raise
        return archive

    def _drop_unused(self) -> None:
        for folder in self._root.iterdir():
            with suppress(OSError):
                if age_in_days(folder) > _KEPT_DAYS:
                    remove(folder)

    async def _pack(self, commit: str, below: Archive | None, objects: Path) -> None:
        """Store in `objects` what the commit reaches and the archive lacks."""
        (objects / "pack").mkdir(parents=True, exist_ok=True)
        if below is None:
            await self._copy(await self._list(commit), objects)
        elif commit != below.commit:
            ids = await self._list(commit, f"^{below.commit}")
            if self.partial:  # an older commit may have these files too, while the archive does not
                ids += await self._list(f"{commit}^{{tree}}", f"^{below.commit}^{{tree}}")
            await self._copy(ids, objects)

    async def _copy(self, ids: bytes, objects: Path) -> None:
        if not ids:
            return
        source = quoted(self.mirror.folder.absolute() / "objects")
        env = {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_ALTERNATE_OBJECT_DIRECTORIES": source}
        options = ("--quiet", "--non-empty", "--window=0", "--compression=1", "--delta-base-offset")
        await self.mirror("pack-objects", *options, objects / "pack/pack", stdin=ids, env=env)

    async def _list(self, *revisions: str) -> bytes:
        missing = "allow-any" if self.partial else "error"
        _, ids = await self.mirror.raw(
            "rev-list", "--objects", "--no-object-names", f"--missing={missing}", *revisions, "--"
        )
        return ids


def _lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


def _link(archive: Archive, objects: Path) -> bool:
    """False if it has too many packs, or the file system has no hard links."""
    if len(archive.packs) >= _MOST_PACKS:
        return False
    try:
        shutil.copytree(archive.folder / "pack", objects / "pack", copy_function=os.link)
    except OSError:
        remove(objects)
        return False
    return True


def _contents(objects: Path) -> str:
    return "".join(f"{file.name} {file.stat().st_size}\n" for file in sorted(objects.glob("pack/*")))


def _is_whole(archive: Archive) -> bool:
    try:
        return (archive.folder / "contents").read_bytes() == _contents(archive.folder).encode()
    except OSError:
        return False


def _made(folder: Path) -> float:
    try:
        return (folder / "contents").stat().st_mtime
    except OSError:
        return 0


def _size(objects: Path) -> int:
    return sum(file.stat().st_size for file in objects.glob("pack/*.pack"))


def _alternate(path: Path) -> str:
    """Quoted only where it must be: git's libraries, such as the one that aider uses, read no quotes."""
    return quoted(path) if "\n" in str(path) else str(path)
