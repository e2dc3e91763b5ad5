"""The Auditor starts from a fresh context and fixes nothing. It can veto a change, and cannot accept one."""

from collections.abc import Sequence

from tdr.documents import Json
from tdr.roles.agent import Exhausted
from tdr.roles.desk import Assignment, Desk
from tdr.roles.replies import as_list, as_text, read_verdict

_SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"enum": ["pass", "fail"]}, "feedback": {"type": "string", "maxLength": 200}},
    "required": ["verdict", "feedback"],
}


async def audit(desk: Desk, *, diff: str, changed: Sequence[str], results: str, suspicions: Sequence[str]) -> Json:
    """`verdict` (pass or fail), `feedback` and `issues`."""
    reply = await desk.do(
        Assignment(
            template="audit",
            step="audit",
            variables={"diff": diff, "results": results, "suspicions": suspicions, "changed": changed},
            read=lambda text: read_verdict(text, ("pass", "fail")),
            schema=_SCHEMA,
            focus=changed,
        )
    )
    issues = [as_text(issue) for issue in as_list(reply.get("issues"))]
    return {"verdict": reply["verdict"], "feedback": as_text(reply.get("feedback")), "issues": issues}


async def probe(desk: Desk, *, diff: str, changed: Sequence[str], target: str, feedback: str) -> str:
    """Try hostile inputs, without the verifier's results, leaving tests in the tree. Says why, if it was cut short."""
    variables = {"diff": diff, "feedback": feedback}
    assignment = Assignment(
        template="probe", step="audit", variables=variables, read=str, writes="may", focus=changed, target=target
    )
    try:
        await desk.do(assignment)
    except Exhausted as cap:
        return str(cap)
    return ""
