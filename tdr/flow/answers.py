"""Acting on what people have decided since the job last ran."""

from msgspec.structs import replace

from tdr.flow import attempts, questions, steps, work
from tdr.flow.decisions import Decision
from tdr.flow.progress import Grants, LimitedRetry
from tdr.flow.run import JobRun
from tdr.flow.steps import Step


async def take_decisions(run: JobRun) -> None:
    approvals = run.approvals
    for decision in run.job.decisions[approvals.decisions_taken :]:
        at_stake = _at_stake(run, decision)
        if decision.action == "approve":
            approvals.granted |= at_stake
        elif decision.action == "retry":
            run.go_to(_after_retry(run, decision))
        elif decision.kind not in ("flow", "budget"):  # refusing one of those ends the job before its first step
            run.go_to(await _after_refusal(run, decision, at_stake))
        if decision.note:
            approvals.notes.append(decision.note)
        approvals.decisions_taken += 1
        approvals.pending = None


def _at_stake(run: JobRun, decision: Decision) -> Grants:
    """What the open request would allow, if this decision answers that request."""
    request = run.approvals.pending
    return request.grants if request and request.hash == decision.hash else Grants()


def _after_retry(run: JobRun, decision: Decision) -> Step:
    """A retry gives each LimitedRetry anew, less the hostile passes, and the attempts too if they were spent."""
    history, step = run.history, run.step
    history.detours = {retry: used for retry, used in history.detours.items() if retry is LimitedRetry.HOSTILE_FINDING}
    were_spent = attempts.are_spent(run)
    if were_spent:
        history.spent = 0
    match step:
        case steps.WriteCode(failed_check="holdout") if were_spent and run.tests.holdout:
            # Nobody but their author can see whether they are wrong.
            doubt = f"The held-out tests failed every attempt. {step.feedback}"
            return steps.ReviewTests(doubt=doubt, disputed=False, then=step)
        case steps.Verify():
            return replace(step, has_new_note=bool(decision.note))
        case steps.AwaitApproval():
            return steps.Verify(has_new_note=bool(decision.note))
    return step


async def _after_refusal(run: JobRun, decision: Decision, refused: Grants) -> Step:
    step = run.step
    refusal = f"A person refused it ({decision.kind}). {decision.note or 'They gave no reason.'}"
    attempts.record_attempt(run, "revised" if decision.kind == "spec" else "reworked", "person", refusal)
    if isinstance(step, steps.Specify | steps.ApproveSpec):
        return steps.Specify(feedback=f"{refusal} Revise it.")
    if decision.kind == "equivalent":
        return _with_stronger_tests(run, refusal)
    return await _without(run, [version.path for version in refused.protected], refusal)


def _with_stronger_tests(run: JobRun, refusal: str) -> Step:
    """The tests are too weak after all, which is the Reviewer's to mend."""
    step, advice = run.step, f"{refusal} Write tests that kill those mutants."
    run.tests.equivalent = {}
    if isinstance(step, steps.Judged):
        return steps.Strengthen(evidence=step.evidence, rules=step.rules, advice=advice)
    return steps.Verify(advice=advice)


async def _without(run: JobRun, protected: list[str], refusal: str) -> Step:
    """Undo the refused edits, and have whoever made them do without."""
    by_reviewer = [path for path in protected if path in run.tests.frozen]
    await work.discard(run, protected)
    run.audits.verdict = None
    coding = steps.coding_ahead(run.step)
    said = coding.feedback
    if isinstance(run.step, steps.AwaitApproval):
        reasons = questions.list_reasons(run.step.evidence)
        said = f"The verifier would not accept this without a person's approval:\n{reasons}"
    coding = replace(coding, feedback=f"{said}\n\n{refusal} Do the task without it.".strip())
    if by_reviewer:
        advice = f"{refusal} Leave {', '.join(by_reviewer)} as it was, and use a new file."
        return steps.WriteTests(advice=advice, then=coding)
    return coding
