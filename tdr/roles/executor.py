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
    original: str,
) -> tuple[bool, str]:
    """Work on the subtask at index `current`, or with None on the whole task. `original` is the target on the base.

    Returns whether the turn ended as the Executor meant it to, and its last words.
    """
    variables = {"subtasks": subtasks, "current": current, "tests": tests, "allow": allow}
    assignment = Assignment(
        template="code",
        step="code",
        variables=variables | {"changed": changed, "feedback": feedback, "original": original},
        read=str,
        writes="must" if current is None else "may",  # a subtask may be to look, or be done already
        focus=[*tests, *changed, *filter(None, [target])],
        target=target,
        temperature=0.7 if feedback else None,
    )
    try:
        words = await desk.do(assignment)
    except Exhausted as cap:
        return False, str(cap)
    return not desk.mishaps, "\n".join([*desk.mishaps, words]).strip()
