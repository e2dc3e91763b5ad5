"""TDR's own bare copy of a repository. Every attempt is a commit here, and every tree is rebuilt from here."""

import asyncio
import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from tdr.documents import Json, write_atomic
from tdr.errors import EnvironmentFault, InputError
from tdr.sandbox.scratch import scratch_folder
from tdr.workspace import objects, partial
from tdr.workspace.attributes import AS_STORED, GitSettings, PlainGit
from tdr.workspace.conversions import NO_CONVERSIONS, Converter
from tdr.workspace.git import Git, GitError
from tdr.workspace.history import History
from tdr.workspace.objects import GITLINK, MAX_FILE_BYTES, TreeEntry, index_info, joined, split
from tdr.workspace.tree import Tree
from tdr.workspace.working import WorkingTree

__all__ = ["FileChange", "Mirror", "TreeEntry"]


@dataclass(frozen=True)
class FileChange:
    """One path that differs. A rename is a deletion and an addition."""

    path: str
    old: TreeEntry | None
    new: TreeEntry | None


class Mirror:
    """Methods take full commit or tree hashes, never a user's text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path, own=True)
        self._partial_source = path / "partial-source"  # names the checkout, if that is a partial clone
        self._checkout = path / "checkout"  # names the checkout whose git configuration decides a tree's bytes
        self._sent_settings = path / "git-settings.json"  # stands in for that on a cluster worker
        self._listings: dict[str, dict[str, TreeEntry]] = {}
        self._converter: Converter | None = None
        self._base: str | None = None

    @classmethod
    async def open(cls, path: Path) -> Self:
        """Create it if it is missing; safe when several processes do so at once."""
        if not (path / "HEAD").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".mirror-") as folder:
                fresh = Path(folder, "mirror")
                await Git(Path(folder), own=True)("init", "--quiet", "--bare", "--template=", fresh)
                (fresh / "info").mkdir()
                (fresh / "info/attributes").write_text(AS_STORED)
                try:
                    fresh.rename(path)
                except OSError:
                    if not (path / "HEAD").exists():
                        raise GitError(f"{path} is damaged. Delete it, and TDR makes it again.") from None
        return cls(path)

    def attach(self, checkout: Path) -> None:
        """From here on, convert files as git does in this checkout. `fetch` does this too."""
        name = os.fsencode(checkout.absolute())
        if (checkout / ".git").exists() and not (self._checkout.exists() and self._checkout.read_bytes() == name):
            write_atomic(self._checkout, name)
            self._converter = None

    def trust_only(self, base: str) -> None:
        """Say that the checkout may hold the change under test, so that filters may use nothing newer than `base`."""
        self._base, self._converter = base, None

    async def _trusted(self) -> list[str]:
        if self._base:
            return [self._base]
        return (
            await self.git("for-each-ref", "--format=%(objectname)", "refs/tdr/followed", "refs/tdr/fetched")
        ).split()

    async def converter(self, *, fresh: bool = True) -> Converter:
        """With the user's configuration as it is now; without `fresh`, as it was when last read."""
        if self._converter and not fresh:
            return self._converter
        settings, checkout = NO_CONVERSIONS, None
        if self._checkout.exists():
            named = Path(os.fsdecode(self._checkout.read_bytes()))
            checkout = named if (named / ".git").exists() else None  # if it has moved, the next fetch says where
            settings = await GitSettings.read(checkout) if checkout else GitSettings()
        elif self._sent_settings.exists():
            settings = GitSettings(**json.loads(self._sent_settings.read_bytes()))
        self._converter = Converter(self.git, self.files, settings, checkout, self._trusted, self._base is None)
        return self._converter

    async def settings_to_send(self) -> Json:
        """What a cluster worker needs to give a tree the same bytes. Of a filter it gets the name alone."""
        settings = (await self.converter()).settings
        return asdict(replace(settings, filters={name: {} for name in settings.filters}, lfs_storage=""))

    def take_settings(self, settings: Json) -> None:
        write_atomic(self._sent_settings, json.dumps(settings), durable=False)
        self._converter = None

    async def fingerprint(self, commit: str) -> str:
        """Changes whenever a tree of this commit would get other bytes."""
        return await (await self.converter()).fingerprint(commit)

    async def fetch(self, source: Path, *commits: str) -> None:
        """Bring in commits by hash, with their submodules and the tags that versioning tools read."""
        await self._fetch(Git(source), commits)
        self.attach(source)
        self.keep("fetched", commits[0])  # with no ref to offer, the next fetch would copy the whole history again
        if (source / ".gitmodules").exists():
            for commit in commits:
                await self._fetch_submodules(source, commit)

    async def _fetch_submodules(self, checkout: Path, commit: str) -> None:
        for path, entry in (await self.files(commit)).items():
            inner = checkout / path
            if entry.mode == GITLINK and (inner / ".git").exists() and await Git(inner).resolve(entry.id):
                await self._fetch_submodule(inner, entry.id)

    async def _fetch_submodule(self, inner: Path, commit: str) -> None:
        await self._fetch(Git(inner), [commit], submodule=True)
        await self._fetch_submodules(inner, commit)

    async def _fetch(self, source: Git, commits: Sequence[str], *, submodule: bool = False) -> None:
        _, kind = await source.raw("config", "--get-regexp", r"^remote\..*\.promisor$|^extensions\.", ok=(0, 1))
        if b"objectformat sha256" in kind:
            raise GitError(f"{source.folder} is a SHA-256 repository, and TDR works only on SHA-1 ones.")
        cut_short = (self.path / "shallow").exists() and not submodule
        deepened = cut_short and not await self.git.shallow_ends() <= await source.shallow_ends()
        is_partial = re.search(rb"promisor true|partialclone", kind)
        if is_partial and not submodule:
            write_atomic(self._partial_source, os.fsencode(source.folder.absolute()))
        if is_partial or self._partial_source.exists():
            return await partial.fetch(self.git, source, commits, tags=not submodule, deepened=deepened)
        git = Git(self.path)  # with the user's configuration, which may say that their repository is safe to read
        options = ("--quiet", "--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags")
        await git("fetch", *options, *["--unshallow"] * deepened, "--", source.folder, *commits)
        if not submodule:
            await git.raw("fetch", *options, "--", source.folder, "+refs/tags/*:refs/tags/*", ok=(0, 1, 128))

    async def _complete(self, *commits: str) -> None:
        """Comes before any use of a commit's files: the mirror of a partial clone may not have them yet."""
        if self._partial_source.exists():
            source = Git(Path(os.fsdecode(self._partial_source.read_bytes())))
            for commit in set(commits).difference(self._listings):
                await partial.complete(self.git, source, commit)

    def keep(self, name: str, commit: str) -> None:
        """Point `refs/tdr/<name>` at a commit, so that it can be found again."""
        if (self.path / "HEAD").exists():
            write_atomic(self.path / "refs/tdr" / name, f"{commit}\n", durable=False)  # git could leave a lock

    async def files(self, commit: str) -> Mapping[str, TreeEntry]:
        if commit not in self._listings:
            await self._complete(commit)
            rows = (row.split("\t", 1) for row in (await self.git("ls-tree", "-rz", commit)).split("\0")[:-1])
            if len(self._listings) >= 16:
                del self._listings[next(iter(self._listings))]
            self._listings[commit] = {path: TreeEntry(about[:6], about.split()[2]) for about, path in rows}
        return self._listings[commit]

    async def read_many(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those paths that are files or links in the commit.

        Text is as git stores it, but a file with a filter is as the checkout has it. A file past the limit on size is
        not read: a short binary content that stands for it is given.
        """
        files = await self.files(commit)
        wanted = {path: files[path] for path in paths if path in files and files[path].mode != GITLINK}
        if not wanted:
            return {}
        sizes = await objects.sizes(self.git, wanted)
        small = {path: entry for path, entry in wanted.items() if sizes.get(path, 0) <= MAX_FILE_BYTES}
        found = await (await self.converter(fresh=False)).readable(commit, small)
        found |= await objects.contents(self.git, {path: small[path] for path in small if path not in found})
        return {path: found.get(path, f"\0{entry.id}".encode()) for path, entry in wanted.items()}

    async def read(self, commit: str, path: str) -> bytes | None:
        return (await self.read_many(commit, [path])).get(path)

    async def changes(self, base: str, candidate: str) -> list[FileChange]:
        old, new = await asyncio.gather(self.files(base), self.files(candidate))
        return [
            FileChange(p, old.get(p), new.get(p)) for p in sorted(old.keys() | new.keys()) if old.get(p) != new.get(p)
        ]

    async def refuse_large(self, base: str, candidate: str) -> None:
        """InputError if the change writes a file that is past the limit."""
        written = {c.path: c.new for c in await self.changes(base, candidate) if c.new and c.new.is_file}
        for path, size in (await objects.sizes(self.git, written)).items():
            if size > MAX_FILE_BYTES:
                raise InputError(objects.too_large(path, size))

    async def diff(self, base: str, candidate: str, *options: str, paths: Iterable[str] = ()) -> str:
        """Of the contents that `read_many` gives."""
        changed = [change.path for change in await self.changes(base, candidate)]
        with scratch_folder() as folder:  # what a filter hides never enters the mirror
            (folder / "objects/info").mkdir(parents=True)
            (folder / "objects/info/alternates").write_bytes(os.fsencode(self.path.absolute() / "objects"))
            env = {"GIT_OBJECT_DIRECTORY": str(folder / "objects"), "GIT_INDEX_FILE": str(folder / "index")}
            sides = [await self._readable_tree(commit, changed, env) for commit in (base, candidate)]
            command = ("-c", f"core.bigFileThreshold={MAX_FILE_BYTES}", "diff", "--no-renames", "--no-ext-diff")
            _, output = await self.git.raw(*command, *options, *sides, "--", *paths, env=env)
        return output.decode(errors="replace")

    async def _readable_tree(self, commit: str, paths: Collection[str], env: Mapping[str, str]) -> str:
        files, converter, entries = await self.files(commit), await self.converter(fresh=False), {}
        filtered = await converter.filtered(commit, [path for path in paths if path in files])
        for path, content in (await self.read_many(commit, filtered)).items():
            entries[path] = TreeEntry(
                files[path].mode, await self.git("hash-object", "-w", "--stdin", stdin=content, env=env)
            )
        return await self._tree_with(commit, entries, env) if entries else commit

    async def _tree_with(self, commit: str, entries: Mapping[str, TreeEntry | None], env: Mapping[str, str]) -> str:
        await self.git("read-tree", commit, env=env)
        await self.git("update-index", "-z", "--index-info", stdin=index_info(entries), env=env)
        return await self.git("write-tree", env=env)

    async def tree_id(self, commit: str) -> str:
        await self._complete(commit)
        return await self.git("rev-parse", f"{commit}^{{tree}}")

    async def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """A commit of a tree, or of another commit's tree."""
        return await self.git.commit_tree(tree, parents, message)

    async def empty_commit(self) -> str:
        """The start of a repository that has no commit. Its hash never changes: users' branches descend from it."""
        tree = await self.git("mktree", stdin=b"")
        return await self.git.commit_tree(tree, [], "Start an empty repository\n", dated=False)

    async def amend(self, commit: str, files: Mapping[str, str | bytes | TreeEntry | None], message: str) -> str:
        """A child of `commit` with these files written, or removed where None. Contents are as `read_many` gives."""
        old = await self.files(commit)
        entries: dict[str, TreeEntry | None] = {}
        contents = {}
        for path, content in files.items():
            if isinstance(content, str | bytes):
                contents[path] = content.encode(errors="replace") if isinstance(content, str) else content
            else:
                entries[path] = content
        for path, id_ in (await self._store(commit, contents)).items():
            entries[path] = TreeEntry("100755" if path in old and old[path].mode == "100755" else "100644", id_)
        with scratch_folder() as folder:
            tree = await self._tree_with(commit, entries, {"GIT_INDEX_FILE": str(folder / "index")})
        return await self.commit(tree, [commit], message)

    async def _store(self, commit: str, contents: Mapping[str, bytes]) -> dict[str, str]:
        """The id of each content, stored as the user's `git add` would store it on top of the commit."""
        if not contents:
            return {}
        converter = await self.converter()
        with scratch_folder() as folder:
            rule = "* -filter -working-tree-encoding"  # text is given as git stores it
            git = PlainGit(self.git, folder, folder / "files").prepare(converter.settings, rule)
            tree = Tree(git.work, folder, commit, converter)
            for path, content in contents.items():
                tree.write(path, content)
            filters, refused = await converter.filters_for(commit, git.work, contents)
            for why in refused.values():
                raise EnvironmentFault(why)
            ids = {path: entry.id for path, entry in (await converter.clean(commit, git.work, filters)).items()}
            plain = [path for path in contents if path not in filters]
            await git("read-tree", commit)
            await git("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(plain))
            for path in plain:
                ids[path] = await git("rev-parse", f":0:{path}")
        return ids

    async def merge(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Apply the change from `base` to `theirs` on `ours`: the tree, and the paths in conflict, with markers.

        It merges what is stored, as git does. A file that `theirs` stored for another filter than it has in the result
        is in conflict too.
        """
        await self._complete(base, ours, theirs)
        with scratch_folder() as folder:
            git = PlainGit(self.git, folder, folder / "tree").prepare(NO_CONVERSIONS)
            await git("read-tree", "--reset", "-u", ours)
            status, _ = await self.git.raw("merge-recursive", base, "--", ours, theirs, env=git.variables, ok=(0, 1))
            rows = split(await git("ls-files", "-uz")) if status else []
            if rows:
                await git("add", "--all")
            tree = await git("write-tree")
        conflicts = {row.split("\t", 1)[1] for row in rows}
        return tree, sorted(conflicts | await self._refiltered(base, theirs, tree))

    async def _refiltered(self, base: str, theirs: str, result: str) -> set[str]:
        converter, merged = await self.converter(), await self.files(result)
        written = [change.path for change in await self.changes(base, theirs) if change.new and change.path in merged]
        old, new = [await converter.filtered(commit, written) for commit in (theirs, result)]
        return {path for path in written if old.get(path) != new.get(path)}

    @asynccontextmanager
    async def tree(self, commit: str) -> AsyncIterator[Tree]:
        """The commit's files as the user's checkout would have them, in a disposable folder outside it and the home."""
        await self._complete(commit)
        with scratch_folder() as folder:
            tree = Tree(folder / "tree", folder, commit, await self.converter())
            await tree.fill(History(self.git, self._settled, self._partial_source.exists()))
            yield tree

    async def _settled(self, commit: str) -> str:
        """The last commit of the user's that this one builds on, with all its files; failing that, itself."""
        trusted = await self._trusted()
        if not trusted:
            return commit
        _, common = await self.git.raw("merge-base", commit, *trusted, ok=(0, 1))
        settled = common.decode().strip() or commit
        await self._complete(settled)
        return settled

    async def snapshot_checkout(self, checkout: Path, parent: str, ignore: Sequence[str] = ()) -> str:
        """A user's working tree, with untracked files and edits in submodules, as a child of `parent`."""
        self.attach(checkout)
        return await WorkingTree(checkout, await self.converter(), parent, self._fetch_submodule).commit(ignore)
