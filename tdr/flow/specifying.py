"""The steps before any test or code: the SPEC and its approval."""

from dataclasses import replace

from tdr.digests import digest
from tdr.documents import Json
from tdr.flow import approvals, attempts, questions
from tdr.flow.job import NeedsPerson, Stop
from tdr.flow.progress import AcceptanceTests, Audits, Grants, WorkSoFar
from tdr.flow.role_turns import open_role
from tdr.flow.run import JobRun
from tdr.flow.steps import ApproveSpec, Specify, Step, WriteTests
from tdr.flow.work_stacks import stacks_of
from tdr.redaction import redact
from tdr.roles import reviewer, spec_page
from tdr.task import Flow, Kind

_WHY_THIS_TIER = {
    2: "Coverage, mutation and an audit guard it.",
    3: "Risky work: hostile and held-out tests guard it too.",
}


async def specify(run: JobRun, step: Specify) -> Step:
    checkpoint, tier = run.checkpoint, run.flow.tier
    await run.emit("review_started")
    async with open_role(run, "reviewer", run.work.base) as runner:
        previous = run.job.spec or checkpoint.spec
        reply = await reviewer.write_spec(
            runner, tier=tier, own_tests=run.own_tests, previous=previous, feedback=step.feedback
        )
    await run.emit("review_completed", verdict=reply.verdict)
    if reply.verdict != "approve":
        listed = "".join(f"\n- {question}" for question in reply.questions)
        raise Stop(NeedsPerson(f"The Reviewer sent the task back. Answer in its description or a note.{listed}"))
    checkpoint.spec = _page(run, reply.fields)
    waiver = await _why_no_property_test(run)
    if waiver:
        checkpoint.spec = _page(run, reply.fields | {"waive_properties": waiver})
    await run.host.publish("SPEC.md", checkpoint.spec)
    return ApproveSpec()


def _page(run: JobRun, fields: Json) -> str:
    task, tier = run.task, run.flow.tier
    return redact(spec_page.render_spec(fields, task.title, tier, _WHY_THIS_TIER[tier], run.own_tests, task.allow))


async def _why_no_property_test(run: JobRun) -> str:
    """Empty unless the verifier would demand one that it cannot see. A person then hears of it before the work."""
    if run.flow != Flow.ADVANCED or "properties" in (*run.spec.waive, *run.settings.waive) or run.kind == Kind.DOCS:
        return ""
    stacks = await stacks_of(run)
    if any(stack.guidance.property_library for stack in stacks):
        return ""
    return f"TDR cannot tell property tests from others in this {stacks[0].guidance.title} project."


async def approve(run: JobRun, _: ApproveSpec) -> Step:
    """Wait for a person where one is needed, then commit the page under its hash."""
    checkpoint = run.checkpoint
    question = questions.spec(checkpoint.spec)
    reason = _why_a_person_is_needed(run)
    if reason and not approvals.approval_of(run, question):
        approvals.ask(run, question, reason)
    run.approvals.granted = replace(run.approvals.granted, dependencies=list(run.spec.dependencies))

    spec_alone = dict.fromkeys(await run.mirror.files(run.work.base)) | {"SPEC.md": checkpoint.spec}
    message = f"SPEC for {run.task.id}\n\nTDR-Spec: {digest(checkpoint.spec)}\n"
    checkpoint.spec_commit = await run.mirror.amend(run.work.base, spec_alone, message)
    return WriteTests()


def _why_a_person_is_needed(run: JobRun) -> str:
    """Empty if the SPEC may pass unread."""
    setting = run.settings.spec_approval
    by_setting = setting == "always" or (setting == "advanced" and run.flow == Flow.ADVANCED)
    was_read_before = any(decision.kind == "spec" for decision in run.job.decisions)
    if run.job.attended or by_setting or was_read_before:
        return "Its SPEC waits for your approval."
    if run.spec.dependencies:
        return f"Its SPEC needs your approval for: {', '.join(run.spec.dependencies)}."
    if run.spec.waive:
        return "Its SPEC needs your approval for: a waiver of the property tests."
    return ""


def adopt_edited_spec(run: JobRun) -> None:
    """A person's edit replaces the SPEC. It voids the approval, and the tests and code that were built on it."""
    checkpoint = run.checkpoint
    was_edited = checkpoint.spec and run.job.spec not in ("", checkpoint.spec)
    if not was_edited or isinstance(run.step, Specify):
        return
    attempts.record_attempt(run, "revised", "person", "SPEC.md was edited.")
    checkpoint.spec = run.job.spec
    checkpoint.work = WorkSoFar(base=run.work.base, head=run.work.base)
    checkpoint.tests = AcceptanceTests()
    checkpoint.audits = Audits()
    checkpoint.approvals.granted = Grants()
    checkpoint.history.detours = {}
    run.go_to(ApproveSpec())
