"""The Executor writes the code. What it says is kept for people to read; only what it changes counts."""

from collections.abc import Sequence
from typing import NamedTuple

from tdr.roles.assignment import Assignment
from tdr.roles.conversation import Exhausted
from tdr.roles.runner import RoleRunner
from tdr.task import Subtask


class TurnResult(NamedTuple):
    """How a turn of the Executor ended."""

    succeeded: bool  # it ended as the Executor meant it to
    words: str  # its last


async def implement(
    runner: RoleRunner,
    *,
    subtasks: Sequence[Subtask],
    current: int | None,  # the index of the subtask to do; None for the whole task
    tests: Sequence[str],  # the acceptance tests
    allow: Sequence[str],
    changed: Sequence[str],  # by earlier turns
    feedback: str,
    first_fault: str,  # the part of the feedback that a small model has room for
    target: str | None,  # the one file to change, if that is known
    original: str,  # that file on the base
) -> TurnResult:
    assignment = Assignment(
        template="code",
        step="code",
        variables={
            "subtasks": subtasks,
            "current": current,
            "tests": tests,
            "allow": allow,
            "changed": changed,
            "feedback": feedback,
            "first_fault": first_fault,
            "original": original,
        },
        read=str,
        writes="must" if current is None else "may",  # a subtask may be to look, or be done already
        focus=[*tests, *changed, *filter(None, [target])],
        target=target,
        temperature=0.7 if feedback else None,
    )
    try:
        words = await runner.do(assignment)
    except Exhausted as cap:
        return TurnResult(False, str(cap))
    mishaps = runner.turn.mishaps
    return TurnResult(not mishaps, "\n".join([*mishaps, words]).strip())
