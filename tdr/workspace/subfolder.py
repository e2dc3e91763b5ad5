"""The mirror and its trees as a project in a subfolder sees them: every path is relative to that folder, its `root`.

The rest of the repository lies around it, at paths such as `../lib`.
"""

import os
import posixpath
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.digests import digest
from tdr.errors import EnvironmentFault
from tdr.workspace.attributes import PlainGit
from tdr.workspace.conversions import Converter
from tdr.workspace.mirror import FileChange, Mirror, TreeEntry
from tdr.workspace.tree import Tree
from tdr.workspace.workspace import Workspace

TOP = "."  # the root of a project that is not in a subfolder


def is_within(root: str, path: str) -> bool:
    """Both are the repository's paths."""
    return root in (TOP, path) or path.startswith(f"{root}/")


def seen_from(root: str, path: str) -> str:
    """A path of the repository, as the project at `root` spells it."""
    if root == TOP:
        return path
    return posixpath.relpath(f"/{path}", f"/{root}")


def in_repository(root: str, path: str) -> str:
    """A path of the project at `root`, as the repository spells it."""
    if root == TOP:
        return path
    return posixpath.normpath(posixpath.join(root, path))


def workspace_at(workspace: Workspace, root: str) -> Workspace:
    """Its checkout stays the whole one."""
    return replace(workspace, mirror=mirror_at(workspace.mirror, root))


def mirror_at(mirror: Mirror, root: str) -> Mirror:
    return mirror.whole if root == TOP else SubfolderMirror(mirror.whole, root)


def tree_at(tree: Tree, root: str) -> Tree:
    """Makes the folder if the commit lacks it."""
    return tree if root == TOP else SubfolderTree(tree, root)


class SubfolderMirror(Mirror):
    """Commits are still the whole repository's. Listings hold only what is in the folder."""

    def __init__(self, whole: Mirror, root: str) -> None:
        super().__init__(whole.path)
        self.root = root
        self._whole = whole
        self._listings = whole._listings
        self._files: dict[str, dict[str, TreeEntry]] = {}

    @property
    def whole(self) -> Mirror:
        return self._whole

    async def converter(self, *, fresh: bool = True) -> Converter:
        return await self._whole.converter(fresh=fresh)

    async def files(self, commit: str) -> Mapping[str, TreeEntry]:
        if commit not in self._files:
            prefix, files = f"{self.root}/", await self._whole.files(commit)
            self._files[commit] = {path.removeprefix(prefix): files[path] for path in files if path.startswith(prefix)}
        return self._files[commit]

    async def read_many(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        asked = {path: in_repository(self.root, path) for path in paths}
        contents = await self._whole.read_many(commit, asked.values())
        return {path: contents[whole_path] for path, whole_path in asked.items() if whole_path in contents}

    async def changes(self, base: str, candidate: str) -> list[FileChange]:
        changes = await self._whole.changes(base, candidate)
        inside = [change for change in changes if change.path.startswith(f"{self.root}/")]
        return [FileChange(seen_from(self.root, change.path), change.old, change.new) for change in inside]

    async def diff(self, base: str, candidate: str, *options: str, paths: Iterable[str] = ()) -> str:
        paths = [in_repository(self.root, path) for path in paths]
        return await self._whole.diff(base, candidate, f"--relative={self.root}/", *options, paths=paths)

    async def amend(self, commit: str, files: Mapping[str, str | bytes | TreeEntry | None], message: str) -> str:
        files = {in_repository(self.root, path): content for path, content in files.items()}
        return await self._whole.amend(commit, files, message)

    @asynccontextmanager
    async def tree(self, commit: str, litter: Sequence[str]) -> AsyncIterator[Tree]:
        async with self._whole.tree(commit, litter) as whole:
            yield await finish_in_thread(tree_at, whole, self.root)


class SubfolderTree(Tree):
    """For running a project's code. Edits become a commit through the whole tree."""

    def __init__(self, whole: Tree, root: str) -> None:
        scratch = whole.folder / f"project-{digest(root)[:12]}"
        super().__init__(whole.path / root, scratch, whole.commit, whole.converter, whole.litter)
        self.objects = whole.objects
        self._whole = whole
        self._root = root
        if whole.locate(root) != self.path or self.path.is_file():
            raise EnvironmentFault(f"The project {root} is a link or a file in {whole.commit[:12]}. Keep it a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        scratch.mkdir(exist_ok=True)

    @property
    def top(self) -> Path:
        return self._whole.path

    @property
    def git(self) -> PlainGit:
        return _GitInSubfolder(self.converter.mirror, self._whole.folder, self.path, self.top)

    async def switch(self, commit: str) -> list[str]:
        self.commit = commit
        return await self._whole.switch(commit)

    def locate(self, path: str) -> Path:
        """Anywhere in the repository."""
        return self._whole.locate(posixpath.join(self._root, path))

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self.path)


@dataclass(frozen=True)
class _GitInSubfolder(PlainGit):
    top: Path

    @property
    def variables(self) -> dict[str, str]:
        return super().variables | {"GIT_WORK_TREE": str(self.top)}
