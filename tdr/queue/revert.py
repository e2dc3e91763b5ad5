"""Undoing a landed task with a new commit on `tdr/accepted`."""

from tdr.closing import defused
from tdr.errors import InputError, TdrError
from tdr.landing.branch import Branch
from tdr.queue import decisions
from tdr.queue.records import TaskRecord
from tdr.queue.store import Store
from tdr.settings import Settings
from tdr.task import Status
from tdr.verify import run_tests, settings_at
from tdr.verify.policy import Policy
from tdr.workspace.workspace import Workspace


async def revert(store: Store, stem: str, note: str, branch: Branch, workspace: Workspace, settings: Settings) -> str:
    """The commit that undoes it. Refused where later work builds on it: in the same lines, or in a test that breaks."""
    mirror = branch.mirror
    with decisions.holding(store, stem) as task:
        commit = task.status == Status.COMPLETED and task.result.get("run") and await branch.landed(task.result["run"])
        if not (commit and await branch.is_one_task(commit)):
            raise InputError(f"{task.id} is {task.status} and has no commit of its own, so nothing is undone.")
        async with branch.lock():
            tip = await branch.follow_base()
            tree, conflicts = await mirror.merge(commit, tip, await mirror.git("rev-parse", f"{commit}^"))
            message = f'Revert "{defused(task.title)}"\n\nTDR-Reverts: {commit}\n'
            undone = await mirror.commit(tree, [tip], message)
            broken = conflicts or await _newly_failing(tip, undone, workspace, settings)
            if broken:
                raise TdrError(f"Later work builds on {task.id}, in {', '.join(broken[:10])}. Revert that work first.")
            if tree != await mirror.tree_id(tip):
                await branch.advance(undone)
        TaskRecord(decisions=[decisions.decision("retry", None, note)]).save(store.home, stem)
        store.update(stem, {"status": Status.CANCELLED, "result": {"reason": "Reverted.", "reverted": commit}})
        store.emit("task_reverted", task_id=task.id, commit=undone, note=note)
    return undone


async def _newly_failing(before: str, after: str, workspace: Workspace, settings: Settings) -> list[str]:
    policy = Policy(settings=settings.over(await settings_at(workspace.mirror, before)))
    old, new = [await run_tests(commit, policy, workspace) for commit in (before, after)]
    return sorted((new.failed() & old.passed()) | (new.errors.keys() - old.errors.keys()))
