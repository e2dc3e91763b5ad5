"""The steps before any code: the SPEC and its approval."""

from tdr.flow import approvals
from tdr.flow.job import NeedsPerson, Step, digest
from tdr.flow.run import JobRun, Stop
from tdr.redaction import redact
from tdr.roles import reviewer, spec
from tdr.roles.replies import as_list, as_text
from tdr.task import Flow

_WHY = {2: "Coverage, mutation and an audit guard it.", 3: "Risky work: hostile and held-out tests guard it too."}


async def specify(run: JobRun) -> Step:
    state, tier = run.state, run.flow.tier
    await run.emit("review_started")
    async with run.desk("reviewer", state.base) as desk:
        previous = run.job.spec or state.spec
        reply = await reviewer.write_spec(
            desk, tier=tier, own_tests=run.own_tests, previous=previous, feedback=state.feedback
        )
    await run.emit("review_completed", verdict=reply["verdict"])
    if reply["verdict"] != "approve":
        said = (item for key in ("questions", "feedback", "reason", "instructions") for item in as_list(reply.get(key)))
        questions = "".join(f"\n- {as_text(item)}" for item in said)
        raise Stop(NeedsPerson(f"The Reviewer sent the task back. Answer in its description or a note.{questions}"))
    page = spec.render(reply, run.task.title, tier, _WHY[tier], run.own_tests, run.task.allow)
    state.spec, state.feedback = redact(page), ""
    await run.host.publish("SPEC.md", state.spec)
    return "approve"


async def approve(run: JobRun) -> Step:
    """Wait for a person where one is needed, then commit the page under its hash."""
    state, policy, dependencies = run.state, run.settings.spec_approval, run.spec.dependencies
    if not approvals.approval(run, state.spec):
        by_policy = policy == "always" or (policy == "advanced" and run.flow == Flow.ADVANCED)
        if run.job.attended or by_policy or any(decision.kind == "spec" for decision in run.job.decisions):
            approvals.ask(run, "spec", state.spec, "Its SPEC waits for your approval.")
        if dependencies or run.spec.waive:
            needs = ", ".join(dependencies) or "a waiver of the property tests"
            approvals.ask(run, "spec", state.spec, f"Its SPEC needs your approval for: {needs}.")
    state.granted["dependencies"] = list(dependencies)
    cleared = dict.fromkeys(await run.mirror.files(state.base)) | {"SPEC.md": state.spec}
    message = f"SPEC for {run.task.id}\n\nTDR-Spec: {digest(state.spec)}\n"
    state.spec_commit = await run.mirror.amend(state.base, cleared, message)
    return "tests"


def adopt_edited_spec(run: JobRun) -> None:
    """A person's edit replaces the SPEC. It voids the approval, and the tests and code that were built on it."""
    state = run.state
    if state.spec and run.job.spec not in ("", state.spec) and state.step != "specify":
        run.record("revised", "person", "SPEC.md was edited.")
        state.spec, state.step, state.head, state.candidate = run.job.spec, "approve", state.base, ""
        state.frozen, state.holdout, state.audit, state.probe, state.rounds = {}, {}, {}, {}, {}
        state.granted, state.equivalent, state.doubts = {}, {}, []
        state.subtask, state.feedback, state.advice, state.dispute, state.rebased = 0, "", "", "", False
