"""Which two commits `tdr verify` compares."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.errors import InputError
from tdr.home import Home, cache_dir
from tdr.languages.leftovers import litter
from tdr.text import one_line
from tdr.workspace import maintenance
from tdr.workspace.git import Git, GitError
from tdr.workspace.mirror import Mirror
from tdr.workspace.objects import large_files, too_large


@dataclass(frozen=True)
class CommitPair:
    mirror: Mirror  # holds both
    base: str
    candidate: str


async def find_commits(
    checkout: Path, home: Home, base: str | None, candidate: str | None, ignored: list[str]
) -> CommitPair:
    """The candidate, by default the working tree less the `ignored` paths, and its merge base with `base` or HEAD."""
    name = hashlib.sha256(os.fsencode(checkout)).hexdigest()[:16]
    mirror = await maintenance.open_cached(cache_dir() / "mirrors" / f"{name}.git")
    revisions = _Revisions(mirror, checkout, home)
    await _refuse_large_early(checkout, base, candidate)
    old = await revisions.fetch(base, "--base")
    mirror.trust_only(old)
    if candidate is None:
        head = old if base is None else await revisions.fetch(None, "HEAD")
        new = await mirror.snapshot_checkout(checkout, head, litter(), ignored)
    else:
        new = await revisions.fetch(candidate, "--candidate")
    if base is not None or candidate is not None:
        old = await _merge_base(mirror, old, new)
    await mirror.refuse_large(old, new)
    return CommitPair(mirror, old, new)


async def _refuse_large_early(checkout: Path, base: str | None, candidate: str | None) -> None:
    """Refuse a large committed file before it is copied. What this cannot see, the mirror refuses later."""
    if base is None and candidate is None:
        return
    git = Git(checkout)
    old = await git.resolve(base or "HEAD")
    new = await git.resolve(candidate or "HEAD")
    large = {}
    if old and new:
        with suppress(GitError):
            large = await large_files(git, old, new)
    for path, size in large.items():
        file = checkout / path
        if candidate or (file.is_file() and file.stat().st_size == size):
            raise InputError(too_large(path, size))


@dataclass(frozen=True)
class _Revisions:
    """Copies the commits that a person names into the mirror."""

    mirror: Mirror
    checkout: Path
    home: Home

    async def fetch(self, revision: str | None, option: str) -> str:
        """The commit of a revision, by default HEAD. `option` is where it was given, for the message."""
        git = Git(self.checkout)
        revision = "HEAD" if revision is None else revision
        commit = await git.resolve(revision)
        if commit:
            await self.mirror.fetch(self.checkout, commit)
            return commit
        await git("rev-parse", "--git-dir")  # if git refuses the repository, it says why
        if revision == "HEAD":  # there is no commit yet
            return await self.mirror.empty_commit()
        commit = await self._fetch_own(revision)
        if not commit:
            raise InputError(
                f'{option}: "{one_line(revision)}" is no commit in {self.checkout}. Check it, or run: git fetch'
            )
        return commit

    async def _fetch_own(self, revision: str) -> str | None:
        """A hash may also name a commit that TDR made: of an earlier working tree, or of a task's attempt."""
        is_hash = 7 <= len(revision) <= 64 and set(revision) <= set("0123456789abcdef")
        if not is_hash:
            return None
        commit = await self.mirror.git.resolve(revision)
        if commit or not self.home.mirror.is_dir():
            return commit
        commit = await Git(self.home.mirror, own=True).resolve(revision)
        if commit:
            await self.mirror.fetch(self.home.mirror, commit)
        return commit


async def _merge_base(mirror: Mirror, base: str, candidate: str) -> str:
    status, output = await mirror.git.raw("merge-base", base, candidate, ok=(0, 1))
    if status:
        raise InputError(
            f"{base[:12]} and {candidate[:12]} have no history in common. Give --base an ancestor, or in a shallow "
            "clone run: git fetch --unshallow"
        )
    return output.decode().strip()
