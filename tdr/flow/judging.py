"""The steps that judge: the verifier, which alone can accept, and the Auditor, which can only veto."""

from tdr import verify as verifier
from tdr.flow import approvals, contract, report, testing
from tdr.flow.job import NeedsPerson, Step, digest
from tdr.flow.run import Run, Stop, version_of
from tdr.models.caller import NoModelLeft
from tdr.roles import auditor
from tdr.roles.prompts import fenced
from tdr.task import Flow, Kind
from tdr.text import clip, one_line
from tdr.verify.evidence import Evidence, Verdict
from tdr.workspace.mirror import Entry

MAX_STRENGTHENINGS = 2
MAX_FINDINGS = 2
_WEAK_TESTS = {"coverage", "mutation", "properties", "scenarios"}


async def verify(run: Run) -> Step:
    state = run.state
    state.candidate = await run.mirror.commit(state.head, [state.base], _message(run))
    if run.job.contract:
        evidence = await contract.check(run)
    else:
        evidence = await verifier.verify(state.base, state.candidate, await run.policy(), run.workspace)
        evidence = await report.with_scenarios(run, evidence)
    state.evidence = evidence.as_json()
    layers = sorted({reason.layer for reason in evidence.reasons})
    await run.emit("verification_completed", verdict=evidence.verdict, commit=state.candidate, layers=layers)
    if evidence.verdict == Verdict.ACCEPTED:
        return _after_verifier(run) if state.audit else "audit" if run.flow.tier > 1 else "done"

    await report.publish(run)
    reasons = "\n".join(f"- {reason.layer}: {reason.message}" for reason in evidence.reasons)
    if evidence.verdict == Verdict.INCONCLUSIVE:
        raise Stop(NeedsPerson(f"The verifier could not reach a verdict:\n{reasons}"))
    if evidence.verdict == Verdict.NEEDS_APPROVAL:
        return await _seek_approval(run, evidence, reasons)
    if set(layers) <= _WEAK_TESTS and run.kind != Kind.TESTS and run.another("strengthen", MAX_STRENGTHENINGS):
        return "strengthen"
    if state.summary and not any(change.path not in state.frozen for change in await run.changes()):
        reasons += f"\nNothing was changed. The Executor's last words: {clip(state.summary, 1000)}"
    return await run.send_back("verifier", reasons + await _put_back(run, evidence))


def _message(run: Run) -> str:
    closes = run.task.data.get("closes")
    paragraphs = [run.task.title, *([f"Closes #{closes}"] if str(closes).isdecimal() else [])]
    trailers = [f"TDR-Task: {one_line(str(run.task.id), 200)}", f"TDR-Run: {run.job.run_id}"]
    trailers += [f"TDR-Spec: {digest(run.state.spec)}"] if run.state.spec else []
    return "\n\n".join([*paragraphs, "\n".join(trailers)]) + "\n"


async def _put_back(run: Run, evidence: Evidence) -> str:
    """Undo what crossed the boundary, so that the next attempt does not inherit it. Says what was undone."""
    state, boundary = run.state, evidence.layer("boundary")
    if not boundary or not (paths := boundary.details.get("paths")):
        return ""
    base = await run.mirror.files(state.base)
    originals = {path: base.get(path) for path in paths if path not in state.frozen}
    originals |= {path: Entry("100644", state.frozen[path]) for path in paths if path in state.frozen}
    state.head = await run.mirror.amend(state.head, originals, "Put back what may not change")
    return f"\nThese files were put back as they were: {', '.join(paths)}"


async def _seek_approval(run: Run, evidence: Evidence, reasons: str) -> Step:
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
    diff = await run.mirror.diff(state.base, state.head, paths=evidence.protected)
    state.feedback = f"The verifier would not accept this without a person's approval:\n{reasons}"
    text = f"Accept this change although the verifier found:\n\n{reasons}\n\n{fenced(diff, 'diff')}\n"
    approvals.ask(run, kind, text, f"The change needs your approval:\n{clip(reasons, 1500)}", grants)


def _has_auditor(run: Run) -> bool:
    return run.models.enforce_audit or bool(run.models.chain("auditor", run.flow))


def _after_verifier(run: Run) -> Step:
    """The hostile pass is bound to one tree, so a tree that has changed needs its own."""
    probed = run.state.probe.get("tree") == run.state.evidence["tree"]
    return "probe" if run.flow == Flow.ADVANCED and not probed and run.state.audit["verdict"] == "pass" else "done"


async def audit(run: Run) -> Step:
    state, evidence = run.state, Evidence.from_json(run.state.evidence)
    suspicions = evidence.suspicions if evidence.verdict != Verdict.ACCEPTED else []
    if not _has_auditor(run):
        state.audit = {"verdict": "skipped", "feedback": "No Auditor is set, and enforceAudit is off.", "issues": []}
        return "done"
    await run.emit("audit_started")
    try:
        async with run.desk("auditor", state.candidate) as desk:
            diff, changed = await _the_change(run)
            results = report.summary(evidence, state.equivalent)
            state.audit = await auditor.audit(desk, diff=diff, changed=changed, results=results, suspicions=suspicions)
    except NoModelLeft as fault:
        if run.models.enforce_audit or suspicions:
            raise
        state.audit = {"verdict": "skipped", "feedback": f"enforceAudit is off. {fault}", "issues": []}
    await run.emit("audit_completed", verdict=state.audit["verdict"], feedback=state.audit["feedback"])
    if state.audit["verdict"] == "fail":
        await report.publish(run)
        issues = [state.audit["feedback"], *(f"- {issue}" for issue in state.audit["issues"])]
        state.rebased = False
        return await run.send_back("Auditor", "\n".join(issues).strip() or "It gave no reason.")
    if suspicions:
        approvals.grant(run, {"suspicions": suspicions})
        return "verify"
    return _after_verifier(run)


async def _the_change(run: Run) -> tuple[str, list[str]]:
    """The diff with the code first, so that clipping takes from the tests; and the code's paths."""
    state = run.state
    code = [change.path for change in await run.changes() if change.path not in state.frozen]
    parts = [await run.mirror.diff(state.base, state.head, paths=paths) for paths in (code, state.frozen) if paths]
    return "".join(parts), code


async def probe(run: Run) -> Step:
    """The Auditor, blind to the evidence, attacks the change. Only a test that fails is a finding."""
    state, tree = run.state, run.state.evidence["tree"]
    diff, changed = await _the_change(run)
    if state.rounds.get("findings", 0) >= MAX_FINDINGS:
        text = f"Accept this change, whose last fix no hostile pass has seen:\n\n{fenced(diff, 'diff')}\n"
        if not approvals.approval(run, text):
            approvals.ask(
                run, "findings", text, f"All {MAX_FINDINGS} hostile passes found faults, which are now fixed."
            )
        state.probe = {
            "tree": tree,
            "result": "Both rounds found faults. Their tests pass now; a person accepted that.",
        }
        return "done"
    async with run.desk("auditor", state.candidate) as desk:
        await auditor.probe(desk, diff=diff, changed=changed, target=await testing.new_test_path(run))
        files = await testing.only_added(run, await testing.tests_left_in(run, desk.shell.tree, state.candidate))
    tests = (await testing.run_files(run, state.candidate, files)).tests if files else {}
    found = {name: case for name, case in tests.items() if case.outcome == "failed" and not testing.is_mistake(case)}
    await run.emit("probe_completed", tests=len(tests), findings=len(found), tree=tree)
    if not found:
        state.probe = {
            "tree": tree,
            "result": f"No finding. The Auditor left {len(tests)} tests, and none shows a fault.",
        }
        return "done"
    run.another("findings", MAX_FINDINGS)
    await run.freeze(files, "Tests from the hostile pass")
    return await run.send_back(
        "Auditor", f"These tests of hostile inputs fail, and are now frozen:\n{testing.describe(found)}"
    )
