"""Moving a job's work onto a new base."""

from tdr.flow.run import Run
from tdr.roles.prompts import fenced
from tdr.text import clip


async def follow(run: Run) -> None:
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
    state.base, state.head, state.candidate = new, head, ""
    lost_tests = not state.frozen.keys().isdisjoint(conflicts)
    state.frozen = {path: files[path].id for path in state.frozen if path in files and path not in conflicts}
    await run.emit("task_rebased", base=new, conflicts=conflicts)

    state.rebased = state.rebased or state.step in ("strengthen", "audit", "probe", "done")
    if conflicts:
        lost = fenced(clip(await mirror.diff(old, work, paths=conflicts), 10_000), "diff")
        state.rebased = True
        await run.send_back(
            "merge", f"{', '.join(conflicts)} changed there too. Redo this part of your work on top:\n{lost}"
        )
        state.step = "tests" if lost_tests else "code"
    elif state.rebased:
        state.step = "verify"
