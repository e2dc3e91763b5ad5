"""Asking a person, and taking in what they decided. Decisions come with the job; no step can make one."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from tdr.flow.decisions import ApprovalRequest, Decision, RequestKind
from tdr.flow.job import Failed, NeedsPerson, digest
from tdr.flow.run import JobRun, Stop
from tdr.flow.testing import HELD_OUT_DOUBT
from tdr.redaction import redact
from tdr.roles.planner_rules import rate
from tdr.task import Flow

LARGE_BUDGET_USD = 100


def approval(run: JobRun, text: str) -> Decision | None:
    """The approval of exactly this text, if that is the last word on it."""
    hashes = _hashes(text)
    last = next((item for item in reversed(run.job.decisions) if item.hash in hashes), None)
    return last if last and last.action == "approve" else None


def _hashes(text: str) -> set[str]:
    """A request is asked with its secrets redacted. A SPEC is answered as its file stands."""
    return {digest(text), digest(redact(text))}


def ask(run: JobRun, kind: RequestKind, text: str, reason: str, grants: Mapping[str, Sequence[str]] = {}) -> NoReturn:
    """Stop until a person has decided on `text`. Their approval adds `grants` to the checkpoint."""
    text = redact(text)
    run.state.asked = {"hash": digest(text), "grants": {name: list(items) for name, items in grants.items()}}
    raise Stop(NeedsPerson(reason, ApprovalRequest(kind=kind, text=text)))


def grant(run: JobRun, grants: Mapping[str, Sequence[str]]) -> None:
    for name, items in grants.items():
        run.state.granted[name] = list(dict.fromkeys([*run.state.granted.get(name, ()), *items]))


def clear_to_start(run: JobRun) -> None:
    """The approvals that are needed before anything is paid."""
    task = run.task
    if task.flow is None and run.flow == Flow.ADVANCED:
        rules = rate(task.text)
        why = "\n".join(rules.reasons) if rules.flow == Flow.ADVANCED else "The planner model rated it so."
        text = f"Work this task on the advanced flow, with the top models:\n\n{task.text}\n\nWhy: {why}\n"
        _require(run, "flow", text, "The planner recommends the advanced flow, which needs your approval.", "flow")
    budget = run.settings.task_usd if task.budget_usd is None else task.budget_usd
    if budget > LARGE_BUDGET_USD:
        reason = f"A budget of ${budget:,.2f} is over ${LARGE_BUDGET_USD} and needs your approval."
        _require(run, "budget", f"Let this task spend up to ${budget:,.2f}:\n\n{task.text}\n", reason, "budget_usd")


def _require(run: JobRun, kind: RequestKind, text: str, reason: str, field: str) -> None:
    if not approval(run, text):
        if run.job.decisions and run.job.decisions[-1].hash in _hashes(text):
            raise Stop(Failed(f'The {kind} was refused. Set "{field}" in the task\'s file.', "refused"))
        ask(run, kind, text, reason)


async def take_decisions(run: JobRun) -> None:
    state = run.state
    while state.decided < len(run.job.decisions):
        decision = run.job.decisions[state.decided]
        asked = state.asked.get("grants", {}) if decision.hash == state.asked.get("hash") else {}
        if decision.action == "approve":
            grant(run, asked)
        elif decision.action == "retry":
            _take_retry(run)
            state.new_note = bool(decision.note) and state.step == "verify"
        elif decision.kind not in ("flow", "budget"):
            await _take_refusal(run, decision, [version.rpartition(" ")[0] for version in asked.get("protected", ())])
        state.notes += [decision.note] * bool(decision.note)
        state.decided, state.asked = state.decided + 1, {}


def _take_retry(run: JobRun) -> None:
    state = run.state
    state.rounds = {name: used for name, used in state.rounds.items() if name == "findings"}
    if state.rejected >= run.task.max_iterations:
        state.rejected = 0
        if state.holdout and "- holdout:" in state.feedback:  # nobody but their author can see if they are wrong
            state.step, state.dispute = "tests", f"{HELD_OUT_DOUBT}. {state.feedback}"


async def _take_refusal(run: JobRun, decision: Decision, protected: list[str]) -> None:
    state = run.state
    refusal = f"A person refused it ({decision.kind}). {decision.note or 'They gave no reason.'}"
    run.record("revised" if decision.kind == "spec" else "reworked", "person", refusal)
    if state.step in ("specify", "approve"):
        state.step, state.feedback = "specify", f"{refusal} Revise it."
        return
    if decision.kind == "equivalent":  # the tests are too weak after all, which is the Reviewer's to mend
        state.equivalent, state.step, state.advice = {}, "strengthen", f"{refusal} Write tests that kill those mutants."
        return
    by_reviewer = [path for path in protected if path in state.frozen]
    await run.put_back(protected, thaw=True)
    state.step, state.audit = "tests" if by_reviewer else "code", {}
    state.advice = f"{refusal} Leave {', '.join(by_reviewer)} as it was, and use a new file." * bool(by_reviewer)
    state.feedback = f"{state.feedback}\n\n{refusal} Do the task without it.".strip()
