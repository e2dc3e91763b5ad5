"""Taking a user's working tree as a commit in the mirror, as their own `git add --all` would."""

import asyncio
import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import InputError
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace import attributes, lfs
from tdr.workspace.conversions import Converter
from tdr.workspace.fetching import Fetcher
from tdr.workspace.git import Git, as_options
from tdr.workspace.objects import (
    GITLINK,
    MAX_FILE_BYTES,
    TreeEntry,
    as_lines,
    index_info,
    joined,
    oversized,
    sizes,
    split,
    too_large,
    with_content,
)


@dataclass(frozen=True)
class WorkingTree:
    """The user's git reads the files, into an index of ours and the mirror's objects."""

    checkout: Path
    converter: Converter
    parent: str
    fetcher: Fetcher
    litter: Sequence[str]

    async def commit(self, ignore: Sequence[str] = ()) -> str:
        """Untracked litter and `ignore` are left out. The same files always give the same commit."""
        git = Git(self.checkout)
        index, rows, others = await asyncio.gather(
            git.path("index"),
            git("ls-files", "-zs"),
            git("ls-files", "-zo", "--exclude-standard", *(f"-x{pattern}" for pattern in (*self.litter, *ignore))),
        )
        staged = list(map(_path_and_entry, split(rows)))
        submodules = {path for path, entry in staged if entry.mode == GITLINK}
        untracked = [path for path in split(others) if not path.endswith("/")]
        await self._copy_staged({path: entry for path, entry in staged if entry.mode != GITLINK})
        async with async_scratch_folder() as folder:
            if index.exists():
                await finish_in_thread(shutil.copy2, index, folder / "index")
            touched = split(await self._git(folder, "diff-files", "-z", "--name-only", "--ignore-submodules=dirty"))
            await self._add(folder, list(dict.fromkeys([*touched, *untracked])))
            dirty = await self._edited_submodules(submodules)
            if dirty:
                await self._git(folder, "update-index", "-z", "--index-info", stdin=index_info(dirty))
            tree = await self._git(folder, "write-tree")
        return await self.converter.mirror.commit_tree(tree, [self.parent], "The working tree\n", dated=False)

    async def _git(self, folder: Path, *args: str, stdin: bytes | None = None) -> str:
        """With no filter: here, the change could have written its script or the attributes that choose it."""
        settings = ["core.splitIndex=false", "core.safecrlf=false", f"core.bigFileThreshold={MAX_FILE_BYTES}"]
        for name in self.converter.settings.filters:
            settings += [f"filter.{name}.{setting}" for setting in ("clean=", "process=", "required=false")]
        env = {"GIT_INDEX_FILE": str(folder / "index"), "GIT_OBJECT_DIRECTORY": str(self.converter.mirror.objects)}
        return await Git(self.checkout)(*as_options(settings), *args, stdin=stdin, env=env)

    async def _copy_staged(self, staged: Mapping[str, TreeEntry]) -> None:
        """Give the mirror what the user has added to their index and not committed."""
        git = Git(self.checkout)
        known = {entry.id for entry in (await self.converter.files(self.parent)).values()}
        missing = {path: entry for path, entry in staged.items() if entry.id not in known}
        if not missing:
            return
        for path, size in (await sizes(git, missing)).items():
            if size > MAX_FILE_BYTES:
                raise InputError(too_large(path, size))
        _, pack = await git.raw("pack-objects", "--stdout", stdin=as_lines({entry.id for entry in missing.values()}))
        await self.converter.mirror("unpack-objects", "-q", stdin=pack)

    async def _add(self, folder: Path, paths: Sequence[str]) -> None:
        gone, regular = await asyncio.to_thread(self._gone_and_regular, paths)
        named = await attributes.filters_in_checkout(self.checkout, regular)
        filters = {path: name for path, name in named.items() if self.converter.has_effect(name)}
        untouched = await self._large_but_unchanged(folder, [path for path in regular if filters.get(path) != lfs.NAME])
        if gone:
            await self._git(folder, "update-index", "-z", "--force-remove", "--stdin", stdin=joined(gone))
        handled = {*gone, *filters, *untouched}
        plain = [path for path in paths if path not in handled]
        if plain:
            await self._git(folder, "update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(plain))
        entries = await self.converter.clean(self.parent, self.checkout, filters) | untouched
        if entries:
            rows = index_info(await self._with_true_modes(entries))
            await self._git(folder, "update-index", "-z", "--index-info", stdin=rows)

    async def _with_true_modes(self, entries: Mapping[str, TreeEntry]) -> Mapping[str, TreeEntry]:
        """On a file system with no executable bit, files keep the modes that they had."""
        if await Git(self.checkout)("config", "--type=bool", "--default=true", "core.fileMode") == "true":
            return entries
        known = await self.converter.files(self.parent)
        return {path: with_content(known.get(path), entry.id) for path, entry in entries.items()}

    def _gone_and_regular(self, paths: Sequence[str]) -> tuple[list[str], list[str]]:
        """Links and submodules are in neither list."""
        gone, regular = [], []
        for path in paths:
            file = self.checkout / path
            if self._is_gone(path):
                gone.append(path)
            elif file.is_file() and not file.is_symlink():
                regular.append(path)
        return gone, regular

    def _is_gone(self, path: str) -> bool:
        file = self.checkout / path
        if os.path.realpath(file.parent) != os.path.normpath(self.checkout.resolve() / path / ".."):
            return True  # one of its folders has become a link
        return not (file.is_symlink() or file.is_file() or (file / ".git").exists())

    async def _large_but_unchanged(self, folder: Path, paths: Sequence[str]) -> dict[str, TreeEntry]:
        """Refuses any other file past the limit, before git stores it."""
        known = await self.converter.files(self.parent)
        unchanged = {}
        for path, size in (await asyncio.to_thread(oversized, self.checkout, paths)).items():
            if path not in known or await self._git(folder, "hash-object", "--", path) != known[path].id:
                raise InputError(too_large(path, size))
            unchanged[path] = known[path]
        return unchanged

    async def _edited_submodules(self, submodules: Collection[str]) -> dict[str, TreeEntry]:
        """For each submodule with edits that are not committed, a commit that has them."""
        mirror = self.converter.mirror
        dirty = {}
        for path in sorted(submodules):
            inner = self.checkout / path
            head = (inner / ".git").exists() and await Git(inner).resolve("HEAD")
            if not head:
                continue
            if not await mirror.resolve(head):
                await self.fetcher.fetch_submodule(inner, head)
            converter = await self.converter.of_submodule(self.parent, path)
            commit = await WorkingTree(inner, converter, head, self.fetcher, self.litter).commit()
            if await mirror("diff-tree", "--name-only", "--ignore-submodules=none", head, commit):
                dirty[path] = TreeEntry(GITLINK, commit)
        return dirty


def _path_and_entry(row: str) -> tuple[str, TreeEntry]:
    """From a row of `git ls-files --stage`."""
    about, _, path = row.partition("\t")
    mode, id_, _ = about.split()
    return path, TreeEntry(mode, id_)
