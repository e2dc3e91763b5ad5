"""Taking a model's edits into the task's work, and telling the model and the user what was not taken as it stood."""

from collections.abc import Sequence

from tdr.flow.job import NeedsPerson
from tdr.flow.run import JobRun, Stop
from tdr.text import clip
from tdr.workspace import intake
from tdr.workspace.intake import Remark, RemarkKind
from tdr.workspace.tree import Tree

LEFT_OUT, PUT_BACK = "left out", "put back"  # outcomes in the task's history
_BY = "file check"
_MAX_RECORDED = 12  # of one turn
_INCOMPLETE = (RemarkKind.REFUSED, RemarkKind.SUBMODULE, RemarkKind.FAULT)


async def take(run: JobRun, tree: Tree, message: str) -> list[Remark]:
    """Commit the tree's edits as `tree.commit`."""
    task = run.task
    steps = [text for step in task.subtasks for text in (step.title, step.description, step.command)]
    request = "\n".join([task.text, *steps, *task.allow, *run.spec.allow, *run.state.notes])
    return await intake.take(tree, message, request, run.state.base)


def record(run: JobRun, remarks: Sequence[Remark]) -> None:
    """Keep them in the history, which EVIDENCE and `tdr show` print. The gravest come first."""
    known = {entry["reason"] for entry in run.state.history}
    fresh = {remark.text: remark for remark in remarks if remark.text not in known}
    ranked = sorted(
        fresh.values(), key=lambda remark: (remark.kind not in _INCOMPLETE, remark.kind is RemarkKind.IGNORED)
    )
    for remark in ranked[:_MAX_RECORDED]:
        run.record(PUT_BACK if remark.kind is RemarkKind.REPAIRED else LEFT_OUT, _BY, remark.text)
    if rest := [path for remark in ranked[_MAX_RECORDED:] for path in remark.paths[:1]]:
        run.record(LEFT_OUT, _BY, f"Also left out or put back: {', '.join(rest)}")


def with_remarks(run: JobRun, feedback: str) -> str:
    """The feedback, and what earlier turns' files went through: it may be why the attempt was rejected."""
    said = dict.fromkeys(entry["reason"] for entry in run.state.history if entry["outcome"] in (LEFT_OUT, PUT_BACK))
    untold = [f"- {text}" for text in said if text not in feedback]
    if not (feedback and untold):
        return feedback
    return f"{feedback}\n\nAbout the files written so far:\n" + clip("\n".join(untold), 4000)


def objection(run: JobRun, remarks: Sequence[Remark]) -> str:
    """Why the Executor's turn cannot go on to be judged, if it cannot. Stops the job where only a person can help."""
    stop_on_fault(remarks)
    spare_attempt = run.state.rejected + 1 < run.task.max_iterations
    in_submodule, needed = _texts(remarks, RemarkKind.SUBMODULE), _texts(remarks, RemarkKind.NEEDED)
    if in_submodule and not (spare_attempt and run.another("submodule", 1)):
        raise Stop(NeedsPerson(in_submodule))
    if incomplete := _texts(remarks, *_INCOMPLETE):
        return incomplete
    if needed and spare_attempt and run.another("ignored", 1):  # once: the task may name a file that the code makes
        return needed
    return ""


def stop_on_fault(remarks: Sequence[Remark]) -> None:
    if text := _texts(remarks, RemarkKind.FAULT):
        raise Stop(NeedsPerson(text, fault=True))


def _texts(remarks: Sequence[Remark], *kinds: RemarkKind) -> str:
    return clip("\n".join(dict.fromkeys(remark.text for remark in remarks if remark.kind in kinds)), 4000)
