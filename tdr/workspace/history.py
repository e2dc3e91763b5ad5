"""The git objects that a tree may read: those of its own commit's history, and no others.

The mirror also holds other tasks' attempts, other branches, and working trees with files that the user has deleted
since. So a sandbox never sees it. The history up to a commit of the user's is packed once, into an archive that trees
share read-only, and each tree gets what is newer in its own `.git`.
"""

import asyncio
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import entered_in_thread, finish_in_thread
from tdr.sandbox.scratch import remove
from tdr.workspace import partial_clone
from tdr.workspace.archives import ArchiveStore, HistoryArchive
from tdr.workspace.conversions import Converter
from tdr.workspace.git import Git
from tdr.workspace.listings import Listings
from tdr.workspace.objects import as_lines, quoted

_MOST_OWN_BYTES = 1 << 20  # a tree that would get more has a newer archive made


@dataclass(frozen=True)
class _Tag:
    ref: str
    id: str
    annotates: str  # empty for a lightweight tag

    @property
    def commit(self) -> str:
        return self.annotates or self.id


@dataclass(frozen=True)
class TreeHistory:
    mirror: Git
    listings: Listings
    converter: Converter  # it knows which commits are the user's

    async def install(self, commit: str, git_folder: Path) -> Path:
        """Put a commit's objects and tags into a tree's `.git`. Gives the archive that git there reads too."""
        own = git_folder / "objects"
        archive = await self._archive_below(commit)
        if not archive:
            archive = await self._make_archive(await self._shared_ancestor(commit), None)
        await self._pack(commit, archive, own)
        if await asyncio.to_thread(_size, own) > _MOST_OWN_BYTES:
            shared = await self._shared_ancestor(commit)
            if not await self.mirror.is_ancestor(shared, archive.commit):
                archive = await self._make_archive(shared, archive)
                await finish_in_thread(remove, own)
                await self._pack(commit, archive, own)
        await finish_in_thread(self._write_settings, git_folder, archive)
        await self._install_tags(git_folder)
        return archive.folder

    def _write_settings(self, git_folder: Path, archive: HistoryArchive) -> None:
        (git_folder / "refs").mkdir(exist_ok=True)
        (git_folder / "objects/info").mkdir(exist_ok=True)
        (git_folder / "objects/info/alternates").write_bytes(as_lines([_alternate(archive.folder)]))
        if (self.mirror.folder / "shallow").exists():
            shutil.copy(self.mirror.folder / "shallow", git_folder)

    async def _shared_ancestor(self, commit: str) -> str:
        """The commit to archive for this one: the last of the user's, on which other trees are likely to build."""
        shared = await self.converter.last_users_commit(commit) or commit
        await self.listings.complete(shared)
        return shared

    async def _install_tags(self, git_folder: Path) -> None:
        """Those of the commits that the tree has. Versioning tools read them."""
        if not await asyncio.to_thread(self._has_tags):
            return
        listing = await self.mirror("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/tags")
        tags = [_Tag(*line.split(" ")) for line in listing.split("\n") if line]
        own = {"GIT_OBJECT_DIRECTORY": str(git_folder / "objects")}
        commits = as_lines(tag.commit for tag in tags)
        found = await self.mirror("cat-file", "--batch-check=%(objectname)", stdin=commits, env=own)
        present = set(found.split("\n"))
        given = [tag for tag in tags if tag.commit in present]
        await self._copy(as_lines(tag.id for tag in given if tag.annotates), git_folder / "objects")
        refs = as_lines(f"{tag.id} {tag.ref}" for tag in given)
        await finish_in_thread((git_folder / "packed-refs").write_bytes, refs)

    def _has_tags(self) -> bool:
        return any(self.mirror.folder.glob("refs/tags/*"))

    @property
    def _archives(self) -> ArchiveStore:
        return ArchiveStore(self.mirror.folder)

    @property
    def _may_lack_old_files(self) -> bool:
        return partial_clone.source_of(self.mirror) is not None

    async def _archive_below(self, commit: str) -> HistoryArchive | None:
        """The newest archive that holds nothing outside this commit's history."""
        for archive in await asyncio.to_thread(self._archives.newest_first):
            if await self._reaches(commit, archive.commit):
                archive.mark_used()
                return archive
        return None

    async def _reaches(self, commit: str, ancestor: str) -> bool:
        if commit == ancestor:
            return True
        status, _ = await self.mirror.raw("merge-base", "--is-ancestor", ancestor, commit, ok=(0, 1, 128))
        return status == 0

    async def _make_archive(self, commit: str, older: HistoryArchive | None) -> HistoryArchive:
        """It shares the packs of an older one where it can."""
        archives = self._archives
        await finish_in_thread(archives.make_room)
        async with entered_in_thread(tempfile.TemporaryDirectory(dir=archives.folder, prefix="new-")) as folder:
            fresh = Path(folder, "objects")
            linked = None
            if older and await self._reaches(commit, older.commit) and await finish_in_thread(older.link_into, fresh):
                linked = older
            await self._pack(commit, linked, fresh)
            return await finish_in_thread(archives.add, commit, fresh)

    async def _pack(self, commit: str, below: HistoryArchive | None, objects: Path) -> None:
        """Store in `objects` what the commit reaches and the archive lacks."""
        (objects / "pack").mkdir(parents=True, exist_ok=True)
        if below is None:
            await self._copy(await self._list(commit), objects)
        elif commit != below.commit:
            ids = await self._list(commit, f"^{below.commit}")
            if self._may_lack_old_files:  # an older commit may have these files too, while the archive does not
                ids += await self._list(f"{commit}^{{tree}}", f"^{below.commit}^{{tree}}")
            await self._copy(ids, objects)

    async def _copy(self, ids: bytes, objects: Path) -> None:
        if not ids:
            return
        source = quoted(self.mirror.objects)
        env = {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_ALTERNATE_OBJECT_DIRECTORIES": source}
        options = ("--quiet", "--non-empty", "--window=0", "--compression=1", "--delta-base-offset")
        await self.mirror("pack-objects", *options, objects / "pack/pack", stdin=ids, env=env)

    async def _list(self, *revisions: str) -> bytes:
        missing = "allow-any" if self._may_lack_old_files else "error"
        _, ids = await self.mirror.raw(
            "rev-list", "--objects", "--no-object-names", f"--missing={missing}", *revisions, "--"
        )
        return ids


def _size(objects: Path) -> int:
    return sum(file.stat().st_size for file in objects.glob("pack/*.pack"))


def _alternate(path: Path) -> str:
    """Quoted only where it must be: git's libraries, such as the one that aider uses, read no quotes."""
    return quoted(path) if "\n" in str(path) else str(path)
