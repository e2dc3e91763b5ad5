"""Asking a person, and taking in what they decided. Decisions come with the job; no step can make one."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from tdr.flow.job import Decision, Failed, NeedsPerson, Request, digest
from tdr.flow.run import Run, Stop
from tdr.roles.planner_rules import rate
from tdr.task import Flow

LARGE_BUDGET_USD = 100


def approval(run: Run, text: str) -> Decision | None:
    """The approval of exactly this text, if that is the last word on it."""
    last = next((item for item in reversed(run.job.decisions) if item["hash"] == digest(text)), None)
    return last if last and last["action"] == "approve" else None


def ask(run: Run, kind: str, text: str, reason: str, grants: Mapping[str, Sequence[str]] = {}) -> NoReturn:
    """Stop until a person has decided on `text`. Their approval adds `grants` to the checkpoint."""
    run.state.asked = {"hash": digest(text), "grants": {name: list(items) for name, items in grants.items()}}
    raise Stop(NeedsPerson(reason, Request(kind=kind, text=text)))


def grant(run: Run, grants: Mapping[str, Sequence[str]]) -> None:
    for name, items in grants.items():
        run.state.granted[name] = list(dict.fromkeys([*run.state.granted.get(name, ()), *items]))


def clear_to_start(run: Run) -> None:
    """The approvals that are needed before anything is paid."""
    task = run.task
    if task.flow is None and run.flow == Flow.ADVANCED:
        reasons = "\n".join(f"- {reason}" for reason in rate(task.text).reasons)
        text = f"Work this task on the advanced flow, with the top models:\n\n{task.text}\n\nWhy:\n{reasons}\n"
        if not approval(run, text):
            ask(run, "flow", text, "The planner recommends the advanced flow, which needs your approval.")
    budget = run.settings.task_usd if task.budget_usd is None else task.budget_usd
    text = f"Let this task spend up to ${budget:,.2f}:\n\n{task.text}\n"
    if budget > LARGE_BUDGET_USD and not approval(run, text):
        ask(run, "budget", text, f"A budget of ${budget:,.2f} is over ${LARGE_BUDGET_USD} and needs your approval.")


def take_decisions(run: Run) -> None:
    state = run.state
    while state.decided < len(run.job.decisions):
        decision = run.job.decisions[state.decided]
        state.decided += 1
        asked, state.asked = state.asked, {}
        if decision["note"]:
            state.notes.append(decision["note"])
        if decision["action"] == "retry":
            state.rounds = {name: used for name, used in state.rounds.items() if name == "findings"}
            state.rejected = 0 if state.rejected >= run.task.max_iterations else state.rejected
        elif decision["action"] == "reject":
            _take_refusal(run, decision)
        elif decision["hash"] == asked.get("hash"):
            grant(run, asked["grants"])


def _take_refusal(run: Run, decision: Decision) -> None:
    state, kind, note = run.state, decision["kind"], decision["note"] or "No reason was given."
    if kind in ("flow", "budget"):
        field = "flow" if kind == "flow" else "budget_usd"
        raise Stop(Failed(f'The {kind} was refused. Set "{field}" in the task\'s file.', "refused"))
    if state.step in ("specify", "approve"):
        run.record("revised", "person", note)
        state.step, state.feedback = "specify", f"A person rejected it (the {kind}). Revise it: {note}"
    else:
        run.record("reworked", "person", note)
        state.step, state.audit = "code", {}
        state.feedback = (
            f"{state.feedback}\n\nA person refused this (the {kind}). Do the task without it. {note}".strip()
        )
