"""`tdr revert`."""

from tdr.queue.revert import revert
from tdr.service.open_home import TaskRef
from tdr.service.working_home import WorkingHome


async def undo(opened: WorkingHome, task: TaskRef, note: str) -> str:
    """Add a commit to `tdr/accepted` that undoes a landed task, and return it."""
    branch = await opened.branch()
    workspace = await opened.workspace()
    return await revert(opened.store, task.stem, note, branch, workspace, opened.settings)
