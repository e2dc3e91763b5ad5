"""A task's attempts: keeping their history, and sending work back to the Executor."""

from typing import Literal

from tdr.flow.job import Failed, NeedsPerson, Stop
from tdr.flow.progress import Attempt, AttemptOutcome, LimitedRetry
from tdr.flow.run import JobRun
from tdr.flow.steps import FailedCheck, Step, WriteCode, WriteTests, coding_ahead
from tdr.redaction import redact
from tdr.text import clip

Rejecter = Literal["verifier", "Auditor", "flow", "merge", "task's own command"]


def record_attempt(run: JobRun, outcome: AttemptOutcome, by: str, reason: str) -> None:
    commit = run.work.candidate or run.work.head
    run.history.attempts.append(Attempt(outcome=outcome, by=by, commit=commit, reason=redact(clip(reason, 2000))))


def has_spare(run: JobRun) -> bool:
    """Whether an attempt would be left if this one were rejected."""
    return run.history.spent + 1 < run.task.max_iterations


def are_spent(run: JobRun) -> bool:
    return run.history.spent >= run.task.max_iterations


def stop_if_spent(run: JobRun) -> None:
    if are_spent(run):
        raise Stop(Failed(f"No attempt is left ({run.history.spent} spent). {coding_ahead(run.step).feedback}"))


async def send_back(
    run: JobRun,
    by: Rejecter,
    reason: str,
    *,
    first_fault: str = "",
    failed_check: FailedCheck | None = None,
    lost_tests: bool = False,
) -> Step:
    """Return the work to the Executor, or with `lost_tests` to the Reviewer first.

    That spends an attempt, unless the work was broken only by other work that landed before it.
    """
    is_rework = run.work.rebased and by != "Auditor"
    if is_rework:
        record_attempt(run, "reworked", by, reason)
        opening = "Other work landed first, and yours no longer fits"
    else:
        record_attempt(run, "rejected", by, reason)
        opening = f"The {by} rejected the last attempt"
        run.history.spent += 1
    run.work.rebased = False
    run.audits.verdict = None
    run.tests.doubts = []

    feedback = f"{opening}:\n{clip(reason, 12_000)}"
    coding = WriteCode(feedback=feedback, first_fault=clip(first_fault, 1000), failed_check=failed_check)
    run.go_to(WriteTests(advice=reason, then=coding) if lost_tests else coding)
    await run.emit("attempt_rejected", by=by, reason=reason, spent=not is_rework)

    if not is_rework:
        stop_if_spent(run)
    elif not run.history.take(LimitedRetry.REWORK):
        redone = f"It was redone {LimitedRetry.REWORK.limit} times as other work landed first."
        raise Stop(NeedsPerson(f"{redone} {coding_ahead(run.step).feedback}"))
    return run.step
