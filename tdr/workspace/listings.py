"""The files of the mirror's commits, remembered for the last few."""

import asyncio

from tdr.workspace import partial_clone
from tdr.workspace.git import Git
from tdr.workspace.objects import FileChange, Files, TreeEntry, split

_MOST_REMEMBERED = 16


class Listings:
    def __init__(self, mirror: Git) -> None:
        self._mirror = mirror
        self._remembered: dict[str, Files] = {}

    async def complete(self, *commits: str) -> None:
        """Comes before any use of a commit's files: the mirror of a partial clone may not have them yet."""
        source = partial_clone.source_of(self._mirror)
        if source:
            for commit in set(commits).difference(self._remembered):
                await partial_clone.complete_commit(self._mirror, source, commit)

    async def files(self, commit: str) -> Files:
        if commit in self._remembered:
            return self._remembered[commit]
        await self.complete(commit)
        files = await asyncio.to_thread(_parse, await self._mirror("ls-tree", "-rz", commit))
        if len(self._remembered) >= _MOST_REMEMBERED:
            oldest, *_ = self._remembered
            del self._remembered[oldest]
        self._remembered[commit] = files
        return files

    async def changes(self, base: str, candidate: str) -> list[FileChange]:
        old, new = await asyncio.gather(self.files(base), self.files(candidate))
        differing = [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)]
        return [FileChange(path, old.get(path), new.get(path)) for path in sorted(differing)]


def _parse(listing: str) -> Files:
    files = {}
    for row in split(listing):
        about, _, path = row.partition("\t")
        mode, _, id_ = about.split()
        files[path] = TreeEntry(mode, id_)
    return files
