"""Running one of the user's git filters. It runs outside the sandbox, so it must meet nothing that a change wrote.

Its commands come from the user's configuration. It runs in a folder with the files of a commit that the user made, so
that is where its scripts and the attributes come from. A change's content reaches it on standard input alone.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace import lfs
from tdr.workspace.attributes import GitSettings, is_attribute_file
from tdr.workspace.git import Git, GitError, as_options
from tdr.workspace.objects import PLAIN_FILE, Files, TreeEntry, index_info, joined, split

# Installed programs, which need none of the repository's files but their own settings.
_SELF_CONTAINED = re.compile(r"""["']?(/\S*/)?git-(lfs|crypt)["']? [\w %=-]+""")
MAX_SECONDS = 900  # for the files of one tree, or for storing one file
_OWN_INDEX = ("core.sparseCheckout=false", "core.splitIndex=false", "core.safecrlf=false")


@dataclass(frozen=True)
class _FilterGit:
    """The user's git, in the folder where a filter runs."""

    folder: Path
    options: list[str]
    env: Mapping[str, str]

    async def __call__(self, *args: str | Path, stdin: bytes | None = None) -> str:
        try:
            async with asyncio.timeout(MAX_SECONDS):
                return await Git(self.folder)(*self.options, *args, stdin=stdin, env=self.env)
        except TimeoutError:
            said = f"nothing in {MAX_SECONDS} seconds. Does it ask for a password?"
            raise GitError(f"in {self.folder}: {said}", said) from None


@dataclass(frozen=True)
class Filter:
    name: str
    settings: GitSettings
    mirror: Git
    checkout: Path
    commit: str  # the user's
    files: Files  # of that commit
    lend_untracked: bool  # whether the checkout's untracked files are the user's too. Its ignored ones always are

    @property
    def commands(self) -> dict[str, str]:
        return {direction: text for direction, text in self.settings.filters.get(self.name, {}).items() if text}

    @property
    def cleans(self) -> bool:
        return "clean" in self.commands or "process" in self.commands

    @property
    def smudges(self) -> bool:
        return self.commands.get("smudge", "cat") != "cat" or "process" in self.commands

    async def smudge(self, entries: Files, folder: Path) -> None:
        """Replace these files in `folder`, which hold what is stored, with what the user's checkout would hold."""
        if self.name == lfs.NAME:
            await self._fill_pointers(entries, folder)
        elif self.smudges:
            await self._check_out(entries, folder)

    async def clean(self, sources: Mapping[str, Path]) -> dict[str, str]:
        """Store each file in the mirror as `git add` would under that path, and give the ids."""
        ids = {}
        async with self._git_for("clean", sources) as git:
            for path, source in sources.items():
                try:
                    ids[path] = await git("hash-object", "-w", f"--path={path}", "--", source)
                except GitError as error:
                    raise self._failure(path, error) from None
        if self.name == lfs.NAME:
            storage = await self._lfs_storage()
            entries = {path: TreeEntry(PLAIN_FILE, id_) for path, id_ in ids.items()}
            await finish_in_thread(self._keep_spares, await lfs.pointers(self.mirror, entries), storage)
        return ids

    def _keep_spares(self, pointers: Mapping[str, lfs.Pointer], storage: Path) -> None:
        for pointer in pointers.values():
            pointer.keep_spare(storage, self.mirror.folder)

    async def _lfs_storage(self) -> Path:
        common = await Git(self.checkout)("rev-parse", "--path-format=absolute", "--git-common-dir")
        return Path(common, self.settings.lfs_storage)

    async def _check_out(self, entries: Files, folder: Path) -> None:
        async with self._git_for("smudge", entries) as git:
            await git("update-index", "-z", "--index-info", stdin=index_info(entries))
            try:
                await git("checkout-index", "--force", f"--prefix={folder}/", "-z", "--stdin", stdin=joined(entries))
            except GitError as error:
                unwritten = [path for path in entries if not (folder / path).exists()]
                culprit, *_ = unwritten or entries
                raise self._failure(culprit, error) from None

    async def _fill_pointers(self, entries: Files, folder: Path) -> None:
        storage = await self._lfs_storage()
        missing = {}
        for path, pointer in (await lfs.pointers(self.mirror, entries)).items():
            if not await finish_in_thread(self._copy_content, pointer, storage, folder / path):
                missing[path] = pointer
        cause = ""
        if missing and self.smudges:  # it downloads them, as for the user's own `git checkout`
            try:
                await self._check_out({path: entries[path] for path in missing}, folder)
            except EnvironmentFault as error:
                cause = f" {error}"
        await asyncio.to_thread(self._require_content, missing, folder, cause)

    def _copy_content(self, pointer: lfs.Pointer, storage: Path, target: Path) -> bool:
        pointer.restore(storage, self.mirror.folder)
        return pointer.copy(storage, target)

    def _require_content(self, pointers: Mapping[str, lfs.Pointer], folder: Path, cause: str) -> None:
        for path, pointer in pointers.items():
            if not (folder / path).exists() or pointer.is_all_of(folder / path):
                raise EnvironmentFault(
                    f"{path} is kept in Git LFS, and {self.checkout} does not have its content ({pointer.oid[:12]}). "
                    f'Run "git lfs install" and "git lfs fetch --all" there.{cause}'
                )

    def _failure(self, path: str, error: GitError) -> EnvironmentFault:
        return EnvironmentFault(
            f'The git filter "{self.name}" failed on {path}. Mend it in {self.checkout}, and commit any script that '
            f"it calls. Git said: {error.said}"
        )

    @asynccontextmanager
    async def _git_for(self, direction: str, paths: Collection[str]) -> AsyncIterator[_FilterGit]:
        """A git that will run the filter, to "clean" or to "smudge" these paths."""
        git_dir = await Git(self.checkout)("rev-parse", "--absolute-git-dir")
        async with async_scratch_folder() as scratch:
            folder = scratch / "stage"
            folder.mkdir()
            own = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(scratch / "index")}
            await self._fill(folder, own)
            (folder / ".git").symlink_to(git_dir)
            if any("%f" in command for command in self.commands.values()):
                await finish_in_thread(self._remove_old_versions, folder, paths)
            places = {"GIT_DIR": git_dir, "GIT_OBJECT_DIRECTORY": str(self.mirror.objects)}
            yield _FilterGit(folder, as_options(self._settings(direction, folder)), own | places)

    def _settings(self, direction: str, folder: Path) -> list[str]:
        settings = list(_OWN_INDEX)
        for key, command in self.commands.items():
            moved = command.replace(f"{self.checkout}/", f"{folder}/")  # a script named by its full path
            settings.append(f"filter.{self.name}.{key}={moved}")
        if direction in self.commands or "process" in self.commands:
            settings.append(f"filter.{self.name}.required=true")  # or git passes the content on when it fails
        return settings

    async def _fill(self, folder: Path, env: Mapping[str, str]) -> None:
        """Give the folder where the filter runs what it may need, all of it the user's."""
        if all(map(_SELF_CONTAINED.fullmatch, self.commands.values())):
            needed = [path for path in self.files if is_attribute_file(path) or path == ".lfsconfig"]
            await self.mirror("read-tree", self.commit, env=env)
            await self.mirror("checkout-index", "-z", "--stdin", stdin=joined(needed), env=env)
            (folder / ".lfsconfig").touch()  # or git-lfs would take HEAD's
            return
        await self.mirror("read-tree", "--reset", "-u", self.commit, env=env)
        only_ignored = () if self.lend_untracked else ("--ignored", "--exclude-standard")
        untracked = await Git(self.checkout)("ls-files", "-z", "--others", "--directory", *only_ignored)
        await finish_in_thread(self._link_from_checkout, folder, split(untracked))

    def _link_from_checkout(self, folder: Path, paths: list[str]) -> None:
        for path in paths:
            link = folder / path
            if not is_attribute_file(path) and link.parent.resolve() == link.parent:
                with suppress(FileExistsError, NotADirectoryError):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(self.checkout / path)

    def _remove_old_versions(self, folder: Path, paths: Collection[str]) -> None:
        """A filter that opens the path it is given, as git-lfs does for its size, must not find another version."""
        called = " ".join(self.commands.values())
        for path in paths:
            file = folder / path
            if path in self.files and os.path.isfile(file) and path not in called and not is_attribute_file(path):
                file.unlink()
