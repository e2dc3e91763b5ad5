"""Between the bytes that git stores and the bytes in the user's checkout.

Line endings, encodings and `ident` run no command, so they follow each commit's own attributes, as a checkout of it
would. A filter is a command, so it runs only for a path that a commit of the user's gives to that filter too.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.redaction import learn_file
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace import attributes, lfs
from tdr.workspace.attributes import AS_STORED, GitSettings, PlainGit, is_attribute_file
from tdr.workspace.filters import Filter
from tdr.workspace.git import Git
from tdr.workspace.objects import GITLINK, PLAIN_FILE, Files, TreeEntry, file_mode, joined

NO_CONVERSIONS = GitSettings(local_attributes=AS_STORED)
MAX_READ_LFS_BYTES = 5_000_000  # a larger file is shown to layers and models as its pointer
_ENCRYPTING = ("crypt", "sops", "secret", "vault", "strongbox", "gpg")  # parts of filters' names
_COMMIT_FIRST = "Filters run outside the sandbox, so only you can choose them: commit that .gitattributes to the base."


def encrypted(filters: Mapping[str, str]) -> list[str]:
    """Those of these paths whose filter is one that encrypts, as git-crypt's, transcrypt's and sops' do."""
    return [path for path, name in filters.items() if any(word in name.lower() for word in _ENCRYPTING)]


@dataclass(frozen=True)
class Converter:
    """For one repository: the checkout, or one of its submodules."""

    mirror: Git
    files: Callable[[str], Awaitable[Files]]  # lists a commit
    trusted: Callable[[], Awaitable[list[str]]]  # gives commits that the user made, as they did all their ancestors
    settings: GitSettings
    checkout: Path | None  # None on a cluster worker
    lend_untracked: bool  # see Filter
    decrypted: set[str] = field(default_factory=set, compare=False)  # paths that it has written out in clear

    async def of_submodule(self, commit: str, path: str) -> "Converter":
        async def trusted() -> list[str]:
            entry = (await self.files(await self._filter_source(commit))).get(path)
            if entry and entry.mode == GITLINK and await self.mirror.resolve(entry.id):
                return [entry.id]
            return []

        if self.checkout and (self.checkout / path / ".git").exists():
            inner = self.checkout / path
            return replace(self, settings=await GitSettings.read(inner), checkout=inner, trusted=trusted)
        return replace(self, checkout=None, trusted=trusted)

    async def attribute(self, name: str, files: Files, paths: Collection[str]) -> dict[str, str]:
        return await attributes.values(self.mirror, self.settings, name, files, paths)

    def has_effect(self, name: str) -> bool:
        """Git passes over a filter that is not set up. For these two, that would spoil or leak the file."""
        return name in self.settings.filters or name == lfs.NAME or name.startswith("git-crypt")

    async def last_users_commit(self, commit: str) -> str | None:
        """The last commit of the user's that this one builds on."""
        return await self.mirror.merge_base(commit, await self.trusted())

    async def _filter_source(self, commit: str) -> str:
        """Where this commit's filters come from. That is never a commit that a task made."""
        users = await self.last_users_commit(commit)
        if users:
            return users
        trusted = await self.trusted()
        return trusted[0] if trusted else await self.mirror.empty_tree()

    async def _filter(self, name: str, commit: str, paths: Collection[str]) -> Filter:
        """The filter, once it is sure that the user gives it these paths."""
        if not self.checkout:
            raise EnvironmentFault(
                f'{next(iter(paths))} passes through the git filter "{name}", which needs the checkout that set it up. '
                "A cluster worker has none: run this repository's tasks without the cluster."
            )
        users = await self._filter_source(commit)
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
        files = await self.files(commit)
        names = await self.filtered(commit, paths)
        for name, group in _grouped(names).items():
            chosen = await self._filter(name, commit, group)
            await chosen.smudge({path: files[path] for path in group}, folder)
        in_clear = encrypted(names)
        if in_clear:
            self.decrypted.update(in_clear)
            await finish_in_thread(_learn_secrets, folder, in_clear)
        return list(names)

    async def check_out(self, commit: str, paths: Collection[str], folder: Path) -> Path:
        """Write some of a commit's files as a checkout would have them. Gives the folder in `folder` that has them."""
        work = folder / "files"
        if paths:
            git = PlainGit(self.mirror, folder, work)
            await git.prepare(self.settings)
            await git("read-tree", commit)
            await git("checkout-index", "-z", "--stdin", stdin=joined(paths))
            await self.smudge(commit, work, paths)
        return work

    async def readable(self, commit: str, paths: Collection[str]) -> dict[str, bytes]:
        """The checkout's content of those files that have a filter."""
        files = await self.files(commit)
        names = await self.filtered(commit, paths)
        if not names:
            return {}
        in_lfs = {path: files[path] for path, name in names.items() if name == lfs.NAME}
        pointers = await lfs.pointers(self.mirror, in_lfs)
        wanted = [path for path in names if path not in in_lfs]
        wanted += [path for path, pointer in pointers.items() if pointer.size <= MAX_READ_LFS_BYTES]
        async with async_scratch_folder() as folder:
            work = await self.check_out(commit, wanted, folder)
            return await asyncio.to_thread(_read_all, work, wanted)

    async def fingerprint(self, commit: str) -> str:
        """A hash of all that decides a tree's bytes, beside the commit's own files."""
        settings = self.settings
        names = await self.filtered(commit)
        facts: list[object] = [settings.line_endings, settings.local_attributes, settings.global_attributes, names]
        made = [path for path, name in names.items() if name != lfs.NAME]  # a pointer is a hash already
        if made:
            async with async_scratch_folder() as folder:
                work = await self.check_out(commit, made, folder)
                facts += [await asyncio.to_thread(_digest, work / path) for path in made]
        for path, entry in (await self.files(commit)).items():
            if entry.mode == GITLINK and await self.mirror.resolve(entry.id):
                submodule = await self.of_submodule(commit, path)
                facts.append(await submodule.fingerprint(entry.id))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    async def filters_for(
        self, commit: str, work: Path, written: Collection[str], gone: Collection[str] = ()
    ) -> tuple[dict[str, str], dict[str, str]]:
        """For a task's edits in `work`, on top of the commit: each path's filter, and why some cannot be stored."""
        before = await self.files(commit)
        edited_rules = list(filter(is_attribute_file, (*written, *gone)))
        regular = await asyncio.to_thread(_without_links, work, written)
        concerned = set(regular)
        if edited_rules:
            concerned = concerned.union(before).difference(gone)
        old = await self.attribute("filter", before, concerned)
        new = await self.attribute("filter", await self._attributes_after(commit, work, written, gone), concerned)
        refused = self._changed_filters(old, new, edited_rules) | await self._only_in_checkout(old, regular)
        return {path: old[path] for path in regular if path in old and path not in refused}, refused

    def _changed_filters(self, old: Mapping[str, str], new: Mapping[str, str], rules: list[str]) -> dict[str, str]:
        """A task may not give a path another filter. That path and the edited `rules` are refused, with the reason."""
        refused: dict[str, str] = {}
        for path in sorted(old.keys() | new.keys()):
            if old.get(path) != new.get(path) and (path in old or self.has_effect(new[path])):
                why = f"The edit of {', '.join(rules)} changes the git filter of {path}. {_COMMIT_FIRST}"
                for each in (*rules, path):
                    refused.setdefault(each, why)
        return refused

    async def _only_in_checkout(self, committed: Mapping[str, str], paths: list[str]) -> dict[str, str]:
        """A path that the user would store through a filter must not be stored without it."""
        if not self.checkout:
            return {}
        refused = {}
        for path, name in (await attributes.filters_in_checkout(self.checkout, paths)).items():
            if committed.get(path) != name and self.has_effect(name):
                refused[path] = f'{path} has the git filter "{name}" in your checkout alone. {_COMMIT_FIRST}'
        return refused

    async def _attributes_after(
        self, commit: str, work: Path, written: Collection[str], gone: Collection[str]
    ) -> Files:
        sources = {path: entry for path, entry in (await self.files(commit)).items() if is_attribute_file(path)}
        for path in filter(is_attribute_file, (*gone, *written)):
            sources.pop(path, None)
            if path in written and not (work / path).is_symlink():
                blob = await self.mirror("hash-object", "-w", "--no-filters", work / path)
                sources[path] = TreeEntry(PLAIN_FILE, blob)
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


def _without_links(folder: Path, paths: Collection[str]) -> list[str]:
    return [path for path in paths if not (folder / path).is_symlink()]


def _learn_secrets(folder: Path, decrypted: Collection[str]) -> None:
    for path in decrypted:
        learn_file(folder / path, f"the encrypted file {path}")


def _read_all(folder: Path, paths: Collection[str]) -> dict[str, bytes]:
    return {path: (folder / path).read_bytes() for path in paths}


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
