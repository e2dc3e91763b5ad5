"""A disposable folder with one commit's files, and how its edits become a commit again."""

import filecmp
import os
import shutil
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tdr.errors import EnvironmentFault, InputError
from tdr.sandbox.scratch import remove, scratch_folder
from tdr.task import inside_tree
from tdr.workspace import lfs
from tdr.workspace.attributes import PlainGit
from tdr.workspace.conversions import Converter
from tdr.workspace.git import GitError
from tdr.workspace.history import History
from tdr.workspace.objects import GITLINK, LITTER, MAX_FILE_BYTES, file_mode, index_info, joined, split, too_large

__all__ = ["GITLINK", "Edits", "Tree", "UnstoredFile"]


@dataclass
class Edits:
    """What differs from the last snapshot."""

    written: list[str]
    gone: list[str]
    originals: Path  # holds the earlier version of each written file that had one, as the tree had it


@dataclass(frozen=True)
class UnstoredFile:
    """A written file that could not be stored."""

    path: str
    why: str
    fault: bool  # of the user's set-up, so that no other edit would help


@dataclass
class Tree:
    """`path` has a `.git` for the tools that run there. TDR never reads it: its own index lies outside, in `folder`."""

    path: Path
    folder: Path
    commit: str  # the last commit that the files were equal to
    converter: Converter
    ignored: list[str] = field(default_factory=list)  # paths put here that are not the repository's
    submodules: dict[str, "Tree"] = field(default_factory=dict)  # those that could be filled
    objects: Path = field(init=False)  # once it is filled: what a sandbox must be able to read for git to work there

    @property
    def git(self) -> PlainGit:
        return PlainGit(self.converter.mirror, self.folder, self.path)

    async def fill(self, history: History) -> None:
        filtered = await self._check_out()
        own, settings = self.path / ".git", self.converter.settings
        self.objects = await history.give(self.commit, own)
        (own / "HEAD").write_text(f"{self.commit}\n")
        (own / "config").write_text(f"[user]\nname = TDR\nemail = tdr@localhost\n{settings.line_endings}")
        (own / "info").mkdir()
        (own / "info/exclude").write_text("\n".join(LITTER))
        (own / "info/attributes").write_bytes(os.fsencode(settings.local_attributes))
        shutil.copy2(self.folder / "index", own)
        if filtered:  # git in the tree has no filters: it would take these for edited, and put the stored form back
            env = {"GIT_INDEX_FILE": str(own / "index")}
            await self.git("update-index", "-z", "--skip-worktree", "--stdin", stdin=joined(filtered), env=env)

    async def _check_out(self) -> list[str]:
        """Write the commit's files and its submodules'. Gives the paths that have a filter."""
        self.git.prepare(self.converter.settings)
        filtered = await self.switch(self.commit)
        files = await self.converter.files(self.commit)
        for path, entry in files.items() if ".gitmodules" in files else ():
            if entry.mode == GITLINK and await self.converter.mirror.resolve(entry.id):
                converter = await self.converter.of_submodule(self.commit, path)
                folder = self.folder / f"submodule-{len(self.submodules)}"
                self.submodules[path] = Tree(self.path / path, folder, entry.id, converter)
                await self.submodules[path]._check_out()
        return filtered

    async def switch(self, commit: str) -> list[str]:
        """Make the tracked files those of a commit, and leave all others. Gives the paths that have a filter."""
        await self.git("read-tree", "--reset", "-u", commit)
        self.commit = commit
        return await self.converter.smudge(commit, self.path)

    def locate(self, path: str) -> Path:
        """Where a relative path really is. Refuses one that leaves the tree, by `..` or a link, or enters `.git`."""
        found = Path(os.path.realpath(self.path / path)) if path.isprintable() else Path("/")
        if found != self.path and not (found.is_relative_to(self.path) and inside_tree(self.relative(found))):
            raise InputError(f"{path!r} is outside the repository's files. Use a path relative to its root.")
        return found

    def relative(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def write(self, path: str, content: str | bytes) -> None:
        target = self.locate(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)

    async def paths(self) -> list[str]:
        """Tracked and new files, less what is ignored. A nested repository is one path, which ends in a slash."""
        listing = await self.git("ls-files", "-zco", "--exclude-standard", *(f"--exclude={p}" for p in LITTER))
        return sorted(set(split(listing)).difference(self.ignored))

    async def snapshot(self, message: str) -> str:
        """Commit all files as they are now, in the mirror, as a child of the last snapshot."""
        async with self.edits() as edits:
            for refusal in await self.store(edits, message):
                raise EnvironmentFault(refusal.why)
        return self.commit

    @asynccontextmanager
    async def edits(self) -> AsyncIterator[Edits]:
        files, paths = await self.converter.files(self.commit), await self._paths_of_one_repository()
        present = list(filter(self._is_file, paths))
        absent = set(paths).difference(present)
        gone = sorted(path for path in absent if path in files and files[path].mode != GITLINK)
        filtered = await self.converter.filtered(self.commit)
        touched = {*split(await self.git("diff-files", "-z", "--name-only", "--ignore-submodules")), *filtered}
        written = [path for path in present if path not in files or path in touched or files[path].mode == GITLINK]
        known = [path for path in written if path in files and files[path].is_file]
        with scratch_folder() as folder:
            # Git would take a file that was only touched for changed, if it is not stored as git would store it today.
            originals = await self.converter.check_out(self.commit, known, folder)
            same = {path for path in known if self.matches(path, originals / path)}
            for path in filtered.keys() & set(known) - same:
                if await self._holds_stored_form(path, files[path].id):
                    same.add(path)
            yield Edits([path for path in written if path not in same], gone, originals)

    def matches(self, path: str, original: Path) -> bool:
        file = self.path / path
        if file.is_symlink() or file_mode(file.stat()) != file_mode(original.stat()):
            return False
        filecmp.clear_cache()  # it goes by size and time
        return os.access(file, os.R_OK) and filecmp.cmp(file, original, shallow=False)

    async def _holds_stored_form(self, path: str, id_: str) -> bool:
        """As after `git show HEAD:path > path`. A second pass through the filter would spoil it."""
        file = self.path / path
        if file.is_symlink() or file.stat().st_size > MAX_FILE_BYTES or not os.access(file, os.R_OK):
            return False
        return await self.git("hash-object", "--no-filters", "--", path) == id_

    async def store(self, edits: Edits, message: str) -> list[UnstoredFile]:
        """Commit the edits as the user's `git add` would store them. What cannot be stored so is left as it was."""
        sizes = {path: (self.path / path).lstat().st_size for path in edits.written}
        large = [path for path in edits.written if sizes[path] > MAX_FILE_BYTES]
        in_lfs = await self.converter.attribute("filter", await self.converter.files(self.commit), large)
        large = [path for path in large if in_lfs.get(path) != lfs.NAME]
        refusals = [UnstoredFile(path, too_large(path, sizes[path]), fault=False) for path in large]
        written = [path for path in edits.written if path not in large]
        filters, refused = await self.converter.filters_for(self.commit, self.path, written, edits.gone)
        refusals += [UnstoredFile(path, why, fault=True) for path, why in refused.items()]
        if gone := [path for path in edits.gone if path not in refused]:
            await self.git("update-index", "-z", "--force-remove", "--stdin", stdin=joined(gone))
        refusals += await self._add([path for path in written if path not in filters and path not in refused])
        refusals += await self._add_filtered(filters)
        self.commit = await self.converter.mirror.commit_tree(await self.git("write-tree"), [self.commit], message)
        return refusals

    async def _add(self, paths: list[str]) -> list[UnstoredFile]:
        """One file that git cannot read or convert must not cost the others, so a failed batch is halved."""
        try:
            if paths:
                await self.git("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(paths))
        except GitError as error:
            if len(paths) == 1:
                said = str(error).partition(f"{self.path}: ")[2]
                return [UnstoredFile(paths[0], f"Git cannot store {paths[0]}: {said}", fault=False)]
            middle = len(paths) // 2
            return await self._add(paths[:middle]) + await self._add(paths[middle:])
        return []

    async def _add_filtered(self, filters: dict[str, str]) -> list[UnstoredFile]:
        try:
            entries = await self.converter.clean(self.commit, self.path, filters)
        except EnvironmentFault as fault:
            return [UnstoredFile(path, str(fault), fault=True) for path in filters]
        if entries:
            await self.git("update-index", "-z", "--index-info", stdin=index_info(entries))
        return []

    async def _paths_of_one_repository(self) -> Collection[str]:
        """A nested repository would become a submodule, and git would obey its configuration."""
        paths = await self.paths()
        while nested := [path for path in paths if path.endswith("/") and os.path.lexists(self.path / path / ".git")]:
            for path in nested:
                remove(self.path / path / ".git")
            paths = await self.paths()
        return paths

    def _is_file(self, path: str) -> bool:
        """Whether git can store it: a file or a link, with no link among its folders."""
        full = self.path / path
        return os.path.realpath(full.parent) == str(full.parent) and (full.is_symlink() or full.is_file())
