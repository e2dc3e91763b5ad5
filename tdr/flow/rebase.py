"""Moving a job's work onto a new base."""

from tdr.flow.run import JobRun
from tdr.roles.prompts import fenced
from tdr.text import clip


async def follow(run: JobRun) -> None:
    """Carry the work over. What was verified is verified again; a file in conflict is redone from the new base."""
    state, mirror, new = run.state, run.mirror, run.job.base
    old, work = state.base, state.head
    if old == new:
        return
    if old == work:
        state.base = state.head = new
        return
    tree, conflicts = await mirror.merge(old, new, work)
    head = await mirror.commit(tree, [new], "Rebase")
    if conflicts:
        theirs = await mirror.files(new)
        head = await mirror.amend(head, {path: theirs.get(path) for path in conflicts}, "Set aside what conflicts")
    files = await mirror.files(head)
    lost = fenced(clip(await mirror.diff(old, work, paths=conflicts), 10_000), "diff") if conflicts else ""
    lost_tests = not state.frozen.keys().isdisjoint(conflicts)
    state.base, state.head, state.candidate = new, head, ""
    state.frozen = {path: files[path].id for path in state.frozen if path in files and path not in conflicts}
    state.rebased = state.rebased or bool(conflicts) or state.step in ("strengthen", "audit", "probe", "done")
    if conflicts:
        reason = f"Work that landed meanwhile also changed {', '.join(conflicts)}.\nRedo this part on top:\n{lost}"
        state.advice = reason if lost_tests else ""
        await run.send_back("merge", reason, "tests" if lost_tests else "code")
    elif state.rebased and state.step not in ("tests", "code"):
        state.step = "verify"
    await run.emit("task_rebased", base=new, conflicts=conflicts)
