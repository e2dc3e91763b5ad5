"""Moving a job's work onto a new base."""

from tdr.flow import attempts
from tdr.flow.run import JobRun
from tdr.flow.steps import AfterVerifying, Verify
from tdr.roles.prompts import fenced
from tdr.text import clip


async def follow_base(run: JobRun) -> None:
    """Carry the work over. What was verified is verified again; a file in conflict is redone from the new base."""
    work, new_base = run.work, run.job.base
    if work.base == new_base:
        return
    if work.base == work.head:
        work.base = work.head = new_base
        return
    head, conflicts = await _merged(run, new_base)
    files = await run.mirror.files(head)
    to_redo = await _to_redo(run, conflicts) if conflicts else ""
    lost_tests = any(path in run.tests.frozen for path in conflicts)

    # Nothing is awaited until the step is set too, so no checkpoint holds half of a move.
    work.base, work.head, work.candidate = new_base, head, ""
    run.tests.frozen = {path: files[path].id for path in run.tests.frozen if path in files and path not in conflicts}
    if conflicts:
        work.rebased = True
        await attempts.send_back(run, "merge", to_redo, lost_tests=lost_tests)
    elif isinstance(run.step, AfterVerifying):
        work.rebased = True
        run.go_to(Verify())
    await run.emit("task_rebased", base=new_base, conflicts=conflicts)


async def _merged(run: JobRun, new_base: str) -> tuple[str, list[str]]:
    """The work as a commit on the new base, and the paths in conflict, which that commit leaves as on the base."""
    mirror = run.mirror
    tree, conflicts = await mirror.merge(run.work.base, new_base, run.work.head)
    head = await mirror.commit(tree, [new_base], "Rebase")
    if conflicts:
        on_base = await mirror.files(new_base)
        head = await mirror.amend(head, {path: on_base.get(path) for path in conflicts}, "Set aside what conflicts")
    return head, conflicts


async def _to_redo(run: JobRun, conflicts: list[str]) -> str:
    lost = await run.mirror.diff(run.work.base, run.work.head, paths=conflicts)
    shown = fenced(clip(lost, 10_000), "diff")
    return f"Work that landed meanwhile also changed {', '.join(conflicts)}.\nRedo this part on top:\n{shown}"
