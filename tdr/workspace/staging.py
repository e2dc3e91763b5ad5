"""Putting a tree's edits into its index, as the user's `git add` would. What cannot be stored so is left as it was."""

import asyncio
from dataclasses import dataclass

from tdr.errors import EnvironmentFault
from tdr.workspace import lfs
from tdr.workspace.attributes import PlainGit
from tdr.workspace.conversions import Converter
from tdr.workspace.edits import TreeEdits
from tdr.workspace.git import GitError
from tdr.workspace.objects import index_info, joined, oversized, too_large


@dataclass(frozen=True)
class UnstoredFile:
    """A written file that could not be stored."""

    path: str
    why: str
    fault: bool  # of the user's set-up, so that no other edit would help


@dataclass(frozen=True)
class Stager:
    git: PlainGit  # the tree's
    converter: Converter
    commit: str  # the last snapshot

    async def stage(self, edits: TreeEdits) -> list[UnstoredFile]:
        unstored = await self._too_large(edits.written)
        large = {file.path for file in unstored}
        written = [path for path in edits.written if path not in large]
        filters, refused = await self.converter.filters_for(self.commit, self.git.work, written, edits.gone)
        unstored += [UnstoredFile(path, why, fault=True) for path, why in refused.items()]
        await self._remove([path for path in edits.gone if path not in refused])
        unstored += await self._add([path for path in written if path not in filters and path not in refused])
        unstored += await self._add_filtered(filters)
        return unstored

    async def _too_large(self, paths: list[str]) -> list[UnstoredFile]:
        """A file in Git LFS may have any size."""
        sizes = await asyncio.to_thread(oversized, self.git.work, paths)
        filters = await self.converter.attribute("filter", await self.converter.files(self.commit), sizes)
        outside_lfs = [path for path in sizes if filters.get(path) != lfs.NAME]
        return [UnstoredFile(path, too_large(path, sizes[path]), fault=False) for path in outside_lfs]

    async def _remove(self, paths: list[str]) -> None:
        if paths:
            await self.git("update-index", "-z", "--force-remove", "--stdin", stdin=joined(paths))

    async def _add(self, paths: list[str]) -> list[UnstoredFile]:
        """One file that git cannot read or convert must not cost the others, so a failed batch is halved."""
        if not paths:
            return []
        try:
            await self.git("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(paths))
        except GitError as error:
            if len(paths) == 1:
                return [UnstoredFile(paths[0], f"Git cannot store {paths[0]}: {error.said}", fault=False)]
            middle = len(paths) // 2
            return await self._add(paths[:middle]) + await self._add(paths[middle:])
        return []

    async def _add_filtered(self, filters: dict[str, str]) -> list[UnstoredFile]:
        try:
            entries = await self.converter.clean(self.commit, self.git.work, filters)
        except EnvironmentFault as fault:
            return [UnstoredFile(path, str(fault), fault=True) for path in filters]
        if entries:
            await self.git("update-index", "-z", "--index-info", stdin=index_info(entries))
        return []
