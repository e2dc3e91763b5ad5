"""What a task adds to the verifier's EVIDENCE: scenarios, approvals, the audit, models and attempts."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from tdr import imported
from tdr.documents import Json
from tdr.flow import approvals, scenarios, taking
from tdr.flow.decisions import Decision
from tdr.flow.job import Checkpoint, digest
from tdr.flow.run import JobRun
from tdr.languages.paths import is_test_path
from tdr.languages.results import file_of, names
from tdr.redaction import redact, redact_data
from tdr.task import Kind
from tdr.verify import render
from tdr.verify.evidence import Evidence, Reason, Verdict
from tdr.verify.markdown import block, bullets, inline, table

_ABOUT_FILES = (taking.LEFT_OUT, taking.PUT_BACK)
_HOW_APPROVED = {  # by a decision's `via`
    "terminal": "A person approved it. They answered at the terminal that showed it.",
    "web": "A person approved it. They answered on the page that showed it.",
    "command": "It was approved by the command `tdr approve`. TDR cannot tell who ran that, or whether they read it.",
    "relayed": "An agent relayed its approval, with the hash of the text. TDR has only the agent's word for the reply.",
    "--yes": "It was approved unread, by `--yes`.",
}


async def scenario_tests(run: JobRun, evidence: Evidence) -> dict[str, list[str]]:
    """Each scenario's passing tests. Tests that the task brings are their own scenarios."""
    passed = [name for name, outcome in evidence.tests.items() if outcome == "passed"]
    own = {given: tests for given in run.own_tests if (tests := [id_ for id_ in passed if names(given, id_)])}
    wanted = run.spec.failure_modes if run.own_tests else (*run.spec.scenarios, *run.spec.failure_modes)
    if not wanted or run.kind == Kind.DOCS:
        return own
    paths = {change.path for change in await run.changes()} | set(map(file_of, passed))
    matched = scenarios.match(wanted, await run.mirror.read_many(run.state.head, filter(is_test_path, paths)))
    return own | {name: [id_ for id_ in passed if any(t.is_(id_) for t in tests)] for name, tests in matched.items()}


async def with_scenarios(run: JobRun, evidence: Evidence) -> Evidence:
    """A scenario with no passing test turns an acceptance into a rejection."""
    if evidence.verdict != Verdict.ACCEPTED:
        return evidence
    unmapped = [name for name, tests in (await scenario_tests(run, evidence)).items() if not tests]
    reasons = [Reason("scenarios", f'No passing test is named for "{name}". Add one.') for name in unmapped]
    return replace(evidence, verdict=Verdict.REJECTED, reasons=reasons) if reasons else evidence


def summary(evidence: Evidence, state: Checkpoint) -> str:
    """The verifier's results in a few lines, for the Auditor."""
    rows = [f"- {layer.name}: {layer.status} {json.dumps(layer.figures)} {layer.reason}" for layer in evidence.layers]
    rows += [f"- mutant {name} was dismissed as equivalent: {reason}" for name, reason in state.equivalent.items()]
    rows += [f"The Reviewer wrote tests that fail on this code. Is the code wrong?\n{doubt}" for doubt in state.doubts]
    return "\n".join(rows)


async def publish(run: JobRun) -> None:
    state, evidence = run.state, Evidence.from_json(run.state.evidence)
    if state.audit.get("verdict") == "fail":
        veto = Reason("audit", " ".join([state.audit["feedback"], *state.audit["issues"]]))
        evidence = replace(evidence, verdict=Verdict.REJECTED, reasons=[*evidence.reasons, veto])
    record = {
        "task_id": run.task.id,
        "title": run.task.title,
        "run": run.job.run_id,
        "flow": run.flow,
        "kind": run.kind,
        "spec": {"sha256": digest(state.spec), "commit": state.spec_commit} if state.spec else None,
        "scenarios": await scenario_tests(run, evidence),
        "approvals": [decision for decision in run.job.decisions if decision.action == "approve"],
        "audit": state.audit,
        "hostile_pass": state.probe if state.probe.get("tree") == evidence.tree else {},
        "models": _usage(state.calls),
        "cost_usd": state.cost_usd,
        "attempts": state.history,
        "prompts": state.prompts,
        "skills": {name: digest(text) for name, text in run.job.skills.items()},
        "how_to_run": run.spec.run,
        "summary": state.summary,
    }
    data = json.dumps(
        redact_data(evidence.as_json() | {"task": msgspec.to_builtins(record)}), indent=2, ensure_ascii=False
    )
    if run.holdout:
        await run.host.publish("holdout.json", json.dumps({"holdout": run.holdout}, indent=2))
    await run.host.publish("evidence.json", data)
    files = bullets(entry["reason"] for entry in state.history if entry["outcome"] in _ABOUT_FILES)
    page = render(evidence, list(_sections(run, record)), [("Files left out or put back", files)])
    await run.host.publish("EVIDENCE.md", redact(page))


def _usage(calls: Sequence[Json]) -> list[Json]:
    rows = []
    for role, model in dict.fromkeys((call["role"], call["model"]) for call in calls):
        own = [call for call in calls if (call["role"], call["model"]) == (role, model)]
        row = {"role": role, "model": model, "calls": len(own)}
        for key in ("input_tokens", "cached_tokens", "output_tokens", "seconds", "cost_usd"):
            values = [call[key] for call in own]
            row[key] = None if None in values else round(sum(values), 6)
        rows.append(row)
    return rows


def dollars(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:,.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def _sections(run: JobRun, record: Json) -> Iterable[tuple[str, str]]:
    state = run.state
    about = [inline(f"{run.task.id}: {run.task.title}"), f"Flow: {run.flow}. Kind: {run.kind}."]
    if run.task.left_out:
        about.append(inline(imported.notice(run.task.left_out)))
    yield "Task", "\n\n".join(about)
    if record["scenarios"]:
        rows = [(name, ", ".join(tests) or "none") for name, tests in record["scenarios"].items()]
        yield "Scenarios", table(("Scenario", "Passing tests"), rows)
    if state.spec or record["approvals"]:
        yield "Approvals", _approvals(run, record)
    if state.audit:
        words = "\n".join([state.audit["feedback"], *state.audit["issues"]]).strip()
        yield "Audit", f"Verdict: {state.audit['verdict']}." + (f"\n\n{block(words)}" if words else "")
    if probe := record["hostile_pass"]:
        yield "Hostile pass", f"{probe['result']} This holds for the tree `{probe['tree']}` alone."
    usage = [(*list(row.values())[:6], f"{row['seconds']:.1f}", dollars(row["cost_usd"])) for row in record["models"]]
    heads = ("Role", "Model", "Calls", "Tokens in", "Cached", "Tokens out", "Seconds", "Cost")
    agents = any(row["model"].startswith(("agent/", "command/")) for row in record["models"])
    models = table(heads, usage)
    if agents:
        models += "\n\nAn agent CLI worked in the sandbox, with the hosts that it is allowed."
        models += " Its commands were not scanned."
    yield "Models", models
    attempts = (item for item in state.history if item["outcome"] not in _ABOUT_FILES)
    history = [(item["outcome"], item["by"], item["commit"][:12], item["reason"]) for item in attempts]
    history += [("accepted", "verifier", state.candidate[:12], "")] if state.step == "done" else []
    if history:
        yield "Attempts", table(("Outcome", "By", "Commit", "Reason"), history)
    hashes = [(f"prompt {name}", value) for name, value in sorted(record["prompts"].items())]
    hashes += [(f"skill {name}", value) for name, value in record["skills"].items()]
    yield "Prompts and skills", table(("Name", "SHA-256"), hashes)
    if record["how_to_run"]:
        yield "How to run it", f"From the SPEC; not checked.\n\n{block(record['how_to_run'])}"


def _approvals(run: JobRun, record: Json) -> str:
    lines = []
    if spec := record["spec"]:
        approval = approvals.approval(run, run.state.spec)
        how = _how(approval) if approval else "No person approved it: `spec_approval` let it pass."
        lines.append(f"The SPEC's SHA-256 is `{spec['sha256']}`, committed as `{spec['commit'][:12]}`. {how}")
    others = [made for made in record["approvals"] if made.kind != "spec"]
    lines += [f"Request {inline(made.hash[:12])} ({inline(made.kind)}): {_how(made)}" for made in others]
    if rows := [(d.kind, _who(d), d.via, d.at, d.hash[:12], d.note) for d in record["approvals"]]:
        lines.append(table(("What", "Who", "How", "When", "Hash of the text", "Note"), rows))
    return "\n\n".join(lines)


def _how(approval: Decision) -> str:
    return _HOW_APPROVED.get(approval.via, "How it was approved is not known.")


def _who(approval: Decision) -> str:
    return f"an agent, for {approval.by}" if approval.via == "relayed" else approval.by
