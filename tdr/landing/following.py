"""Taking the user's base branch into `tdr/accepted`. It is all worked out in the mirror, and no ref moves."""

from dataclasses import dataclass

from tdr.closing import defused
from tdr.errors import EnvironmentFault
from tdr.landing import BRANCH, trailers
from tdr.workspace.mirror import Mirror


@dataclass(frozen=True)
class BaseFollower:
    mirror: Mirror
    base_name: str  # for messages

    async def take_in(self, base: str, accepted: str) -> str:
        """A commit that has the work of both."""
        git = self.mirror.git
        if await git.is_ancestor(accepted, base):
            return base
        followed = await git.resolve("refs/tdr/followed")
        was_rewritten = followed and not await git.is_ancestor(followed, base)
        if followed and was_rewritten and await git.is_ancestor(followed, accepted):
            return await self._replay(followed, accepted, base)
        if await git.is_ancestor(base, accepted):
            return accepted
        since = await self._last_squashed(base, accepted) or await merge_base(self.mirror, base, accepted)
        tree = await self._merge(since, accepted, base)
        return await self.mirror.commit(tree, [accepted, base], f"Take the base branch into {BRANCH}")

    async def _last_squashed(self, base: str, accepted: str) -> str | None:
        """The newest landed commit that the base has taken in by a squash merge, which leaves no trace but a tree."""
        base_trees = await self.mirror.git("log", "--format=%T", f"{accepted}..{base}")
        squashed = set(base_trees.split())
        landed = await self.mirror.git("log", "--format=%H %T", f"{base}..{accepted}")
        for line in landed.splitlines():
            commit, tree = line.split()
            if tree in squashed:
                return commit
        return None

    async def _replay(self, followed: str, accepted: str, tip: str) -> str:
        """The base's history was rewritten. A merge would bring back what the user removed, so rebase on it."""
        git = self.mirror.git
        commits = await git("rev-list", "--reverse", "--no-merges", accepted, f"^{followed}", f"^{tip}")
        for commit in commits.split():
            parent = await git("rev-parse", f"{commit}^")
            tree = await self._merge(parent, tip, commit)
            if tree != await self.mirror.tree_id(tip):
                message = await git("log", "-1", "--format=%B", commit)
                tip = await self.mirror.commit(tree, [tip], _with_safe_subject(message))
        return tip

    async def _merge(self, since: str, ours: str, theirs: str) -> str:
        tree, conflicts = await self.mirror.merge(since, ours, theirs)
        if conflicts:
            raise EnvironmentFault(
                f"{self.base_name} and {BRANCH} conflict in {', '.join(conflicts)}. "
                f'On that branch run "git merge {BRANCH}", resolve the conflict and commit; the queue then goes on.'
            )
        return tree


async def merge_base(mirror: Mirror, one: str, other: str) -> str:
    """The last commit that both have, or the empty commit if they share none."""
    _, common = await mirror.git.raw("merge-base", one, other, ok=(0, 1))
    return common.decode().strip() or await mirror.empty_commit()


def _with_safe_subject(message: str) -> str:
    """The subject of TDR's commits is a task's title. A person's own commit stays as they wrote it."""
    if not trailers.is_by_tdr(message):
        return message
    subject, newline, body = message.partition("\n")
    return f"{defused(subject)}{newline}{body}"
