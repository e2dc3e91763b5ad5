"""Committing a model's edits, and telling the model and the user which files were left out or put back."""

from collections.abc import Sequence

from tdr.flow import attempts
from tdr.flow.job import NeedsPerson, Stop
from tdr.flow.progress import LimitedRetry
from tdr.flow.run import JobRun
from tdr.languages.leftovers import file_rules
from tdr.text import clip
from tdr.workspace import committing
from tdr.workspace.committing import Remark, RemarkKind
from tdr.workspace.tree import Tree

_BY = "file check"
_MOST_RECORDED = 12  # of one turn
_INCOMPLETE = (RemarkKind.REFUSED, RemarkKind.SUBMODULE, RemarkKind.FAULT)  # the commit lacks an edit that matters


async def commit_edits(run: JobRun, tree: Tree, message: str) -> list[Remark]:
    """Commit the tree's edits as `tree.commit`. The remarks say what was not taken as it stood."""
    task = run.task
    request = [task.text]
    for subtask in task.subtasks:
        request += [subtask.title, subtask.description, subtask.command]
    request += [*task.allow, *run.spec.allow, *run.approvals.notes]
    return await committing.commit_turn(tree, message, "\n".join(request), file_rules(), run.work.base)


def record_remarks(run: JobRun, remarks: Sequence[Remark]) -> None:
    """Keep the new ones in the history, which EVIDENCE and `tdr show` print. The gravest come first."""
    known = {attempt.reason for attempt in run.history.attempts}
    fresh = {remark.text: remark for remark in remarks if remark.text not in known}
    ranked = sorted(fresh.values(), key=_mildness)
    for remark in ranked[:_MOST_RECORDED]:
        attempts.record_attempt(run, "put back" if remark.kind is RemarkKind.REPAIRED else "left out", _BY, remark.text)
    others = [remark.paths[0] for remark in ranked[_MOST_RECORDED:] if remark.paths]
    if others:
        attempts.record_attempt(run, "left out", _BY, f"Also left out or put back: {', '.join(others)}")


def with_remarks(run: JobRun, feedback: str) -> str:
    """The feedback, and what became of earlier turns' files, which may be why the attempt was rejected."""
    recorded = dict.fromkeys(attempt.reason for attempt in run.history.attempts if attempt.is_about_a_file)
    untold = [f"- {text}" for text in recorded if text not in feedback]
    if not (feedback and untold):
        return feedback
    return f"{feedback}\n\nAbout the files written so far:\n" + clip("\n".join(untold), 4000)


def objection_to_turn(run: JobRun, remarks: Sequence[Remark]) -> str:
    """Why the Executor's turn cannot go on to be judged, if it cannot. Stops the job where only a person can help."""
    stop_on_fault(remarks)
    in_submodule = _texts(remarks, RemarkKind.SUBMODULE)
    if in_submodule and not _may_try_again(run, LimitedRetry.SUBMODULE):
        raise Stop(NeedsPerson(in_submodule))
    incomplete = _texts(remarks, *_INCOMPLETE)
    if incomplete:
        return incomplete
    needed = _texts(remarks, RemarkKind.NEEDED)
    # Only once: the task may name a file that the code makes.
    if needed and _may_try_again(run, LimitedRetry.IGNORED_FILE):
        return needed
    return ""


def stop_on_fault(remarks: Sequence[Remark]) -> None:
    faults = _texts(remarks, RemarkKind.FAULT)
    if faults:
        raise Stop(NeedsPerson(faults, fault=True))


def _may_try_again(run: JobRun, retry: LimitedRetry) -> bool:
    return attempts.has_spare(run) and run.history.take(retry)


def _mildness(remark: Remark) -> int:
    if remark.kind in _INCOMPLETE:
        return 0
    return 2 if remark.kind is RemarkKind.IGNORED else 1


def _texts(remarks: Sequence[Remark], *kinds: RemarkKind) -> str:
    texts = dict.fromkeys(remark.text for remark in remarks if remark.kind in kinds)
    return clip("\n".join(texts), 4000)
