"""`tdr/accepted`, the one ref that TDR writes in the user's repository."""

import asyncio
import os
import re
import shlex
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.closing import defused
from tdr.errors import EnvironmentFault, InputError
from tdr.home import Home
from tdr.landing import BRANCH
from tdr.sandbox.scratch import locked
from tdr.text import one_line
from tdr.workspace.git import Git, GitError
from tdr.workspace.mirror import Mirror

_REF = f"refs/heads/{BRANCH}"
# A title is one line, so it cannot pass for this pair. A squash merge may quote them indented.
_TRAILERS = re.compile(r"^[ \t]*TDR-Task: .*\n[ \t]*TDR-Run: (\S+)\s*?$", re.MULTILINE)


def _with_safe_subject(message: str) -> str:
    """The subject of TDR's commits is a task's title. A person's own commit stays as they wrote it."""
    subject, newline, rest = message.partition("\n")
    by_tdr = _TRAILERS.search(rest) or "\nTDR-Reverts: " in rest
    return f"{defused(subject)}{newline}{rest}" if by_tdr else message


@dataclass(frozen=True)
class Preview:
    """The branch as it would be with the base taken in."""

    base: str  # this and `accepted` are empty where there is no commit
    accepted: str
    start: str  # the base, or its stand-in
    tip: str  # in the mirror


class Branch:
    def __init__(self, home: Home, checkout: Path, base: str, mirror: Mirror) -> None:
        self.checkout, self.mirror, self.base, self._git = checkout, mirror, base, Git(checkout)
        mirror.attach(checkout)
        self._name, self._home = one_line(base.removeprefix("refs/heads/"), 500), one_line(str(home.root), 500)
        self._shared: Path | None = None  # the folder that all worktrees of the repository have in common
        self._line = asyncio.Lock()  # first in, first out
        self._settled: tuple[str, str, str] | None = None  # the base and the branch when last seen, and their tip

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """The right to move the branch, against all tasks, processes and homes."""
        async with self._line:
            self._shared = self._shared or self.checkout / await self._git("rev-parse", "--git-common-dir")
            with ExitStack() as held:
                while True:
                    with suppress(BlockingIOError):
                        held.enter_context(locked(self._shared, wait=False))
                        break
                    await asyncio.sleep(0.02)
                yield

    async def tip(self) -> str:
        """Where a task starts: the branch, once it has taken in the base. It is in the mirror."""
        base, accepted = await self._heads()
        if self._settled and self._settled[:2] == (base, accepted):
            return self._settled[2]
        async with self.lock():
            return await self.follow_base()

    async def follow_base(self) -> str:
        base, accepted = await self._heads()
        if self._settled and self._settled[:2] == (base, accepted):
            return self._settled[2]
        preview = await self._join(base, accepted)
        await self.adopt(preview)
        return preview.tip

    async def adopt(self, preview: Preview) -> None:
        """Move the branch as previewed, while `landing`."""
        if preview.accepted not in ("", preview.tip):
            await self._move(preview.accepted, preview.tip, preview.base)
        self.mirror.keep("followed", preview.start)
        self.mirror.keep("tip", preview.tip)
        self._settled = (preview.base, preview.accepted and preview.tip, preview.tip)

    async def peek(self) -> str:
        """What `tip` would give, for those who only look: it moves nothing, and waits for no landing."""
        return (await self.preview()).tip

    async def preview(self) -> Preview:
        return await self._join(*await self._heads())

    async def _join(self, base: str, accepted: str) -> Preview:
        if not accepted:
            await self._refuse_clashing_names()
        if base or accepted:
            await self.mirror.fetch(self.checkout, *filter(None, (base, accepted)))
        start = base or await self.mirror.empty_commit()
        if accepted:
            await self._refuse_anothers(start, accepted)
        tip = await self._take_in(start, accepted) if accepted and base else accepted or start
        return Preview(base, accepted, start, tip)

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

    async def _heads(self) -> tuple[str, str]:
        """The commits of the base and of the branch; empty where there is none."""
        names = os.fsencode(f"{' '.join(self.base.split())}^{{commit}}\n{_REF}\n")
        lines = (await self._git("cat-file", "--batch-check=%(objectname)", stdin=names)).split("\n")
        base, accepted = ("" if " " in line else line for line in lines)
        if not base and await self._git.resolve("HEAD"):
            raise InputError(f'{self.checkout} has no branch "{self.base}". Set "base" in config/tdr.json.')
        return base, accepted

    async def _refuse_anothers(self, base: str, accepted: str) -> None:
        """Homes may share the branch if they follow one base. Otherwise each base would leak into the other."""
        last = await self._git("log", "--walk-reflogs", "-1", "--grep-reflog=^tdr on ", "--format=%gs", _REF, "--")
        theirs, _, home = last.removeprefix("tdr on ").partition(" for ")
        if (
            home not in ("", self._home)
            and theirs != self._name
            and not await self.mirror.git.is_ancestor(accepted, base)
        ):
            raise EnvironmentFault(
                f"{BRANCH} holds work that the home {home} built on {theirs}, and this home follows {self._name}. "
                f"Give this home a clone of its own, or merge that work and then run: git branch -D {BRANCH}"
            )

    async def _take_in(self, base: str, accepted: str) -> str:
        git = self.mirror.git
        if await git.is_ancestor(accepted, base):
            return base
        followed = await git.resolve("refs/tdr/followed")
        if followed and not await git.is_ancestor(followed, base) and await git.is_ancestor(followed, accepted):
            return await self._replay(followed, accepted, base)
        if await git.is_ancestor(base, accepted):
            return accepted
        # A squash merge leaves no trace but a tree: the base has already taken in the commit that has that tree.
        squashed = set((await git("log", "--format=%T", f"{accepted}..{base}")).split())
        ours = [line.split() for line in (await git("log", "--format=%H %T", f"{base}..{accepted}")).splitlines()]
        _, common = await git.raw("merge-base", base, accepted, ok=(0, 1))
        since = next((commit for commit, tree in ours if tree in squashed), common.decode().strip())
        tree = await self._merge(since or await self.mirror.empty_commit(), accepted, base)
        return await self.mirror.commit(tree, [accepted, base], f"Take the base branch into {BRANCH}")

    async def _replay(self, followed: str, accepted: str, tip: str) -> str:
        """The base's history was rewritten. A merge would bring back what the user removed, so rebase on it."""
        git = self.mirror.git
        for commit in (await git("rev-list", "--reverse", "--no-merges", accepted, f"^{followed}", f"^{tip}")).split():
            tree = await self._merge(await git("rev-parse", f"{commit}^"), tip, commit)
            if tree != await self.mirror.tree_id(tip):
                message = await git("log", "-1", "--format=%B", commit)
                tip = await self.mirror.commit(tree, [tip], _with_safe_subject(message))
        return tip

    async def _merge(self, since: str, ours: str, theirs: str) -> str:
        tree, conflicts = await self.mirror.merge(since, ours, theirs)
        if conflicts:
            raise EnvironmentFault(
                f"{self._name} and {BRANCH} conflict in {', '.join(conflicts)}. "
                f'On that branch run "git merge {BRANCH}", resolve the conflict and commit; the queue then goes on.'
            )
        return tree

    async def advance(self, commit: str) -> None:
        """Land a child of the tip that `tip` has just given, while `landing`."""
        assert self._settled, "tip() comes first"
        base, accepted, _ = self._settled
        await self._move(accepted, commit, base)
        self._settled = (base, commit, commit)

    async def _move(self, old: str, new: str, base: str) -> None:
        in_use = await self._git("for-each-ref", "--format=%(worktreepath)", _REF)
        if in_use:
            raise EnvironmentFault(f"{BRANCH} is checked out in {in_use}, so it cannot move. Switch to another branch.")
        note = ("--create-reflog", "-m", f"tdr on {self._name} for {self._home}")
        try:
            await self.copy_out(new, old, base)
            await self._git("-c", "core.fsync=reference", "update-ref", *note, _REF, new, old)
        except GitError as error:
            raise EnvironmentFault(f"{BRANCH} could not be moved, and nothing is lost. {error}") from None

    async def copy_out(self, commit: str, *known: str) -> None:
        """Give the user's repository the objects of a commit in the mirror, less those of commits that it has."""
        wanted = "".join(f"{line}\n" for line in (commit, *(f"^{other}" for other in known if other)))
        _, pack = await self.mirror.git.raw("pack-objects", "--revs", "--stdout", stdin=wanted.encode())
        await self._git("-c", "core.fsync=committed", "unpack-objects", "-q", stdin=pack)

    async def landed(self, run_id: str) -> str | None:
        """The commit of that run, on the branch or already merged; failing that, a squash merge that quotes it."""
        heads = [head for head in await self._heads() if head]
        if not heads:
            return None
        found = await self._git("rev-list", "--topo-order", "-F", f"--grep=TDR-Run: {run_id}", *heads, "--")
        squash = None
        for commit in found.split():
            runs = await self._runs_of(commit)
            if runs == [run_id]:
                return commit
            if run_id in runs:
                squash = commit
        return squash

    async def is_one_task(self, commit: str) -> bool:
        return len(await self._runs_of(commit)) == 1

    async def _runs_of(self, commit: str) -> list[str]:
        return _TRAILERS.findall(await self._git("cat-file", "commit", commit))
