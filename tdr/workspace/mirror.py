"""TDR's own bare copy of a repository. Every attempt is a commit here, and every tree is rebuilt from here."""

import asyncio
import json
import os
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import msgspec

from tdr.atomic import write_atomic
from tdr.concurrency import entered_in_thread, finish_in_thread
from tdr.errors import InputError
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace import amending, merging, objects, reading
from tdr.workspace.attributes import AS_STORED, GitSettings
from tdr.workspace.conversions import NO_CONVERSIONS, Converter
from tdr.workspace.fetching import Fetcher
from tdr.workspace.git import Git, GitError
from tdr.workspace.history import TreeHistory
from tdr.workspace.listings import Listings
from tdr.workspace.objects import MAX_FILE_BYTES, OWN_FOLDER, FileChange, TreeEntry
from tdr.workspace.tree import Tree
from tdr.workspace.working_tree import WorkingTree

__all__ = ["FileChange", "Mirror", "TreeEntry"]


class Mirror:
    """Methods take full commit or tree hashes, never a user's text."""

    root = "."  # the folder that its paths are relative to; see `subfolder`

    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path, own=True)
        self._listings = Listings(self.git)
        self._fetcher = Fetcher(self.git, self._listings)
        self._checkout_file = path / "checkout"  # names the checkout whose git configuration decides a tree's bytes
        self._settings_file = path / "git-settings.json"  # stands in for that on a cluster worker
        self._converter: Converter | None = None
        self._only_trusted: str | None = None

    @classmethod
    async def open(cls, path: Path) -> Self:
        """Create it if it is missing; safe when several processes do so at once."""
        if not (path / "HEAD").exists():
            await _create(path)
        return cls(path)

    @property
    def whole(self) -> "Mirror":
        """With the repository's own paths."""
        return self

    # Where its commits and its settings come from

    async def fetch(self, source: Path, *commits: str) -> None:
        """Bring in commits by hash, with their submodules and the tags that versioning tools read."""
        await self._fetcher.fetch(source, commits)
        await finish_in_thread(self.attach, source)
        # With no ref to offer, the next fetch would copy the whole history again.
        await finish_in_thread(self.keep, "fetched", commits[0])
        if (source / ".gitmodules").exists():
            for commit in commits:
                await self._fetcher.fetch_submodules(source, commit)

    async def snapshot_checkout(
        self, checkout: Path, parent: str, litter: Sequence[str], ignore: Sequence[str] = ()
    ) -> str:
        """A user's working tree, with untracked files and edits in submodules, as a child of `parent`."""
        await finish_in_thread(self.attach, checkout)
        tree = WorkingTree(checkout, await self.converter(), parent, self._fetcher, (*litter, OWN_FOLDER))
        return await tree.commit(ignore)

    def keep(self, name: str, commit: str) -> None:
        """Point `refs/tdr/<name>` at a commit, so that it can be found again."""
        if (self.path / "HEAD").exists():
            write_atomic(self.path / "refs/tdr" / name, f"{commit}\n", durable=False)  # git could leave a lock

    def attach(self, checkout: Path) -> None:
        """From here on, convert files as git does in this checkout. `fetch` does this too."""
        if (checkout / ".git").exists() and self._attached() != checkout.absolute():
            write_atomic(self._checkout_file, os.fsencode(checkout.absolute()))
            self._converter = None

    def trust_only(self, base: str) -> None:
        """Say that the checkout may hold the change under test, so that filters may use nothing newer than `base`."""
        self._only_trusted = base
        self._converter = None

    async def settings_to_send(self) -> GitSettings:
        """What a cluster worker needs to give a tree the same bytes. Of a filter it gets the name alone."""
        settings = (await self.converter()).settings
        return replace(settings, filters={name: {} for name in settings.filters}, lfs_storage="")

    def take_settings(self, settings: GitSettings) -> None:
        write_atomic(self._settings_file, json.dumps(msgspec.to_builtins(settings)), durable=False)
        self._converter = None

    async def converter(self, *, fresh: bool = True) -> Converter:
        """With the user's configuration as it is now; without `fresh`, as it was when last read."""
        converter = self._converter  # read once: `attach` may clear it from another thread
        if fresh or not converter:
            settings, checkout = await self._settings_and_checkout()
            lend_untracked = self._only_trusted is None
            converter = Converter(self.git, self.files, self._trusted, settings, checkout, lend_untracked)
            self._converter = converter
        return converter

    async def _settings_and_checkout(self) -> tuple[GitSettings, Path | None]:
        checkout = self._attached()
        if checkout and (checkout / ".git").exists():
            return await GitSettings.read(checkout), checkout
        if checkout:  # it has moved, and the next fetch says where
            return GitSettings(), None
        return await asyncio.to_thread(self._taken_settings), None

    def _taken_settings(self) -> GitSettings:
        if not self._settings_file.exists():
            return NO_CONVERSIONS
        return msgspec.convert(json.loads(self._settings_file.read_bytes()), GitSettings)

    def _attached(self) -> Path | None:
        return objects.path_named_in(self._checkout_file)

    async def _trusted(self) -> list[str]:
        """Commits that the user made."""
        if self._only_trusted:
            return [self._only_trusted]
        listing = await self.git("for-each-ref", "--format=%(objectname)", "refs/tdr/followed", "refs/tdr/fetched")
        return listing.split()

    # Reading commits

    async def files(self, commit: str) -> Mapping[str, TreeEntry]:
        return await self._listings.files(commit)

    async def read_many(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those paths that are files or links in the commit.

        Text is as git stores it, but a file with a filter is as the checkout has it. A file past the limit on size is
        not read: a short binary content that stands for it is given.
        """
        return await reading.read_contents(await self.converter(fresh=False), commit, paths)

    async def read(self, commit: str, path: str) -> bytes | None:
        return (await self.read_many(commit, [path])).get(path)

    async def changes(self, base: str, candidate: str) -> list[FileChange]:
        return await self._listings.changes(base, candidate)

    async def diff(self, base: str, candidate: str, *options: str, paths: Iterable[str] = ()) -> str:
        """`git diff` of the contents that `read_many` gives."""
        changed = [change.path for change in await self.changes(base, candidate)]
        return await reading.diff(await self.converter(fresh=False), (base, candidate), changed, options, paths)

    async def refuse_large(self, base: str, candidate: str) -> None:
        """InputError if the change writes a file that is past the limit."""
        changes = await self.changes(base, candidate)
        written = {change.path: change.new for change in changes if change.new and change.new.is_file}
        for path, size in (await objects.sizes(self.git, written)).items():
            if size > MAX_FILE_BYTES:
                raise InputError(objects.too_large(path, size))

    async def tree_id(self, commit: str) -> str:
        await self._listings.complete(commit)
        return await self.git("rev-parse", f"{commit}^{{tree}}")

    async def fingerprint(self, commit: str) -> str:
        """Changes whenever a tree of this commit would get other bytes."""
        converter = await self.converter()
        return await converter.fingerprint(commit)

    @asynccontextmanager
    async def tree(self, commit: str, litter: Sequence[str]) -> AsyncIterator[Tree]:
        """The commit's files as the user's checkout would have them, in a disposable folder outside it and the home.

        `litter` is lines of a .gitignore, for what running tests leaves behind.
        """
        await self._listings.complete(commit)
        async with async_scratch_folder() as folder:
            converter = await self.converter()
            tree = Tree(folder / "tree", folder, commit, converter, (*litter, OWN_FOLDER))
            await tree.fill(TreeHistory(self.git, self._listings, converter))
            yield tree

    # Making commits

    async def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """A commit of a tree, or of another commit's tree."""
        return await self.git.commit_tree(tree, parents, message)

    async def empty_commit(self) -> str:
        """The start of a repository that has no commit. Its hash never changes: users' branches descend from it."""
        return await self.git.commit_tree(await self.git.empty_tree(), [], "Start an empty repository\n", dated=False)

    async def amend(self, commit: str, files: Mapping[str, str | bytes | TreeEntry | None], message: str) -> str:
        """A child of `commit` with these files written, or removed where None. Contents are as `read_many` gives."""
        await self._listings.complete(commit)
        tree = await amending.amended_tree(await self.converter(), commit, files)
        return await self.commit(tree, [commit], message)

    async def merge(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Apply the change from `base` to `theirs` on `ours`: the tree, and the paths in conflict, with markers.

        It merges what is stored, as git does. A file that `theirs` stored for another filter than it has in the result
        is in conflict too.
        """
        await self._listings.complete(base, ours, theirs)
        tree, conflicts = await merging.merge_trees(self.git, base, ours, theirs)
        written = [change.path for change in await self.changes(base, theirs) if change.new]
        conflicts |= await merging.with_another_filter(await self.converter(), written, theirs, tree)
        return tree, sorted(conflicts)


async def _create(path: Path) -> None:
    """It is made aside and renamed into place, so that nobody finds half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    async with entered_in_thread(tempfile.TemporaryDirectory(dir=path.parent, prefix=".mirror-")) as folder:
        fresh = Path(folder, "mirror")
        await Git(Path(folder), own=True)("init", "--quiet", "--bare", "--template=", fresh)
        await finish_in_thread(_put_in_place, fresh, path)


def _put_in_place(fresh: Path, path: Path) -> None:
    (fresh / "info").mkdir()
    (fresh / "info/attributes").write_text(AS_STORED)
    try:
        fresh.rename(path)
    except OSError:
        if not (path / "HEAD").exists():  # otherwise another process was first
            raise GitError(f"{path} is damaged. Delete it, and TDR makes it again.") from None
