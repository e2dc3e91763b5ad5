"""A disposable folder with one commit's files, and how its edits become a commit again."""

import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import encode
from tdr.errors import EnvironmentFault, InputError
from tdr.sandbox.scratch import async_scratch_folder, remove
from tdr.task import inside_tree
from tdr.workspace.attributes import PlainGit
from tdr.workspace.conversions import Converter
from tdr.workspace.edits import EditFinder, TreeEdits
from tdr.workspace.history import TreeHistory
from tdr.workspace.objects import GITLINK, joined, split
from tdr.workspace.staging import Stager, UnstoredFile

__all__ = ["GITLINK", "Tree"]


@dataclass
class Tree:
    """`path` has a `.git` for the tools that run there. TDR never reads it: its own index lies outside, in `folder`."""

    path: Path
    folder: Path
    commit: str  # the last commit that the files were equal to
    converter: Converter
    litter: Sequence[str] = ()  # lines of a .gitignore for what is never part of a change, unless git tracks it
    ignored: list[str] = field(default_factory=list)  # paths put here that are not the repository's
    submodules: dict[str, "Tree"] = field(default_factory=dict)  # those that could be filled
    objects: Path = field(init=False)  # once it is filled: what a sandbox must be able to read for git to work there

    @property
    def top(self) -> Path:
        """The repository's top folder. For a project in a subfolder, `path` lies below it."""
        return self.path

    @property
    def git(self) -> PlainGit:
        return PlainGit(self.converter.mirror, self.folder, self.path)

    async def fill(self, history: TreeHistory) -> None:
        """Write the commit's files, and a `.git` for the tools."""
        filtered = await self._check_out()
        git_folder = self.path / ".git"
        self.objects = await history.install(self.commit, git_folder)
        await finish_in_thread(self._write_git_settings, git_folder)
        if filtered:  # git in the tree has no filters: it would take these for edited, and put the stored form back
            env = {"GIT_INDEX_FILE": str(git_folder / "index")}
            await self.git("update-index", "-z", "--skip-worktree", "--stdin", stdin=joined(filtered), env=env)

    def _write_git_settings(self, git_folder: Path) -> None:
        settings = self.converter.settings
        (git_folder / "HEAD").write_text(f"{self.commit}\n")
        (git_folder / "config").write_text(f"[user]\nname = TDR\nemail = tdr@localhost\n{settings.line_endings}")
        (git_folder / "info").mkdir()
        (git_folder / "info/exclude").write_text("\n".join(self.litter))
        (git_folder / "info/attributes").write_bytes(os.fsencode(settings.local_attributes))
        shutil.copy2(self.folder / "index", git_folder)

    async def _check_out(self) -> list[str]:
        """Write the commit's files and its submodules'. Gives the paths that have a filter."""
        await self.git.prepare(self.converter.settings)
        filtered = await self.switch(self.commit)
        files = await self.converter.files(self.commit)
        if ".gitmodules" in files:
            for path, entry in files.items():
                if entry.mode == GITLINK and await self.converter.mirror.resolve(entry.id):
                    await self._check_out_submodule(path, entry.id)
        return filtered

    async def _check_out_submodule(self, path: str, commit: str) -> None:
        converter = await self.converter.of_submodule(self.commit, path)
        folder = self.folder / f"submodule-{len(self.submodules)}"
        self.submodules[path] = Tree(self.path / path, folder, commit, converter, self.litter)
        await self.submodules[path]._check_out()

    async def switch(self, commit: str) -> list[str]:
        """Make the tracked files those of a commit, and leave all others. Gives the paths that have a filter."""
        await self.git("read-tree", "--reset", "-u", commit)
        self.commit = commit
        return await self.converter.smudge(commit, self.path)

    def locate(self, path: str) -> Path:
        """Where a relative path really is. Refuses one that leaves the tree, by `..` or a link, or enters `.git`."""
        if path.isprintable():
            found = Path(os.path.realpath(self.path / path))
            if found == self.path or (found.is_relative_to(self.path) and inside_tree(self.relative(found))):
                return found
        raise InputError(f"{path!r} is outside the repository's files. Use a path relative to its root.")

    def relative(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def write(self, path: str, content: str | bytes) -> None:
        target = self.locate(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(encode(content) if isinstance(content, str) else content)

    async def paths(self) -> list[str]:
        """Tracked and new files, less what is ignored. A nested repository is one path, which ends in a slash."""
        litter = [f"--exclude={pattern}" for pattern in self.litter]
        listing = await self.git("ls-files", "-zco", "--exclude-standard", *litter)
        return sorted(set(split(listing)).difference(self.ignored))

    async def snapshot(self, message: str) -> str:
        """Commit all files as they are now, in the mirror, as a child of the last snapshot."""
        async with self.edits() as edits:
            for unstored in await self.store(edits, message):
                raise EnvironmentFault(unstored.why)
        return self.commit

    @asynccontextmanager
    async def edits(self) -> AsyncIterator[TreeEdits]:
        """The originals of the written files last as long as the block."""
        paths = await self._paths_of_one_repository()
        async with async_scratch_folder() as scratch:
            yield await EditFinder(self.git, self.converter, self.commit).find(paths, scratch)

    async def store(self, edits: TreeEdits, message: str) -> list[UnstoredFile]:
        """Commit the edits as the user's `git add` would store them. What cannot be stored so is left as it was."""
        unstored = await Stager(self.git, self.converter, self.commit).stage(edits)
        tree_id = await self.git("write-tree")
        self.commit = await self.converter.mirror.commit_tree(tree_id, [self.commit], message)
        return unstored

    async def _paths_of_one_repository(self) -> list[str]:
        """A nested repository would become a submodule, and git would obey its configuration, so its `.git` goes."""
        paths = await self.paths()
        while await finish_in_thread(self._remove_git_folders, paths):
            paths = await self.paths()
        return paths

    def _remove_git_folders(self, paths: list[str]) -> bool:
        """Whether there was any."""
        candidates = [self.path / path / ".git" for path in paths if path.endswith("/")]
        found = list(filter(os.path.lexists, candidates))
        for git_folder in found:
            remove(git_folder)
        return bool(found)
