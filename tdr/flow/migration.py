"""Reading a checkpoint of format 1, which was one flat record.

That format told some things only by the wording of its messages, so the wording that it used is kept here.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import msgspec

from tdr.documents import Json
from tdr.flow import progress, steps
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.turn_keys import turn_key
from tdr.models.meter import Call
from tdr.roles.turn import Turn
from tdr.roles.verdicts import AuditVerdict
from tdr.verify.evidence import Evidence

_HOLDOUT_FAILED = "- holdout:"
_COMMAND_FAILED = "The task's own command rejected"
_HOLDOUT_DOUBTED = "The held-out tests failed every attempt"
_ROLES = {"code": "executor", "strengthen": "reviewer", "audit": "auditor", "probe": "auditor"}


@dataclass(frozen=True, kw_only=True)
class _Asked:
    hash: str = ""
    grants: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CheckpointV1:
    step: Literal["specify", "approve", "tests", "code", "verify", "strengthen", "audit", "probe", "done"]
    definition: str
    base: str
    head: str
    candidate: str = ""
    subtask: int = 0
    rejected: int = 0
    rounds: dict[progress.LimitedRetry, int] = field(default_factory=dict)
    rebased: bool = False
    feedback: str = ""
    advice: str = ""
    doubts: list[str] = field(default_factory=list)
    dispute: str = ""
    summary: str = ""
    notes: list[str] = field(default_factory=list)
    new_note: bool = False
    decided: int = 0
    spec: str = ""
    spec_commit: str = ""
    frozen: dict[str, str] = field(default_factory=dict)
    holdout: dict[str, str] = field(default_factory=dict)
    equivalent: dict[str, str] = field(default_factory=dict)
    asked: _Asked = _Asked()
    granted: dict[str, list[str]] = field(default_factory=dict)
    evidence: Json = field(default_factory=dict)  # this and the next two are empty until there is one
    audit: Json = field(default_factory=dict)
    probe: Json = field(default_factory=dict)
    judged_by: str = ""
    history: list[progress.Attempt] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    prompts: dict[str, str] = field(default_factory=dict)
    transcripts: int = 0


def migrate(data: Json) -> Checkpoint:
    """The same progress in today's form. Raises msgspec.ValidationError if it is damaged."""
    old = msgspec.convert(data, CheckpointV1)
    checkpoint = Checkpoint(
        definition=old.definition,
        step=_step(old),
        work=progress.WorkSoFar(
            base=old.base,
            head=old.head,
            candidate=old.candidate,
            subtask=old.subtask,
            summary=old.summary,
            rebased=old.rebased,
        ),
        spec=old.spec,
        spec_commit=old.spec_commit,
        tests=progress.AcceptanceTests(
            frozen=old.frozen,
            holdout=old.holdout,
            equivalent=old.equivalent,
            doubts=old.doubts,
        ),
        approvals=_approvals(old),
        audits=progress.Audits(
            verdict=msgspec.convert(old.audit or None, AuditVerdict | None),
            hostile_pass=msgspec.convert(old.probe or None, progress.HostilePass | None),
        ),
        history=progress.TaskHistory(attempts=old.history, spent=old.rejected, detours=old.rounds),
        usage=progress.ModelUse(calls=old.calls, prompts=old.prompts, transcripts=old.transcripts),
    )
    checkpoint.turns = [_with_new_key(turn, old, checkpoint) for turn in old.turns]
    return checkpoint


def _step(old: CheckpointV1) -> steps.Step:
    match old.step:
        case "specify":
            return steps.Specify(feedback=old.feedback)
        case "approve":
            return steps.ApproveSpec()
        case "tests" if old.dispute:
            disputed = not old.dispute.startswith(_HOLDOUT_DOUBTED)
            return steps.ReviewTests(doubt=old.dispute, disputed=disputed, then=_coding(old))
        case "tests":
            return steps.WriteTests(advice=old.advice, then=_coding(old))
        case "code":
            return _coding(old)
    is_waiting = old.step == "verify" and bool(old.asked.hash) and not old.new_note
    if not old.evidence or (old.step == "verify" and not is_waiting):
        return steps.Verify(advice=old.advice, has_new_note=old.new_note)
    return _judged_step(old)


def _coding(old: CheckpointV1) -> steps.WriteCode:
    if old.feedback.startswith(_COMMAND_FAILED):
        return steps.WriteCode(feedback=old.feedback, failed_check="command")
    if _HOLDOUT_FAILED in old.feedback:
        return steps.WriteCode(feedback=old.feedback, failed_check="holdout")
    return steps.WriteCode(feedback=old.feedback)


def _judged_step(old: CheckpointV1) -> steps.Step:
    evidence, rules = msgspec.convert(old.evidence, Evidence), old.judged_by
    match old.step:
        case "verify":
            return steps.AwaitApproval(evidence=evidence, rules=rules)
        case "strengthen":
            return steps.Strengthen(evidence=evidence, rules=rules, advice=old.advice)
        case "audit":
            return steps.Audit(evidence=evidence, rules=rules)
        case "probe":
            return steps.HostileProbe(evidence=evidence, rules=rules, advice=old.advice)
    return steps.Done(evidence=evidence, rules=rules)


def _approvals(old: CheckpointV1) -> progress.Approvals:
    approvals = progress.Approvals(decisions_taken=old.decided, notes=old.notes, granted=_grants(old.granted))
    if old.asked.hash:
        approvals.pending = progress.PendingApproval(hash=old.asked.hash, grants=_grants(old.asked.grants))
    return approvals


def _grants(by_kind: dict[str, list[str]]) -> progress.Grants:
    versions = [version.rpartition(" ") for version in by_kind.get("protected", ())]
    protected = [{"path": path, "blob": blob} for path, _, blob in versions]
    return msgspec.convert(by_kind | {"protected": protected}, progress.Grants)


def _with_new_key(turn: Turn, old: CheckpointV1, checkpoint: Checkpoint) -> Turn:
    """Format 1 also hashed texts that were left over from earlier steps. A turn that was good then stays good."""
    role = _ROLES.get(turn.step)
    if not role or turn.step != old.step:
        return turn
    tree = "" if role == "executor" else str(old.evidence.get("tree"))
    if turn.key != turn_key(checkpoint, role, tree, (old.feedback, old.advice, old.dispute)):
        return turn
    return replace(turn, key=turn_key(checkpoint, role, tree, steps.instructions(checkpoint.step)))
