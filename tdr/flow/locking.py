"""Keeping lock files in step with the manifests that the Executor edits, since it has no network to do so."""

from tdr.flow.run import JobRun
from tdr.globs import matcher
from tdr.languages.environments.building import updated_locks
from tdr.languages.paths import role_of
from tdr.verify import dependencies_approved


async def refresh(run: JobRun) -> None:
    """Commit what the project's own tool makes of its lock files. Nothing unapproved is looked up."""
    state, allow = run.state, run.task.allow
    changed = [change.path for change in await run.changes() if role_of(change.path) == "manifest"]
    if not changed:
        return
    if not await dependencies_approved(state.base, state.head, await run.policy(), run.workspace):
        return
    made = await updated_locks(run.workspace, state.head, run.settings, changed, state.base)
    allowed = {path: content for path, content in made.items() if not allow or matcher(allow)(path)}
    if allowed:
        state.head = await run.mirror.amend(state.head, allowed, "Update the lock files")
