"""A compiler's cache that serves many trees, and that none of them can poison.

The warm cache is built once, from the toolchain and a repository's dependencies, and is never writable again. Each tree
gets a copy of its own, which goes with the tree. So nothing that code under test writes is read by another run.
"""

import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.store import NoRecord, cached
from tdr.workspace.tree import Tree


@dataclass(frozen=True)
class BuildCache:
    """A `LanguageEnvironment` calls `add_to`, and lets its processes write `folder_in`."""

    warm: Path

    @staticmethod
    async def open(
        key: object, fill: Callable[[Path], Awaitable[None]], start: "BuildCache | None" = None
    ) -> "BuildCache":
        """`fill` builds into a folder, which is empty or a copy of `start`. It must run none of the project's code.

        `key` names the toolchain and, unless `fill` sees nothing of one, the repository and its manifests.
        """

        async def build(folder: Path) -> NoRecord:
            if start:
                await finish_in_thread(start._copy, folder)
            await fill(folder)
            return NoRecord()

        return BuildCache((await cached("build", key, build, NoRecord)).folder)

    def folder_in(self, tree: Tree) -> Path:
        """Where the tree's own copy is: beside its files, so that it is no part of any change."""
        return tree.folder / self.warm.name

    def add_to(self, tree: Tree) -> None:
        self._copy(self.folder_in(tree))

    def _copy(self, folder: Path) -> None:
        """With the files' times, by which compilers tell what is fresh. A hard link would share the bytes."""
        shutil.copytree(self.warm, folder, symlinks=True, dirs_exist_ok=True)
