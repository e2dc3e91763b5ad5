"""Bringing commits from the user's repository into the mirror. Nothing is written in theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.workspace import partial_clone
from tdr.workspace.git import Git, GitError
from tdr.workspace.listings import Listings
from tdr.workspace.objects import GITLINK

_FETCH = ("fetch", "--quiet", "--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags")


@dataclass(frozen=True)
class Fetcher:
    mirror: Git
    listings: Listings

    async def fetch(self, checkout: Path, commits: Sequence[str]) -> None:
        """These commits, and the checkout's tags."""
        source = Git(checkout)
        if await _is_partial_clone(source):
            await finish_in_thread(partial_clone.remember_source, self.mirror, source)
        deepened = await self._was_deepened(source)
        if partial_clone.source_of(self.mirror):
            await partial_clone.fetch_history(self.mirror, source, commits, tags=True, deepened=deepened)
            return
        options = ["--unshallow"] if deepened else []
        await self._as_the_user(*_FETCH, *options, "--", checkout, *commits)
        await self._as_the_user.raw(*_FETCH, "--", checkout, "+refs/tags/*:refs/tags/*", ok=(0, 1, 128))

    async def fetch_submodules(self, checkout: Path, commit: str) -> None:
        """The commits that this one names for its submodules, as far as the checkout has them."""
        for path, entry in (await self.listings.files(commit)).items():
            if entry.mode != GITLINK:
                continue
            inner = checkout / path
            if (inner / ".git").exists() and await Git(inner).resolve(entry.id):
                await self.fetch_submodule(inner, entry.id)

    async def fetch_submodule(self, inner: Path, commit: str) -> None:
        """One commit of the submodule that is checked out in `inner`, with its own submodules."""
        source = Git(inner)
        if await _is_partial_clone(source) or partial_clone.source_of(self.mirror):
            await partial_clone.fetch_history(self.mirror, source, [commit], tags=False, deepened=False)
        else:
            await self._as_the_user(*_FETCH, "--", inner, commit)
        await self.fetch_submodules(inner, commit)

    @property
    def _as_the_user(self) -> Git:
        """Git in the mirror with the user's configuration, which may say that their repository is safe to read."""
        return Git(self.mirror.folder)

    async def _was_deepened(self, source: Git) -> bool:
        """Whether the source has history beyond a commit at which the mirror's stops."""
        if not (self.mirror.folder / "shallow").exists():
            return False
        return not await self.mirror.shallow_ends() <= await source.shallow_ends()


async def _is_partial_clone(source: Git) -> bool:
    """Raises GitError for a kind of repository that TDR cannot fetch from at all."""
    _, settings = await source.raw("config", "--get-regexp", r"^remote\..*\.promisor$|^extensions\.", ok=(0, 1))
    if b"objectformat sha256" in settings:
        raise GitError(f"{source.folder} is a SHA-256 repository, and TDR works only on SHA-1 ones.")
    return b"promisor true" in settings or b"partialclone" in settings
