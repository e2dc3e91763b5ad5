"""Keeping lock files in step with the manifests that the Executor edits, since it has no network to do so."""

from tdr.flow import work
from tdr.flow.policy import policy_for
from tdr.flow.run import JobRun
from tdr.globs import matcher
from tdr.languages.environments.building import updated_locks
from tdr.languages.paths import role_of
from tdr.verify import dependencies_approved


async def refresh_lock_files(run: JobRun) -> None:
    """Commit what the project's own tool makes of its lock files. Nothing unapproved is looked up."""
    base, head = run.work.base, run.work.head
    manifests = [change.path for change in await work.changes(run) if role_of(change.path) == "manifest"]
    if not manifests or not await dependencies_approved(base, head, await policy_for(run), run.workspace):
        return
    locks = await updated_locks(run.workspace, head, run.settings, manifests, base)
    if run.task.allow:
        is_allowed = matcher(run.task.allow)
        locks = {path: content for path, content in locks.items() if is_allowed(path)}
    if locks:
        run.work.head = await run.mirror.amend(head, locks, "Update the lock files")
