"""The steps of a job. Each holds only what is needed to carry it out.

    Specify -> ApproveSpec -> WriteTests -> WriteCode -> Verify -> Audit -> HostileProbe -> Done

The simplified flow starts at WriteTests or WriteCode, and is done after Verify. Only the advanced one is probed.
The ways back:

    Verify, Audit, HostileProbe -> WriteCode     the work is rejected
    WriteCode -> ReviewTests -> WriteCode        a test may be wrong
    Verify -> Strengthen -> Verify               the tests are too weak
    Verify -> AwaitApproval -> Verify            a person must allow something
"""

from typing import ClassVar, Literal

from msgspec import Struct

from tdr.task import Status
from tdr.verify.evidence import Evidence


class _Step(Struct, frozen=True, kw_only=True, tag_field="name"):
    stage: ClassVar[str]  # names the step's turns and transcripts
    status: ClassVar[Status]  # of the task, meanwhile


class Specify(_Step, frozen=True, tag="specify"):
    """The Reviewer writes the SPEC."""

    stage, status = "specify", Status.REVIEWING
    feedback: str = ""  # why a person refused the last one


class ApproveSpec(_Step, frozen=True, tag="approve"):
    """A person approves the SPEC, unless the settings let it pass."""

    stage, status = "approve", Status.REVIEWING


FailedCheck = Literal["holdout", "command"]  # the held-out tests, or the subtask's own command


class WriteCode(_Step, frozen=True, tag="code"):
    """The Executor works on the next subtask, or on the whole task."""

    stage, status = "code", Status.EXECUTING
    feedback: str = ""  # why the last attempt was turned down, or how the last subtask ended
    first_fault: str = ""  # the part of that which a small model has room for
    failed_check: FailedCheck | None = None


class WriteTests(_Step, frozen=True, tag="tests"):
    """The Reviewer writes acceptance tests, or the task's own are taken. They are seen to fail, and are frozen."""

    stage, status = "tests", Status.REVIEWING
    advice: str = ""  # what was wrong with the last ones
    then: WriteCode = WriteCode()


class ReviewTests(_Step, frozen=True, tag="review_tests"):
    """The Reviewer looks once more at tests that may be wrong."""

    stage, status = "tests", Status.REVIEWING
    doubt: str
    disputed: bool  # the Executor gave up because of them, so a person is asked if they stay as they are
    then: WriteCode


class Verify(_Step, frozen=True, tag="verify"):
    """The verifier judges the work."""

    stage, status = "verify", Status.VERIFYING
    advice: str = ""  # for the Reviewer, if the tests are still too weak
    has_new_note: bool = False  # a person retried with a note, which is the cure if there is again no verdict


class Judged(_Step, frozen=True):
    """A step that follows from a verdict."""

    evidence: Evidence
    rules: str  # a hash of the rules that the verdict was given under


class AwaitApproval(Judged, frozen=True, tag="await_approval"):
    """A person has been asked to allow what the verifier found."""

    stage, status = "verify", Status.VERIFYING


class Strengthen(Judged, frozen=True, tag="strengthen"):
    """The Reviewer adds tests, as the code passes but its tests are too weak."""

    stage, status = "strengthen", Status.REVIEWING
    advice: str = ""


class Audit(Judged, frozen=True, tag="audit"):
    """The Auditor reads the change, and may veto it or clear a suspicion."""

    stage, status = "audit", Status.AUDITING


class HostileProbe(Judged, frozen=True, tag="probe"):
    """The hostile pass: the Auditor writes tests to break the change."""

    stage, status = "probe", Status.AUDITING
    advice: str = ""  # why its last tests were dropped


class Done(Judged, frozen=True, tag="done"):
    """The candidate is verified, and ready to land."""

    stage, status = "done", Status.VERIFYING


BeforeVerifying = Specify | ApproveSpec | WriteTests | ReviewTests | WriteCode
AfterVerifying = Strengthen | Audit | HostileProbe | Done
Step = BeforeVerifying | Verify | AwaitApproval | AfterVerifying


def coding_ahead(step: Step) -> WriteCode:
    """What the Executor is to be told, if this step is its own or leads straight there."""
    if isinstance(step, WriteTests | ReviewTests):
        return step.then
    return step if isinstance(step, WriteCode) else WriteCode()


def instructions(step: Step) -> tuple[str, str, str]:
    """All that the step itself tells a model: its feedback, its advice and its doubt."""
    match step:
        case Specify() | WriteCode():
            return step.feedback, "", ""
        case WriteTests():
            return step.then.feedback, step.advice, ""
        case ReviewTests():
            return step.then.feedback, "", step.doubt
        case Strengthen() | HostileProbe():
            return "", step.advice, ""
    return "", "", ""
