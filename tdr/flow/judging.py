"""The steps that judge: the verifier, which alone can accept, and the Auditor, which can only veto."""

from dataclasses import replace
from typing import NoReturn

from tdr.closing import defused
from tdr.documents import Json
from tdr.flow import approvals, contract, locking, report
from tdr.flow.job import NeedsPerson, Step, digest
from tdr.flow.run import JobRun, Stop, version_of
from tdr.models.caller import NoModelLeft
from tdr.models.faults import Outage
from tdr.redaction import redact
from tdr.roles import auditor
from tdr.roles.prompts import fenced
from tdr.task import Flow, Kind
from tdr.text import clip, one_line, shell_word
from tdr.verify import gauntlet
from tdr.verify.evidence import Evidence, Reason, Verdict
from tdr.verify.markdown import inline

MAX_STRENGTHENINGS = 2
_WEAK_TESTS = {"coverage", "mutation", "properties", "scenarios"}


async def verify(run: JobRun) -> Step:
    state = run.state
    if not run.job.contract:
        await locking.refresh(run)
    state.candidate = await run.mirror.commit(state.head, [state.base], _message(run))
    if run.job.contract:
        evidence = await contract.check(run)
    else:
        evidence = await gauntlet.verify(state.base, state.candidate, await run.policy(), run.workspace)
        evidence = _with_dismissals(run, await report.with_scenarios(run, evidence))
    state.evidence, state.judged_by = evidence.as_json(), run.rules
    layers = sorted({reason.layer for reason in evidence.reasons})
    await run.emit("verification_completed", verdict=evidence.verdict, commit=state.candidate, layers=layers)
    has_new_note, state.new_note = state.new_note, False
    if evidence.verdict == Verdict.ACCEPTED:
        return _after_verifier(run)

    await report.publish(run)
    reasons = "\n".join(f"- {reason.layer}: {reason.message}" for reason in evidence.reasons)
    if evidence.verdict == Verdict.INCONCLUSIVE:
        return _when_inconclusive(run, reasons, has_new_note)
    if evidence.verdict == Verdict.NEEDS_APPROVAL and layers == ["mutation"]:
        _ask_about_dismissals(run, evidence)
    if evidence.verdict == Verdict.NEEDS_APPROVAL:
        return await _seek_approval(run, evidence, reasons)
    if set(layers) <= _WEAK_TESTS and run.kind != Kind.TESTS and run.another("strengthen", MAX_STRENGTHENINGS):
        return "strengthen"
    if state.summary and not any(change.path not in state.frozen for change in await run.changes()):
        reasons += f"\nNothing was changed. The Executor's last words: {clip(state.summary, 1000)}"
    return await run.send_back("verifier", reasons + await _put_back(run, evidence))


def _when_inconclusive(run: JobRun, reasons: str, has_new_note: bool) -> Step:
    """A person chooses the cure. If it is a change of the work, such as one more test, their note says so."""
    said = f"The verifier could not reach a verdict:\n{reasons}"
    if not has_new_note:
        retry = f"tdr retry {shell_word(str(run.task.id))} --note TEXT"
        raise Stop(NeedsPerson(f"{said}\nTo have the Executor change the work, say how: {retry}"))
    run.record("reworked", "person", said)
    run.state.feedback, run.state.audit = said, {}
    return "code"


def _deciding_dismissals(evidence: Evidence) -> list[Json]:
    """The surviving mutants that a model called equivalent, if the mutation layer would fail without that."""
    mutation = evidence.layer("mutation")
    return mutation.details["equivalent"] if mutation and mutation.details.get("decided_by_dismissal") else []


def _with_dismissals(run: JobRun, evidence: Evidence) -> Evidence:
    """A model's word never decides a verdict, so a person must agree."""
    agreed = run.state.granted.get("equivalent", ())
    claims = [mutant for mutant in _deciding_dismissals(evidence) if mutant["id"] not in agreed]
    if evidence.verdict != Verdict.ACCEPTED or not claims:
        return evidence
    places = ", ".join(dict.fromkeys(f"{mutant['path']}:{mutant['line']}" for mutant in claims))
    message = (
        f"It passes only if the Reviewer is right that no test could notice {len(claims)} faults put into {places}."
    )
    return replace(evidence, verdict=Verdict.NEEDS_APPROVAL, reasons=[Reason("mutation", message)])


def _ask_about_dismissals(run: JobRun, evidence: Evidence) -> NoReturn:
    mutants, reason = _deciding_dismissals(evidence), evidence.reasons[0].message
    shown = (
        f"{inline(mutant['path'])}:{mutant['line']}: {inline(mutant['reason'])}\n\n{fenced(mutant['diff'], 'diff')}"
        for mutant in mutants
    )
    text = "\n\n".join(["Agree that these edits would not change what the code does:", *shown]) + "\n"
    approvals.ask(run, "equivalent", text, reason, {"equivalent": [mutant["id"] for mutant in mutants]})


def _message(run: JobRun) -> str:
    """Only the task's own `closes` may close an issue."""
    paragraphs = [defused(run.task.title)]
    if run.task.closes:
        paragraphs.append(f"Closes {run.task.closes_in}#{run.task.closes}")
    trailers = [f"TDR-Task: {defused(one_line(str(run.task.id), 200))}", f"TDR-Run: {run.job.run_id}"]
    trailers += [f"TDR-Spec: {digest(run.state.spec)}"] if run.state.spec else []
    return "\n\n".join([*paragraphs, "\n".join(trailers)]) + "\n"


async def has_outdated_message(run: JobRun) -> bool:
    """Whether a saved candidate's message is not the one that it would get, and so might close another issue."""
    if not run.state.candidate:
        return False
    saved = await run.mirror.git("log", "-1", "--format=%B", run.state.candidate)
    return saved.strip() != redact(_message(run)).encode(errors="replace").decode().strip()


async def _put_back(run: JobRun, evidence: Evidence) -> str:
    """Undo what crossed the boundary, so that the next attempt does not inherit it. Says what was undone."""
    boundary = evidence.layer("boundary")
    if not boundary or not (paths := boundary.details.get("paths")):
        return ""
    await run.put_back(paths)
    return f"\nThese files were put back as they were: {', '.join(paths)}"


async def _seek_approval(run: JobRun, evidence: Evidence, reasons: str) -> Step:
    state = run.state
    if not (evidence.protected or evidence.dependencies) and run.flow.tier > 1 and _has_auditor(run):
        return "audit"
    by_executor = evidence.dependencies or set(evidence.protected) - set(state.frozen)
    spare_attempt = state.rebased or state.rejected + 1 < run.task.max_iterations
    if by_executor and spare_attempt and run.another("protected", 1):
        advice = "\nIf the task cannot be done otherwise, make that change again and a person will be asked."
        return await run.send_back("verifier", reasons + await _put_back(run, evidence) + advice)
    kind = "protected" if evidence.protected else "dependencies" if evidence.dependencies else "suspicions"
    grants = {
        "protected": [version_of(change) for change in await run.changes() if change.path in evidence.protected],
        "dependencies": evidence.dependencies,
        "suspicions": evidence.suspicions,
    }
    only_files = not (evidence.dependencies or evidence.suspicions)  # the others may be about any file
    diff = await run.mirror.diff(state.base, state.head, paths=evidence.protected if only_files else ())
    scope = "The diff is of the files that need approval." if only_files else "The diff is of the whole change."
    state.feedback = f"The verifier would not accept this without a person's approval:\n{reasons}"
    text = f"Accept this change although the verifier found:\n\n{reasons}\n\n{scope}\n\n{fenced(diff, 'diff')}\n"
    approvals.ask(run, kind, text, f"The change needs your approval:\n{clip(reasons, 1500)}", grants)


def _has_auditor(run: JobRun) -> bool:
    return run.models.enforce_audit or bool(run.models.chain("auditor", run.flow))


def _after_verifier(run: JobRun) -> Step:
    """An Auditor's pass stands after a rebase. The hostile pass is bound to one tree, so a new tree needs its own."""
    state, verdict = run.state, run.state.audit.get("verdict")
    if run.flow == Flow.SIMPLIFIED or (verdict == "skipped" and not run.models.enforce_audit):
        return "done"
    if verdict != "pass":
        return "audit"
    return "probe" if run.flow == Flow.ADVANCED and state.probe.get("tree") != state.evidence["tree"] else "done"


async def audit(run: JobRun) -> Step:
    state, evidence = run.state, Evidence.from_json(run.state.evidence)
    suspicions = evidence.suspicions if evidence.verdict != Verdict.ACCEPTED else []
    if not _has_auditor(run):
        state.audit = {"verdict": "skipped", "feedback": "No Auditor is set, and enforceAudit is off.", "issues": []}
        return "done"
    await run.emit("audit_started")
    try:
        async with run.desk("auditor", state.candidate) as desk:
            diff, changed = await run.the_change()
            results = report.summary(evidence, state)
            state.audit = await auditor.audit(desk, diff=diff, changed=changed, results=results, suspicions=suspicions)
    except (NoModelLeft, Outage) as fault:
        if run.models.enforce_audit or suspicions:
            raise
        state.audit = {"verdict": "skipped", "feedback": f"enforceAudit is off. {fault}", "issues": []}
    await run.emit("audit_completed", verdict=state.audit["verdict"], feedback=state.audit["feedback"])
    if state.audit["verdict"] == "fail":
        await report.publish(run)
        issues = [state.audit["feedback"], *(f"- {issue}" for issue in state.audit["issues"])]
        return await run.send_back("Auditor", "\n".join(issues).strip() or "It gave no reason.")
    if suspicions:
        approvals.grant(run, {"suspicions": suspicions})
        return "verify"
    return _after_verifier(run)
