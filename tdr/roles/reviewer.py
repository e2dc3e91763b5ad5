"""The Reviewer writes the SPEC and the tests, and never the code."""

import re
from collections.abc import Sequence

from tdr.documents import Json
from tdr.models.caller import UnreadableReply
from tdr.roles import spec
from tdr.roles.desk import Assignment, Desk, Writes
from tdr.roles.replies import as_list, as_text, json_objects, read_verdict

_REQUIREMENT = re.compile(r"(npm:|pypi:)?[@\w][\w/.-]*(\[[\w, -]+\])? *([<>=!~@][<>=!~^\d.*, a-z-]+)?")
_TEXT = {"type": "string", "maxLength": 160}
_SCENARIO = {
    "type": "object",
    "properties": {"name": {"type": "string", "pattern": "^[a-z_]{3,30}$"}, "given": _TEXT, "expect": _TEXT},
    "required": ["name", "given", "expect"],
}


async def write_spec(desk: Desk, *, tier: int, own_tests: Sequence[str], previous: str, feedback: str) -> Json:
    """The reply, whose verdict is `approve` or sends the task back."""
    properties: Json = {"instructions": _TEXT}
    if not own_tests:
        properties["scenarios"] = {"type": "array", "items": _SCENARIO, "minItems": 1, "maxItems": 3}
    properties["verdict"] = {"enum": ["approve", "revise"]}
    return await desk.do(
        Assignment(
            template="spec",
            step="spec",
            variables={"tier": tier, "own_tests": own_tests, "previous": previous, "feedback": feedback},
            read=_read_spec,
            schema={"type": "object", "properties": properties, "required": list(properties)},
            focus=own_tests,
        )
    )


def _read_spec(text: str) -> Json:
    reply = read_verdict(text, ("approve", "revise", "reject"))
    for name, _ in spec.entries(reply.get("dependencies")):
        if not _REQUIREMENT.fullmatch(name):
            raise UnreadableReply(f'the dependency "{name}" is not a package\'s name with an optional version')
    return reply


async def write_tests(desk: Desk, *, tier: int, written: Sequence[str], feedback: str, target: str) -> None:
    """Write acceptance tests into the tree, or mend those `written`."""
    variables = {"tier": tier, "written": written, "feedback": feedback}
    await _test_turn(desk, "tests", variables, written, target, writes="may" if written else "must")


async def hold_out(desk: Desk, *, own_tests: Sequence[str], feedback: str, target: str) -> None:
    """Write held-out tests beside those that the task brings."""
    await _test_turn(desk, "holdout", {"own_tests": own_tests, "feedback": feedback}, own_tests, target)


async def strengthen(desk: Desk, *, gaps: str, diff: str, changed: Sequence[str], target: str) -> dict[str, str]:
    """Add tests for the `gaps`. Returns the mutants that the Reviewer calls equivalent: id to reason."""
    words = await _test_turn(desk, "strengthen", {"gaps": gaps, "diff": diff}, changed, target)
    items = [item for found in json_objects(words) for item in as_list(found.get("equivalent"))]
    return {as_text(i.get("id")): as_text(i["reason"]) for i in items if isinstance(i, dict) and i.get("reason")}


async def _test_turn(
    desk: Desk, template: str, variables: Json, focus: Sequence[str], target: str, writes: Writes = "may"
) -> str:
    return await desk.do(
        Assignment(
            template=template, step="tests", variables=variables, read=str, writes=writes, focus=focus, target=target
        )
    )
