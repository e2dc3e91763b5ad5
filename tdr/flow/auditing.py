"""The step in which the Auditor reads the change. It can veto, or clear a suspicion, and cannot accept."""

import json

from tdr.flow import attempts, report, work
from tdr.flow.policy import rules_hash
from tdr.flow.progress import Grants
from tdr.flow.role_turns import open_role
from tdr.flow.run import JobRun
from tdr.flow.steps import Audit, Done, HostileProbe, Step, Verify
from tdr.models.faults import NoModelLeft, Outage
from tdr.redaction import redact
from tdr.roles import auditor
from tdr.roles.verdicts import AuditVerdict
from tdr.task import Flow
from tdr.verify import Evidence, Verdict


async def run_audit(run: JobRun, step: Audit) -> Step:
    evidence = step.evidence
    suspicions = evidence.suspicions if evidence.verdict != Verdict.ACCEPTED else []
    if not has_auditor(run):
        run.audits.verdict = AuditVerdict("skipped", "No Auditor is set, and enforceAudit is off.")
        return Verify() if suspicions else Done(evidence=evidence, rules=step.rules)
    await run.emit("audit_started")
    audited = await _ask_auditor(run, evidence, suspicions)
    run.audits.verdict = audited
    await run.emit("audit_completed", verdict=audited.verdict, feedback=audited.feedback)

    if audited.verdict == "fail":
        await report.publish(run, evidence)
        faults = "\n".join([audited.feedback, *(f"- {issue}" for issue in audited.issues)])
        return await attempts.send_back(run, "Auditor", faults.strip() or "It gave no reason.")
    if suspicions:
        run.approvals.granted |= Grants(suspicions=list(evidence.to_clear))
        return Verify()
    return after_acceptance(run, evidence)


def has_auditor(run: JobRun) -> bool:
    return run.models.enforce_audit or bool(run.models.chain("auditor", run.flow))


def after_acceptance(run: JobRun, evidence: Evidence) -> Step:
    """An Auditor's pass stands after a rebase. A hostile pass holds for one tree, so a new tree needs its own."""
    audited, hostile_pass, rules = run.audits.verdict, run.audits.hostile_pass, rules_hash(run)
    verdict = audited.verdict if audited else None
    if run.flow == Flow.SIMPLIFIED or (verdict == "skipped" and not run.models.enforce_audit):
        return Done(evidence=evidence, rules=rules)
    if verdict != "pass":
        return Audit(evidence=evidence, rules=rules)
    was_probed = hostile_pass is not None and hostile_pass.tree == evidence.tree
    if run.flow == Flow.ADVANCED and not was_probed:
        return HostileProbe(evidence=evidence, rules=rules)
    return Done(evidence=evidence, rules=rules)


async def _ask_auditor(run: JobRun, evidence: Evidence, suspicions: list[str]) -> AuditVerdict:
    """If no model answers, the audit is skipped, unless it is enforced or must clear a suspicion."""
    try:
        async with open_role(run, "auditor", run.work.candidate) as runner:
            return await auditor.audit_change(
                runner,
                diff=await work.diff_for_review(run),
                changed=await work.changed_code(run),
                results=_results(run, evidence),
                suspicions=suspicions,
            )
    except (NoModelLeft, Outage) as fault:
        if run.models.enforce_audit or suspicions:
            raise
        return AuditVerdict("skipped", redact(f"enforceAudit is off. {fault}"))


def _results(run: JobRun, evidence: Evidence) -> str:
    """The verifier's results in a few lines."""
    lines = [f"- {layer.name}: {layer.status} {json.dumps(layer.figures)} {layer.reason}" for layer in evidence.layers]
    for mutant, reason in run.tests.equivalent.items():
        lines.append(f"- mutant {mutant} was dismissed as equivalent: {reason}")
    for doubt in run.tests.doubts:
        lines.append(f"The Reviewer wrote tests that fail on this code. Is the code wrong?\n{doubt}")
    return "\n".join(lines)
