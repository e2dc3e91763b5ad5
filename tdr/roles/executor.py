"""The Executor writes the code. What it says is kept for people to read; only what it changes counts."""

from collections.abc import Sequence

from tdr.roles.agent import Exhausted
from tdr.roles.desk import Assignment, Desk
from tdr.task import Subtask


async def implement(
    desk: Desk,
    *,
    subtasks: Sequence[Subtask],
    current: int | None,
    tests: Sequence[str],
    allow: Sequence[str],
    changed: Sequence[str],
    feedback: str,
    target: str | None,
) -> str:
    """Work on the subtask at index `current`, or with None on the whole task. Returns the Executor's last words."""
    variables = {"subtasks": subtasks, "current": current, "tests": tests, "allow": allow}
    assignment = Assignment(
        template="code",
        step="code",
        variables=variables | {"changed": changed, "feedback": feedback},
        read=str,
        writes="must" if current is None else "may",  # a subtask may be to look, or be done already
        focus=[*tests, *changed, *filter(None, [target])],
        target=target,
    )
    try:
        words = await desk.do(assignment)
    except Exhausted as cap:
        words = str(cap)
    return "\n".join([*desk.mishaps, words]).strip()
