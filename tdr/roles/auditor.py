"""The Auditor starts from a fresh context and fixes nothing. It can veto a change, and cannot accept one."""

from collections.abc import Sequence

from tdr.redaction import redact
from tdr.roles.assignment import Assignment
from tdr.roles.conversation import Exhausted
from tdr.roles.replies import as_list, as_text, read_verdict
from tdr.roles.runner import RoleRunner
from tdr.roles.verdicts import AuditVerdict

_SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"enum": ["pass", "fail"]}, "feedback": {"type": "string", "maxLength": 200}},
    "required": ["verdict", "feedback"],
}


async def audit_change(
    runner: RoleRunner, *, diff: str, changed: Sequence[str], results: str, suspicions: Sequence[str]
) -> AuditVerdict:
    assignment = Assignment(
        template="audit",
        step="audit",
        variables={"diff": diff, "results": results, "suspicions": suspicions, "changed": changed},
        read=_read_audit,
        schema=_SCHEMA,
        focus=changed,
    )
    return await runner.do(assignment)


async def attack_change(runner: RoleRunner, *, diff: str, changed: Sequence[str], target: str, feedback: str) -> str:
    """Try hostile inputs, without the verifier's results, leaving tests in the tree. Says why, if it was cut short."""
    assignment = Assignment(
        template="probe",
        step="audit",
        variables={"diff": diff, "feedback": feedback},
        read=str,
        writes="may",
        focus=changed,
        target=target,
    )
    try:
        await runner.do(assignment)
    except Exhausted as cap:
        return str(cap)
    return ""


def _read_audit(text: str) -> AuditVerdict:
    reply = read_verdict(text, ("pass", "fail"))
    issues = [redact(as_text(issue)) for issue in as_list(reply.get("issues"))]
    return AuditVerdict(reply["verdict"], redact(as_text(reply.get("feedback"))), issues)
