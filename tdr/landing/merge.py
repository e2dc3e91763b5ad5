"""Merging `tdr/accepted` into the user's current branch. It is worked out in the mirror, and applied last."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from tdr.errors import EnvironmentFault, TdrError
from tdr.landing import BRANCH, checkout
from tdr.landing.branch import Branch, Preview
from tdr.landing.following import merge_base
from tdr.text import one_line
from tdr.workspace.git import Git
from tdr.workspace.mirror import Mirror

_NAMES_SHOWN = 20


@dataclass(frozen=True)
class PlannedMerge:
    """The merge into one commit of the user's. The caller holds the branch's lock from `prepare` to `apply`."""

    branch: Branch
    position: checkout.Position
    preview: Preview
    own: str  # the user's commit
    result: str  # a commit with the merged tree

    @classmethod
    async def prepare(cls, branch: Branch) -> Self:
        """Raises TdrError on a conflict."""
        position = await checkout.position(Git(branch.checkout))
        preview = await branch.preview()
        if position.commit:
            await branch.mirror.fetch(branch.checkout, position.commit)
        own = position.commit or await branch.mirror.empty_commit()
        result = await _merged(branch.mirror, own, preview.tip)
        return cls(branch, position, preview, own, result)

    @property
    def fast_forward(self) -> bool:
        return self.result == self.preview.tip

    async def incoming(self) -> set[str]:
        """The commits that the user's branch would gain."""
        commits = await self.branch.mirror.git("rev-list", self.result, f"^{self.own}")
        return set(commits.split())

    async def is_current(self) -> bool:
        """Whether the user is still on the same commit and branch."""
        return await checkout.position(self._git) == self.position

    async def refuse_to_overwrite(self) -> None:
        changes = await self.branch.mirror.changes(self.own, self.result)
        paths = await checkout.in_the_way(self._git, changes)
        if paths:
            raise TdrError(
                f"Nothing was merged: it would overwrite what you have not committed in {self.branch.checkout}:\n"
                f"{listed(paths)}\nMove those files away, or stash your edits, then run: tdr merge"
            )

    async def apply(self) -> None:
        await self.refuse_to_overwrite()  # the tests may have taken minutes
        tree = await self.branch.mirror.tree_id(self.result)
        await self.branch.copy_out(self.preview.tip, self.preview.heads)
        await checkout.merge_into_head(self._git, self.preview.tip, tree, fast_forward=self.fast_forward)
        with suppress(EnvironmentFault):  # the merge is made; the next task to start moves the branch, or says why not
            await self.branch.adopt(self.preview)

    @property
    def _git(self) -> Git:
        return Git(self.branch.checkout)


async def _merged(mirror: Mirror, own: str, tip: str) -> str:
    if await mirror.git.is_ancestor(own, tip):
        return tip
    tree, conflicts = await mirror.merge(await merge_base(mirror, own, tip), own, tip)
    if conflicts:
        raise TdrError(
            f"Nothing was merged: your branch and {BRANCH} conflict in:\n{listed(conflicts)}\n"
            f"To resolve that by hand, run: git merge {BRANCH}"
        )
    return await mirror.commit(tree, [own, tip], f"Merge {BRANCH}")


def listed(names: Sequence[str]) -> str:
    """The first of these files or tests, one a line, for a message."""
    lines = [f"  {one_line(name, 300)}" for name in names[:_NAMES_SHOWN]]
    if len(names) > _NAMES_SHOWN:
        lines.append(f"  ... and {len(names) - _NAMES_SHOWN} more")
    return "\n".join(lines)
