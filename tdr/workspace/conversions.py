"""Between the bytes that git stores and the bytes in the user's checkout.

Line endings, encodings and `ident` run no command, so they follow each commit's own attributes, as a checkout of it
would. A filter is a command, so it runs only for a path that a commit of the user's gives to that filter too.
"""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.redaction import learn_file
from tdr.sandbox.scratch import scratch_folder
from tdr.workspace import attributes, lfs
from tdr.workspace.attributes import AS_STORED, GitSettings, PlainGit, is_attribute_file
from tdr.workspace.filters import Filter
from tdr.workspace.git import Git
from tdr.workspace.objects import GITLINK, Files, TreeEntry, file_mode, joined

NO_CONVERSIONS = GitSettings(local_attributes=AS_STORED)
MAX_READ_LFS_BYTES = 5_000_000  # a larger file is shown to layers and models as its pointer
_COMMIT_FIRST = "Filters run outside the sandbox, so only you can choose them: commit that .gitattributes to the base."


def encrypted(filters: Mapping[str, str]) -> list[str]:
    """Those of these paths whose filter is one that encrypts, as git-crypt's, transcrypt's and sops' do."""
    return [path for path, name in filters.items() if re.search("(?i)crypt|sops|secret|vault|strongbox|gpg", name)]


async def _nothing() -> list[str]:
    return []


@dataclass(frozen=True)
class Converter:
    """For one repository: the checkout, or one of its submodules."""

    mirror: Git
    files: Callable[[str], Awaitable[Files]]  # lists a commit
    settings: GitSettings = NO_CONVERSIONS
    checkout: Path | None = None  # None on a cluster worker
    trusted: Callable[[], Awaitable[list[str]]] = field(default=_nothing)  # the user made these and their ancestors
    lend_untracked: bool = False  # see Filter
    decrypted: set[str] = field(default_factory=set, compare=False)  # paths that it has written out in clear

    async def of_submodule(self, commit: str, path: str) -> "Converter":
        async def trusted() -> list[str]:
            entry = (await self.files(await self._users_commit(commit))).get(path)
            known = entry and entry.mode == GITLINK and await self.mirror.resolve(entry.id)
            return [known] if known else []

        if self.checkout and (self.checkout / path / ".git").exists():
            inner = self.checkout / path
            return replace(self, settings=await GitSettings.read(inner), checkout=inner, trusted=trusted)
        return replace(self, checkout=None, trusted=trusted)

    def plain_git(self, folder: Path, work: Path) -> PlainGit:
        return PlainGit(self.mirror, folder, work).prepare(self.settings)

    async def attribute(self, name: str, files: Files, paths: Collection[str]) -> dict[str, str]:
        return await attributes.values(self.mirror, self.settings, name, files, paths)

    def has_effect(self, name: str) -> bool:
        """Git passes over a filter that is not set up. For these two, that would spoil or leak the file."""
        return name in self.settings.filters or name == lfs.NAME or name.startswith("git-crypt")

    async def _users_commit(self, commit: str) -> str:
        """The last commit of the user's that this one builds on; the empty tree if there is none."""
        trusted = await self.trusted()
        if not trusted:
            return await self.mirror("mktree", stdin=b"")
        _, common = await self.mirror.raw("merge-base", commit, *trusted, ok=(0, 1))
        return common.decode().strip() or trusted[0]

    async def _filter(self, name: str, commit: str, paths: Collection[str]) -> Filter:
        """The filter, once it is sure that the user gives it these paths."""
        if not self.checkout:
            raise EnvironmentFault(
                f'{next(iter(paths))} passes through the git filter "{name}", which needs the checkout that set it up. '
                "A cluster worker has none: run this repository's tasks without the cluster."
            )
        users = await self._users_commit(commit)
        files = await self.files(users)
        chosen = await self.attribute("filter", files, paths)
        for path in paths:
            if chosen.get(path) != name:
                raise EnvironmentFault(f'{path} has the git filter "{name}", but not on the base. {_COMMIT_FIRST}')
        return Filter(name, self.settings, self.mirror, self.checkout, users, files, self.lend_untracked)

    async def filtered(self, commit: str, paths: Collection[str] | None = None) -> dict[str, str]:
        """The filter of each of these files of the commit, or of all, that has one."""
        files = await self.files(commit)
        names = await self.attribute("filter", files, files if paths is None else paths)
        return {path: name for path, name in names.items() if files[path].is_file and self.has_effect(name)}

    async def smudge(self, commit: str, folder: Path, paths: Collection[str] | None = None) -> list[str]:
        """Run the filters on files that a PlainGit has written to `folder`. Gives the paths that have a filter."""
        files, names = await self.files(commit), await self.filtered(commit, paths)
        for name, group in _grouped(names).items():
            await (await self._filter(name, commit, group)).smudge({path: files[path] for path in group}, folder)
        for path in encrypted(names):
            self.decrypted.add(path)
            learn_file(folder / path, f"the encrypted file {path}")
        return list(names)

    async def check_out(self, commit: str, paths: Collection[str], folder: Path) -> Path:
        """Write some of a commit's files as a checkout would have them. Gives the folder in `folder` that has them."""
        work = folder / "files"
        if paths:
            git = self.plain_git(folder, work)
            await git("read-tree", commit)
            await git("checkout-index", "-z", "--stdin", stdin=joined(paths))
            await self.smudge(commit, work, paths)
        return work

    async def readable(self, commit: str, paths: Collection[str]) -> dict[str, bytes]:
        """The checkout's content of those files that have a filter."""
        files, names = await self.files(commit), await self.filtered(commit, paths)
        if not names:
            return {}
        in_lfs = {path: files[path] for path, name in names.items() if name == lfs.NAME}
        pointers = await lfs.pointers(self.mirror, in_lfs)
        wanted = [path for path in names if path not in in_lfs]
        wanted += [path for path, pointer in pointers.items() if pointer.size <= MAX_READ_LFS_BYTES]
        with scratch_folder() as folder:
            work = await self.check_out(commit, wanted, folder)
            return {path: (work / path).read_bytes() for path in wanted}

    async def fingerprint(self, commit: str) -> str:
        """A hash of all that decides a tree's bytes, beside the commit's own files."""
        settings, names = self.settings, await self.filtered(commit)
        facts: list[object] = [settings.line_endings, settings.local_attributes, settings.global_attributes, names]
        if made := [path for path, name in names.items() if name != lfs.NAME]:  # a pointer is a hash already
            with scratch_folder() as folder:
                work = await self.check_out(commit, made, folder)
                facts += [await asyncio.to_thread(_digest, work / path) for path in made]
        for path, entry in (await self.files(commit)).items():
            if entry.mode == GITLINK and await self.mirror.resolve(entry.id):
                facts.append(await (await self.of_submodule(commit, path)).fingerprint(entry.id))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    async def filters_for(
        self, commit: str, work: Path, written: Collection[str], gone: Collection[str] = ()
    ) -> tuple[dict[str, str], dict[str, str]]:
        """For a task's edits in `work`, on top of the commit: each path's filter, and why some cannot be stored."""
        before, after = await self.files(commit), await self._attributes_after(commit, work, written, gone)
        edited_rules = [path for path in (*written, *gone) if is_attribute_file(path)]
        regular = [path for path in written if not (work / path).is_symlink()]
        concerned = {*regular, *before}.difference(gone) if edited_rules else set(regular)
        old, new = [await self.attribute("filter", files, concerned) for files in (before, after)]
        refused: dict[str, str] = {}
        for path in sorted(old.keys() | new.keys()):
            if old.get(path) != new.get(path) and (path in old or self.has_effect(new[path])):
                why = f"The edit of {', '.join(edited_rules)} changes the git filter of {path}. {_COMMIT_FIRST}"
                refused |= {each: why for each in (*edited_rules, path) if each not in refused}
        if self.checkout:
            for path, name in (await attributes.filters_in_checkout(self.checkout, regular)).items():
                if old.get(path) != name and self.has_effect(name):
                    refused[path] = f'{path} has the git filter "{name}" in your checkout alone. {_COMMIT_FIRST}'
        return {path: old[path] for path in regular if path in old and path not in refused}, refused

    async def _attributes_after(
        self, commit: str, work: Path, written: Collection[str], gone: Collection[str]
    ) -> Files:
        sources = {path: entry for path, entry in (await self.files(commit)).items() if is_attribute_file(path)}
        for path in filter(is_attribute_file, (*gone, *written)):
            sources.pop(path, None)
            if path in written and not (work / path).is_symlink():
                sources[path] = TreeEntry("100644", await self.mirror("hash-object", "-w", "--no-filters", work / path))
        return sources

    async def clean(self, commit: str, work: Path, names: Mapping[str, str]) -> dict[str, TreeEntry]:
        """Store files of `work` in the mirror, each through its filter."""
        entries = {}
        for name, group in _grouped(names).items():
            chosen = await self._filter(name, commit, group)
            if not chosen.cleans:
                raise EnvironmentFault(
                    f'{group[0]} must be stored through the git filter "{name}", which is not set up in '
                    f'{self.checkout}. Set it up there, as with "git lfs install" or "git-crypt unlock".'
                )
            for path, id_ in (await chosen.clean({path: work / path for path in group})).items():
                entries[path] = TreeEntry(file_mode((work / path).stat()), id_)
        return entries


def _grouped(names: Mapping[str, str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for path, name in names.items():
        groups.setdefault(name, []).append(path)
    return groups


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
