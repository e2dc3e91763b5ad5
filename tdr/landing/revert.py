"""Undoing a landed commit with a new one on `tdr/accepted`."""

from dataclasses import dataclass

from tdr.closing import defused
from tdr.landing import trailers
from tdr.landing.destination import Destination
from tdr.settings import Settings
from tdr.verify import Policy, run_tests, settings_at
from tdr.workspace.workspace import Workspace


@dataclass(frozen=True)
class Reverted:
    commit: str


@dataclass(frozen=True)
class BuiltUpon:
    """Later work needs the commit, so it stays."""

    places: list[str]  # the files in conflict, or else the tests that would break


async def revert(
    commit: str, title: str, destination: Destination, workspace: Workspace, settings: Settings
) -> Reverted | BuiltUpon:
    mirror = workspace.mirror
    async with destination.lock():
        tip = await destination.follow_base()
        parent = await mirror.git("rev-parse", f"{commit}^")
        tree, conflicts = await mirror.merge(commit, tip, parent)
        if conflicts:
            return BuiltUpon(list(conflicts))
        message = f'Revert "{defused(title)}"\n\n{trailers.REVERTS}{commit}\n'
        undone = await mirror.commit(tree, [tip], message)
        broken = await _newly_failing(tip, undone, workspace, settings)
        if broken:
            return BuiltUpon(broken)
        if tree != await mirror.tree_id(tip):
            await destination.advance(undone)
    return Reverted(undone)


async def _newly_failing(before: str, after: str, workspace: Workspace, settings: Settings) -> list[str]:
    policy = Policy(settings=settings.with_repository(await settings_at(workspace.mirror, before)))
    touched = [change.path for change in await workspace.mirror.changes(before, after)]
    old = await run_tests(before, policy, workspace, touched=touched)
    new = await run_tests(after, policy, workspace, touched=touched)
    failing = new.failed() & old.passed()
    not_loading = new.errors.keys() - old.errors.keys()
    return sorted(failing | not_loading)
