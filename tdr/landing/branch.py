"""The `Destination` that is the branch `tdr/accepted`, the one ref that TDR writes in the user's repository."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import AsyncFileLock

from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault, InputError
from tdr.home import Home
from tdr.landing import BRANCH, trailers
from tdr.landing.following import BaseFollower
from tdr.text import one_line
from tdr.workspace.git import Git, GitError
from tdr.workspace.mirror import Mirror

LOCK_FILE = "tdr-landing"  # in the git folder that all worktrees of the repository have in common
_REF = f"refs/heads/{BRANCH}"


class Heads(NamedTuple):
    """Two commits in the user's repository. Each is empty where there is none."""

    base: str
    accepted: str


@dataclass(frozen=True)
class Preview:
    """The branch as it would be with the base taken in."""

    heads: Heads
    start: str  # the base, or the empty commit in its place
    tip: str  # in the mirror


class Branch:
    def __init__(self, home: Home, checkout: Path, base: str, mirror: Mirror) -> None:
        self.checkout = checkout
        self.base = base
        self.mirror = mirror
        mirror.attach(checkout)
        self._git = Git(checkout)
        self._base_name = one_line(base.removeprefix("refs/heads/"), 500)
        self._home_name = one_line(str(home.root), 500)
        self._lock_file: Path | None = None
        self._waiters = asyncio.Lock()  # a file lock alone would not serve them in order
        self._known_heads: Heads | None = None  # while they stay so, `_known_tip` holds
        self._known_tip = ""

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        async with self._waiters, AsyncExitStack() as held:
            if self._lock_file is None:
                self._lock_file = self.checkout / await self._git("rev-parse", "--git-common-dir") / LOCK_FILE
            try:
                await held.enter_async_context(AsyncFileLock(self._lock_file, run_in_executor=False))
            except OSError as error:
                cause = f"Cannot write {self._lock_file}: {error.strerror}."
                raise EnvironmentFault(f"{BRANCH} could not be moved, and nothing is lost. {cause}") from None
            yield

    async def tip(self) -> str:
        if await self._heads() == self._known_heads:
            return self._known_tip
        async with self.lock():
            return await self.follow_base()

    async def follow_base(self) -> str:
        heads = await self._heads()
        if heads != self._known_heads:
            await self.adopt(await self._preview(heads))
        return self._known_tip

    async def advance(self, commit: str) -> None:
        assert self._known_heads, "follow_base() comes first"
        await self._move(self._known_heads, commit)
        self._known_heads = Heads(self._known_heads.base, commit)
        self._known_tip = commit

    async def landed(self, run_id: str) -> str | None:
        """The commit of that run, on the branch or already merged; failing that, a squash merge that quotes it."""
        heads = [head for head in await self._heads() if head]
        if not heads:
            return None
        found = await self._git("rev-list", "--topo-order", "-F", f"--grep={trailers.RUN}{run_id}", *heads, "--")
        squash = None
        for commit in found.split():
            runs = await self.runs_in(commit)
            if runs == [run_id]:
                return commit
            if run_id in runs:
                squash = commit
        return squash

    async def runs_in(self, commit: str) -> list[str]:
        return trailers.runs_in(await self._git("cat-file", "commit", commit))

    async def peek(self) -> str:
        """What `tip` would give, for those who only look: it moves nothing, and waits for no landing."""
        return (await self.preview()).tip

    async def preview(self) -> Preview:
        return await self._preview(await self._heads())

    async def adopt(self, preview: Preview) -> None:
        """Move the branch as previewed. The caller holds the lock."""
        heads = preview.heads
        if heads.accepted not in ("", preview.tip):
            await self._move(heads, preview.tip)
            heads = Heads(heads.base, preview.tip)
        await finish_in_thread(self._keep, preview)
        self._known_heads = heads
        self._known_tip = preview.tip

    async def copy_out(self, commit: str, known: Heads) -> None:
        """Give the user's repository the objects of a commit in the mirror, less those of commits that it has."""
        revisions = [commit] + [f"^{head}" for head in known if head]
        wanted = "".join(f"{revision}\n" for revision in revisions)
        _, pack = await self.mirror.git.raw("pack-objects", "--revs", "--stdout", stdin=wanted.encode())
        await self._git("-c", "core.fsync=committed", "unpack-objects", "-q", stdin=pack)

    def _keep(self, preview: Preview) -> None:
        self.mirror.keep("followed", preview.start)
        self.mirror.keep("tip", preview.tip)

    async def _heads(self) -> Heads:
        base_name = " ".join(self.base.split())
        names = os.fsencode(f"{base_name}^{{commit}}\n{_REF}\n")
        answers = await self._git("cat-file", "--batch-check=%(objectname)", stdin=names)
        base, accepted = ("" if " " in answer else answer for answer in answers.split("\n"))  # "NAME missing"
        if not base and await self._git.resolve("HEAD"):
            raise InputError(f'{self.checkout} has no branch "{self.base}". Set "base" in config/tdr.json.')
        return Heads(base, accepted)

    async def _preview(self, heads: Heads) -> Preview:
        if not heads.accepted:
            await self._refuse_clashing_names()
        if any(heads):
            await self.mirror.fetch(self.checkout, *filter(None, heads))
        start = heads.base or await self.mirror.empty_commit()
        if not heads.accepted:
            return Preview(heads, start, start)
        await self._refuse_other_homes_work(start, heads.accepted)
        if not heads.base:
            return Preview(heads, start, heads.accepted)
        tip = await BaseFollower(self.mirror, self._base_name).take_in(start, heads.accepted)
        return Preview(heads, start, tip)

    async def _refuse_clashing_names(self) -> None:
        """Git cannot have a branch whose name is a folder of another's."""
        clashes = (await self._git("for-each-ref", "--format=%(refname:lstrip=2)", f"{_REF}/")).split()
        folder = BRANCH.partition("/")[0]
        if await self._git.resolve(f"refs/heads/{folder}"):
            clashes.append(folder)
        if clashes:
            rename = shlex.join(["git", "branch", "-m", clashes[0], f"my-{clashes[0]}"])
            raise EnvironmentFault(
                f'TDR lands work on {BRANCH}, which git cannot make while {self.checkout} has a branch "{clashes[0]}". '
                f"Rename that: {rename}"
            )

    async def _refuse_other_homes_work(self, base: str, accepted: str) -> None:
        """Homes may share the branch if they follow one base. Otherwise each base would leak into the other.

        Each move is noted in the reflog, in the stored form `tdr on BASE for HOME`.
        """
        last = await self._git("log", "--walk-reflogs", "-1", "--grep-reflog=^tdr on ", "--format=%gs", _REF, "--")
        their_base, _, home = last.removeprefix("tdr on ").partition(" for ")
        if home in ("", self._home_name) or their_base == self._base_name:
            return
        if not await self.mirror.git.is_ancestor(accepted, base):
            raise EnvironmentFault(
                f"{BRANCH} holds work that the home {home} built on {their_base}, "
                f"and this home follows {self._base_name}. "
                f"Give this home a clone of its own, or merge that work and then run: git branch -D {BRANCH}"
            )

    async def _move(self, heads: Heads, commit: str) -> None:
        in_use = await self._git("for-each-ref", "--format=%(worktreepath)", _REF)
        if in_use:
            raise EnvironmentFault(f"{BRANCH} is checked out in {in_use}, so it cannot move. Switch to another branch.")
        note = ("--create-reflog", "-m", f"tdr on {self._base_name} for {self._home_name}")
        try:
            await self.copy_out(commit, heads)
            await self._git("-c", "core.fsync=reference", "update-ref", *note, _REF, commit, heads.accepted)
        except GitError as error:
            raise EnvironmentFault(f"{BRANCH} could not be moved, and nothing is lost. {error}") from None
