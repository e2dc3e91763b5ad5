"""Undoing a landed task."""

from tdr.concurrency import entered_in_thread, finish_in_thread
from tdr.errors import InputError, TdrError
from tdr.landing import revert as commits
from tdr.landing.branch import Branch
from tdr.queue import decisions
from tdr.queue.records import TaskRecord
from tdr.queue.store import Store
from tdr.settings import Settings
from tdr.task import Status, TaskFile
from tdr.workspace.workspace import Workspace


async def revert(store: Store, stem: str, note: str, branch: Branch, workspace: Workspace, settings: Settings) -> str:
    """The commit that undoes it. Refused where later work builds on it: in the same lines, or in a test that breaks."""
    async with entered_in_thread(decisions.holding(store, stem)) as task:
        commit = await _own_commit(task, branch)
        if not commit:
            raise InputError(f"{task.id} is {task.status} and has no commit of its own, so nothing is undone.")
        result = await commits.revert(commit, task.title, branch, workspace, settings)
        if isinstance(result, commits.BuiltUpon):
            places = ", ".join(result.places[:10])
            raise TdrError(f"Later work builds on {task.id}, in {places}. Revert that work first.")
        await finish_in_thread(_mark_reverted, store, task, commit, result.commit, note)
    return result.commit


async def _own_commit(task: TaskFile, branch: Branch) -> str | None:
    """None if it has not landed, or was squashed together with others."""
    run_id = task.result.run_id
    if task.status != Status.COMPLETED or not run_id:
        return None
    commit = await branch.landed(run_id)
    if commit and len(await branch.runs_in(commit)) == 1:
        return commit
    return None


def _mark_reverted(store: Store, task: TaskFile, commit: str, undoing: str, note: str) -> None:
    """The task gets a new run, so that a retry does not take it for landed."""
    TaskRecord(decisions=[decisions.decision("retry", None, note)]).save(store.home, task.stem)
    store.update(task.stem, {"status": Status.CANCELLED, "result": {"reason": "Reverted.", "reverted": commit}})
    store.emit("task_reverted", task_id=task.id, commit=undoing, note=note)
