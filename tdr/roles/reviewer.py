"""The Reviewer writes the SPEC and the tests, and never the code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from tdr.documents import Json
from tdr.languages.guidance import all_guidance
from tdr.languages.parts.guidance import Guidance
from tdr.languages.stacks import Stack
from tdr.models.faults import UnreadableReply
from tdr.roles import spec_page
from tdr.roles.assignment import Assignment, Writes
from tdr.roles.replies import as_list, as_text, outermost_objects, read_verdict
from tdr.roles.runner import RoleRunner

# A name, extras and a version, as every ecosystem writes them. It keeps out prose, options and addresses.
_REQUIREMENT = re.compile(r"[@\w][\w/.-]*(\[[\w, -]+\])? *([<>=!~@][<>=!~^\d.*+, a-z-]+)?")
_SHORT_TEXT = {"type": "string", "maxLength": 160}
_SCENARIO = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "pattern": "^[a-z_]{3,30}$"},
        "given": _SHORT_TEXT,
        "expect": _SHORT_TEXT,
    },
    "required": ["name", "given", "expect"],
}


@dataclass(frozen=True)
class SpecReply:
    verdict: str  # any but "approve" sends the task back
    questions: list[str]  # for the task's owner, if it is sent back
    fields: Json  # as the model gave them, for `spec_page.render_spec`


async def write_spec(
    runner: RoleRunner, *, tier: int, own_tests: Sequence[str], previous: str, feedback: str
) -> SpecReply:
    properties: Json = {"instructions": _SHORT_TEXT}
    if not own_tests:
        properties["scenarios"] = {"type": "array", "items": _SCENARIO, "minItems": 1, "maxItems": 3}
    properties["verdict"] = {"enum": ["approve", "revise"]}
    assignment = Assignment(
        template="spec",
        step="spec",
        variables={"tier": tier, "own_tests": own_tests, "previous": previous, "feedback": feedback},
        read=partial(_read_spec, runner.brief.stacks),
        schema={"type": "object", "properties": properties, "required": list(properties)},
        focus=own_tests,
    )
    return await runner.do(assignment)


async def write_tests(runner: RoleRunner, *, tier: int, written: Sequence[str], feedback: str, target: str) -> None:
    """Write acceptance tests into the tree, or mend those `written`."""
    variables = {"tier": tier, "written": written, "feedback": feedback}
    await runner.do(_writing_tests("tests", variables, written, target, writes="may" if written else "must"))


async def hold_out(runner: RoleRunner, *, own_tests: Sequence[str], feedback: str, target: str) -> None:
    """Write held-out tests beside those that the task brings."""
    await runner.do(_writing_tests("holdout", {"own_tests": own_tests, "feedback": feedback}, own_tests, target))


async def strengthen(
    runner: RoleRunner, *, gaps: str, diff: str, changed: Sequence[str], target: str
) -> dict[str, str]:
    """Add tests for the `gaps`. Returns the mutants that the Reviewer calls equivalent: id to reason."""
    words = await runner.do(_writing_tests("strengthen", {"gaps": gaps, "diff": diff}, changed, target))
    dismissed = {}
    for reply in outermost_objects(words):
        for claim in as_list(reply.get("equivalent")):
            if isinstance(claim, dict) and claim.get("reason"):
                dismissed[as_text(claim.get("id"))] = as_text(claim["reason"])
    return dismissed


def _writing_tests(
    template: str, variables: Mapping[str, object], focus: Sequence[str], target: str, writes: Writes = "may"
) -> Assignment[str]:
    return Assignment(
        template=template,
        step="tests",
        variables=variables,
        read=str,
        writes=writes,
        focus=focus,
        target=target,
    )


def _read_spec(stacks: Sequence[Stack], text: str) -> SpecReply:
    reply = read_verdict(text, ("approve", "revise", "reject"))
    dependencies = spec_page.names_with_reasons(reply.get("dependencies"))
    for name, _ in dependencies:
        if not _is_requirement(name):
            raise UnreadableReply(f'the dependency "{name}" is not a package\'s name with an optional version')
    reply["dependencies"] = [{"name": _as_installed(name, stacks), "reason": why} for name, why in dependencies]
    questions: list[str] = []
    for key in ("questions", "feedback", "reason", "instructions"):
        questions += map(as_text, as_list(reply.get(key)))
    return SpecReply(reply["verdict"], questions, reply)


def _is_requirement(name: str) -> bool:
    marked = _marked_for(name)
    return bool(_REQUIREMENT.fullmatch(name.removeprefix(f"{marked.package_prefix}:") if marked else name))


def _as_installed(name: str, stacks: Sequence[Stack]) -> str:
    """With an exact version written as its language's installer takes it."""
    languages = [_marked_for(name), *(stack.guidance for stack in stacks)]
    guidance = next(filter(None, languages), None)
    return name.replace("==", guidance.version_mark) if guidance else name


def _marked_for(name: str) -> Guidance | None:
    """The language whose prefix a dependency has."""
    prefixed = [guidance for guidance in all_guidance() if guidance.package_prefix]
    return next((guidance for guidance in prefixed if name.startswith(f"{guidance.package_prefix}:")), None)
