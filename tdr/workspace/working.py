"""Taking a user's working tree as a commit in the mirror, as their own `git add --all` would."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.errors import InputError
from tdr.sandbox.scratch import scratch_folder
from tdr.workspace import attributes, lfs
from tdr.workspace.conversions import Converter
from tdr.workspace.git import Git
from tdr.workspace.objects import (
    GITLINK,
    LITTER,
    MAX_FILE_BYTES,
    TreeEntry,
    index_info,
    joined,
    sizes,
    split,
    too_large,
)

Fetch = Callable[[Path, str], Awaitable[None]]  # brings a commit of a submodule into the mirror


@dataclass(frozen=True)
class WorkingTree:
    """The user's git reads the files, into an index of ours and the mirror's objects."""

    checkout: Path
    converter: Converter
    parent: str
    fetch: Fetch

    async def commit(self, ignore: Sequence[str] = ()) -> str:
        """Untracked litter and `ignore` are left out. The same files always give the same commit."""
        git = Git(self.checkout)
        index, rows, others = await asyncio.gather(
            git.path("index"),
            git("ls-files", "-zs"),
            git("ls-files", "-zo", "--exclude-standard", *(f"-x{pattern}" for pattern in (*LITTER, *ignore))),
        )
        staged = [(path, TreeEntry(*about.split()[:2])) for about, path in (row.split("\t", 1) for row in split(rows))]
        submodules = {path for path, entry in staged if entry.mode == GITLINK}
        untracked = [path for path in split(others) if not path.endswith("/")]
        await self._copy_staged({path: entry for path, entry in staged if entry.mode != GITLINK})
        with scratch_folder() as folder:
            if index.exists():
                shutil.copy2(index, folder / "index")
            touched = split(await self._git(folder, "diff-files", "-z", "--name-only", "--ignore-submodules=dirty"))
            await self._add(folder, list(dict.fromkeys([*touched, *untracked])))
            if dirty := await self._dirty(submodules):
                await self._git(folder, "update-index", "-z", "--index-info", stdin=index_info(dirty))
            tree = await self._git(folder, "write-tree")
        return await self.converter.mirror.commit_tree(tree, [self.parent], "The working tree\n", dated=False)

    async def _git(self, folder: Path, *args: str, stdin: bytes | None = None) -> str:
        """With no filter: here, the change could have written its script or the attributes that choose it."""
        settings = ["core.splitIndex=false", "core.safecrlf=false", f"core.bigFileThreshold={MAX_FILE_BYTES}"]
        for name in self.converter.settings.filters:
            settings += [f"filter.{name}.{setting}" for setting in ("clean=", "process=", "required=false")]
        objects = self.converter.mirror.folder / "objects"
        env = {"GIT_INDEX_FILE": str(folder / "index"), "GIT_OBJECT_DIRECTORY": str(objects)}
        options = [word for setting in settings for word in ("-c", setting)]
        return await Git(self.checkout)(*options, *args, stdin=stdin, env=env)

    async def _copy_staged(self, staged: Mapping[str, TreeEntry]) -> None:
        git, known = Git(self.checkout), {entry.id for entry in (await self.converter.files(self.parent)).values()}
        missing = {path: entry for path, entry in staged.items() if entry.id not in known}
        for path, size in (await sizes(git, missing)).items():
            if size > MAX_FILE_BYTES:
                raise InputError(too_large(path, size))
        for_pack = "".join(f"{id_}\n" for id_ in {entry.id for entry in missing.values()})
        if for_pack:
            _, pack = await git.raw("pack-objects", "--stdout", stdin=for_pack.encode())
            await self.converter.mirror("unpack-objects", "-q", stdin=pack)

    async def _add(self, folder: Path, paths: Sequence[str]) -> None:
        regular = [path for path in paths if self._is_regular(path)]
        named = await attributes.filters_in_checkout(self.checkout, regular)
        filters = {path: name for path, name in named.items() if self.converter.has_effect(name)}
        untouched = await self._large_but_unchanged(folder, [path for path in regular if filters.get(path) != lfs.NAME])
        gone = [path for path in paths if self._is_gone(path)]
        if gone:
            await self._git(folder, "update-index", "-z", "--force-remove", "--stdin", stdin=joined(gone))
        handled = {*gone, *filters, *untouched}
        if plain := [path for path in paths if path not in handled]:
            await self._git(folder, "update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(plain))
        if entries := await self.converter.clean(self.parent, self.checkout, filters) | untouched:
            await self._git(folder, "update-index", "-z", "--index-info", stdin=index_info(await self._moded(entries)))

    async def _moded(self, entries: Mapping[str, TreeEntry]) -> Mapping[str, TreeEntry]:
        """On a file system with no executable bit, files keep the modes that they had."""
        if await Git(self.checkout)("config", "--type=bool", "--default=true", "core.fileMode") == "true":
            return entries
        known = await self.converter.files(self.parent)
        scripts = {path for path in entries if path in known and known[path].mode == "100755"}
        return {path: TreeEntry("100755" if path in scripts else "100644", entry.id) for path, entry in entries.items()}

    def _is_gone(self, path: str) -> bool:
        file = self.checkout / path
        if os.path.realpath(file.parent) != os.path.normpath(self.checkout.resolve() / path / ".."):
            return True
        return not (file.is_symlink() or file.is_file() or (file / ".git").exists())

    def _is_regular(self, path: str) -> bool:
        file = self.checkout / path
        return file.is_file() and not file.is_symlink() and not self._is_gone(path)

    async def _large_but_unchanged(self, folder: Path, paths: Sequence[str]) -> dict[str, TreeEntry]:
        """Refuses any other file past the limit, before git stores it."""
        known, unchanged = await self.converter.files(self.parent), {}
        for path in paths:
            size = (self.checkout / path).stat().st_size
            if size <= MAX_FILE_BYTES:
                continue
            if path not in known or await self._git(folder, "hash-object", "--", path) != known[path].id:
                raise InputError(too_large(path, size))
            unchanged[path] = known[path]
        return unchanged

    async def _dirty(self, submodules: Collection[str]) -> dict[str, TreeEntry]:
        """For each submodule with edits that are not committed, a commit that has them."""
        mirror, dirty = self.converter.mirror, {}
        for path in sorted(submodules):
            inner = self.checkout / path
            head = (inner / ".git").exists() and await Git(inner).resolve("HEAD")
            if not head:
                continue
            if not await mirror.resolve(head):
                await self.fetch(inner, head)
            converter = await self.converter.of_submodule(self.parent, path)
            commit = await WorkingTree(inner, converter, head, self.fetch).commit()
            if await mirror("diff-tree", "--name-only", "--ignore-submodules=none", head, commit):
                dirty[path] = TreeEntry(GITLINK, commit)
        return dirty
