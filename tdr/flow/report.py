"""Publishing a task's EVIDENCE.md and evidence.json: the verifier's evidence, with what the task adds to it."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import replace

from tdr import imported
from tdr.flow import approvals, questions, task_evidence
from tdr.flow.decisions import Decision
from tdr.flow.run import JobRun
from tdr.flow.task_evidence import ModelTotals, TaskEvidence
from tdr.redaction import redact, redact_data
from tdr.roles.verdicts import AuditVerdict
from tdr.verify import Evidence, Reason, Section, Verdict, render
from tdr.verify.markdown import block, bullets, inline, table
from tdr.wording import dollars

_HOW_APPROVED = {  # by a decision's `via`
    "terminal": "A person approved it. They answered at the terminal that showed it.",
    "web": "A person approved it. They answered on the page that showed it.",
    "command": "It was approved by the command `tdr approve`. TDR cannot tell who ran that, or whether they read it.",
    "relayed": "An agent relayed its approval, with the hash of the text. TDR has only the agent's word for the reply.",
    "--yes": "It was approved unread, by `--yes`.",
}
_AGENT_CAVEAT = "An agent CLI worked in the sandbox, with the hosts that it is allowed. Its commands were not scanned."


async def publish(run: JobRun, evidence: Evidence) -> None:
    evidence = _with_veto(evidence, run.audits.verdict)
    task = await task_evidence.gather(run, evidence)
    if run.holdout:
        await run.host.publish("holdout.json", json.dumps({"holdout": run.holdout}, indent=2))
    await run.host.publish("evidence.json", await asyncio.to_thread(_as_json, evidence, task))
    await run.host.publish("EVIDENCE.md", await asyncio.to_thread(_as_page, run, evidence, task))


def _as_json(evidence: Evidence, task: TaskEvidence) -> str:
    data = redact_data(evidence.as_json() | {"task": task.as_json()})
    return json.dumps(data, indent=2, ensure_ascii=False)


def _as_page(run: JobRun, evidence: Evidence, task: TaskEvidence) -> str:
    files = bullets(attempt.reason for attempt in task.attempts if attempt.is_about_a_file)
    return redact(render(evidence, list(_sections(run, task)), [("Files left out or put back", files)]))


def _with_veto(evidence: Evidence, audit: AuditVerdict | None) -> Evidence:
    if not audit or audit.verdict != "fail":
        return evidence
    veto = Reason("audit", " ".join([audit.feedback, *audit.issues]), kind="veto")
    return replace(evidence, verdict=Verdict.REJECTED, reasons=[*evidence.reasons, veto])


def _sections(run: JobRun, task: TaskEvidence) -> Iterator[Section]:
    yield "Task", _about(run)
    if task.scenarios:
        rows = [(scenario, ", ".join(tests) or "none") for scenario, tests in task.scenarios.items()]
        yield "Scenarios", table(("Scenario", "Passing tests"), rows)
    if task.spec or task.approvals:
        yield "Approvals", _approvals(run, task)
    if task.audit:
        yield "Audit", _audit(task.audit)
    if task.hostile_pass:
        yield "Hostile pass", f"{task.hostile_pass.result} This holds for the tree `{task.hostile_pass.tree}` alone."
    yield "Models", _models(task.models)
    attempts = _attempts(run)
    if attempts:
        yield "Attempts", table(("Outcome", "By", "Commit", "Reason"), attempts)
    yield "Prompts and skills", _hashes(task)
    if task.how_to_run:
        yield "How to run it", f"From the SPEC; not checked.\n\n{block(task.how_to_run)}"


def _about(run: JobRun) -> str:
    paragraphs = [inline(f"{run.task.id}: {run.task.title}"), f"Flow: {run.flow}. Kind: {run.kind}."]
    if run.task.left_out:
        paragraphs.append(inline(imported.notice(run.task.left_out)))
    return "\n\n".join(paragraphs)


def _approvals(run: JobRun, task: TaskEvidence) -> str:
    paragraphs = []
    if task.spec:
        approval = approvals.approval_of(run, questions.spec(run.checkpoint.spec))
        how = _how(approval) if approval else "No person approved it: `spec_approval` let it pass."
        paragraphs.append(f"The SPEC's SHA-256 is `{task.spec.sha256}`, committed as `{task.spec.commit[:12]}`. {how}")
    for approval in task.approvals:
        if approval.kind != "spec":
            paragraphs.append(f"Request {inline(approval.hash[:12])} ({inline(approval.kind)}): {_how(approval)}")
    if task.approvals:
        heads = ("What", "Who", "How", "When", "Hash of the text", "Note")
        paragraphs.append(table(heads, map(_approval_row, task.approvals)))
    return "\n\n".join(paragraphs)


def _how(approval: Decision) -> str:
    return _HOW_APPROVED.get(approval.via, "How it was approved is not known.")


def _approval_row(approval: Decision) -> tuple[str, ...]:
    who = f"an agent, for {approval.by}" if approval.via == "relayed" else approval.by
    return approval.kind, who, approval.via, approval.at, approval.hash[:12], approval.note


def _audit(audit: AuditVerdict) -> str:
    paragraphs = [f"Verdict: {audit.verdict}."]
    words = "\n".join([audit.feedback, *audit.issues]).strip()
    if words:
        paragraphs.append(block(words))
    return "\n\n".join(paragraphs)


def _models(models: list[ModelTotals]) -> str:
    heads = ("Role", "Model", "Calls", "Tokens in", "Cached", "Tokens out", "Seconds", "Cost")
    paragraphs = [table(heads, map(_model_row, models))]
    if any(totals.model.startswith(("agent/", "command/")) for totals in models):
        paragraphs.append(_AGENT_CAVEAT)
    return "\n\n".join(paragraphs)


def _model_row(totals: ModelTotals) -> tuple[object, ...]:
    tokens = (totals.input_tokens, totals.cached_tokens, totals.output_tokens)
    return totals.role, totals.model, totals.calls, *tokens, f"{totals.seconds:.1f}", dollars(totals.cost_usd)


def _attempts(run: JobRun) -> list[tuple[str, str, str, str]]:
    rows: list[tuple[str, str, str, str]] = []
    for attempt in run.history.attempts:
        if not attempt.is_about_a_file:
            rows.append((attempt.outcome, attempt.by, attempt.commit[:12], attempt.reason))
    if run.checkpoint.is_verified:
        rows.append(("accepted", "verifier", run.work.candidate[:12], ""))
    return rows


def _hashes(task: TaskEvidence) -> str:
    rows = [(f"prompt {name}", sha256) for name, sha256 in sorted(task.prompts.items())]
    rows += [(f"skill {name}", sha256) for name, sha256 in task.skills.items()]
    return table(("Name", "SHA-256"), rows)
