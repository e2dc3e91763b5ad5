"""Finding what has been edited in a tree."""

import asyncio
import filecmp
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tdr.workspace.attributes import PlainGit
from tdr.workspace.conversions import Converter
from tdr.workspace.objects import GITLINK, MAX_FILE_BYTES, Files, file_mode, split


@dataclass
class TreeEdits:
    """What differs from the last snapshot."""

    written: list[str]
    gone: list[str]
    originals: Path  # holds the earlier version of each written file that had one, as the tree had it

    def leave_out(self, paths: Collection[str]) -> None:
        self.written = [path for path in self.written if path not in paths]


@dataclass(frozen=True)
class EditFinder:
    git: PlainGit  # the tree's
    converter: Converter
    commit: str  # the last snapshot

    async def find(self, paths: Collection[str], scratch: Path) -> TreeEdits:
        """Among the tree's tracked and new `paths`. The originals are written in `scratch`."""
        files = await self.converter.files(self.commit)
        present = await asyncio.to_thread(_storable, self.git.work, paths)
        absent = set(paths).difference(present)
        gone = sorted(path for path in absent if _is_content(files, path))
        filtered = await self.converter.filtered(self.commit)
        touched = {*await touched_paths(self.git), *filtered}
        written = [path for path in present if path in touched or not _is_content(files, path)]
        # Git takes a file that was only touched for changed, if it is not stored as git would store it today.
        rewritten = [path for path in written if path in files and files[path].is_file]
        edits = TreeEdits(written, gone, await self.converter.check_out(self.commit, rewritten, scratch))
        edits.leave_out(await self._unchanged(rewritten, edits.originals, filtered))
        return edits

    async def _unchanged(self, paths: list[str], originals: Path, filtered: Collection[str]) -> set[str]:
        files = await self.converter.files(self.commit)
        same = await asyncio.to_thread(_same_in_both, self.git.work, originals, paths)
        for path in set(paths).intersection(filtered) - same:
            if await self._holds_stored_form(path, files[path].id):
                same.add(path)
        return same

    async def _holds_stored_form(self, path: str, id_: str) -> bool:
        """As after `git show HEAD:path > path`. A second pass through the filter would spoil it."""
        file = self.git.work / path
        if file.is_symlink() or file.stat().st_size > MAX_FILE_BYTES or not os.access(file, os.R_OK):
            return False
        return await self.git("hash-object", "--no-filters", "--", path) == id_


async def touched_paths(git: PlainGit) -> list[str]:
    """The tracked files that may have changed, going by their sizes and times."""
    return split(await git("diff-files", "-z", "--name-only", "--ignore-submodules"))


def is_same_file(file: Path, original: Path) -> bool:
    """In its bytes and its executable bit."""
    if file.is_symlink() or file_mode(file.stat()) != file_mode(original.stat()):
        return False
    filecmp.clear_cache()  # it goes by size and time
    return os.access(file, os.R_OK) and filecmp.cmp(file, original, shallow=False)


def replace_content(file: Path, content: bytes) -> None:
    """As a new file with the same mode: the old one may be read-only, or a hard link."""
    mode = file.stat().st_mode & 0o777
    file.unlink()
    file.write_bytes(content)
    file.chmod(mode)


def _is_content(files: Files, path: str) -> bool:
    """Whether the commit has a file or a link there."""
    return path in files and files[path].mode != GITLINK


def _same_in_both(root: Path, originals: Path, paths: list[str]) -> set[str]:
    return {path for path in paths if is_same_file(root / path, originals / path)}


def _storable(root: Path, paths: Collection[str]) -> list[str]:
    """Those that git can store: files and links, with no link among their folders."""
    storable = []
    for path in paths:
        file = root / path
        if os.path.realpath(file.parent) == str(file.parent) and (file.is_symlink() or file.is_file()):
            storable.append(path)
    return storable
