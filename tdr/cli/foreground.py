"""Running one task while a person watches, and asking them what it needs."""

from collections.abc import Callable

import typer

from tdr.cli import exact, progress
from tdr.cli.common import on_terminal, say, say_json, until, wait_for
from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.flow.decisions import ApprovalRequest
from tdr.flow.job import Failed, NeedsPerson, Paused, digest
from tdr.flow.report import dollars
from tdr.landing.merge_queue import Landed
from tdr.models import detect, local
from tdr.queue import decisions
from tdr.queue.endings import TaskEnd
from tdr.redaction import redact
from tdr.sandbox import Sandbox
from tdr.service import journal, reports, review, running
from tdr.service.project import NoModels, OpenHome
from tdr.task import Flow


def get_ready(project: OpenHome, *, embedded: Callable[[], bool]) -> None:
    """See to models and the sandbox, asking on a terminal where there is none."""
    project.create()
    try:
        with progress.live(project, err=True):
            models = project.models()
    except NoModels:
        if not embedded():
            raise
        local.fetch(local.DEFAULT)
        with progress.live(project, err=True):
            why = f"Using {local.DEFAULT}. Real work needs a stronger model."
            project.choose_models(detect.everywhere(local.DEFAULT), why)
        models = project.models()
    for warning in (*project.settings.warnings, *models.warnings):
        say(warning, "yellow", err=True)
    if project.settings.cluster:  # its workers run the code
        return
    try:
        wait_for(Sandbox.open(project.settings.sandbox))
    except EnvironmentFault as fault:
        question = "Run the repository's code and the models' commands on this machine with no sandbox?"
        if project.settings.sandbox != "auto" or not on_terminal() or not typer.confirm(f"{fault}\n{question}"):
            raise
        project.set(sandbox="none")


def offer_embedded() -> bool:
    question = "No API key or agent CLI was found. Use a small embedded model (a 3.4 GB download; it is weak)?"
    return on_terminal() and typer.confirm(question)


def work(project: OpenHome, stem: str, *, flow: Flow | None = None, yes: bool = False, as_json: bool = False) -> int:
    """Run it, settle what it asks as far as possible, and report. Returns the exit status."""
    asking = on_terminal() and not as_json
    for warning in project.store.read(stem).warnings:
        say(warning, "yellow", err=True)
    while True:
        with progress.live(project, err=as_json, silent=journal.OUTCOMES):
            outcome = wait_for(running.run(project, stem, flow=flow, attended=yes or asking))
        request = outcome.request if isinstance(outcome, NeedsPerson) else None
        if request and yes and request["kind"] in ("spec", "flow"):
            decisions.answer(project.store, stem, "approve", "", "--yes", release=False)
        elif not (request and asking and _ask(project, stem, request)):
            break
    detail = wait_for(reports.detail(project, stem))
    say_json(detail) if as_json else _report(detail, outcome)
    return 0 if isinstance(outcome, Landed) else 1 if isinstance(outcome, Failed) else 3


def _ask(project: OpenHome, stem: str, request: ApprovalRequest) -> bool:
    """Whether the person decided."""
    while True:
        say()
        exact.say_request(wait_for(review.asked(project, stem, request)))
        if request["kind"] == "spec":
            say(f"\nThis is {project.home.logs / stem / 'SPEC.md'}. You may edit it before you answer.")
        choice = ""
        while choice not in ("y", "n", "l"):
            choice = typer.prompt("Approve? (y)es, (n)o with a note, or (l)ater").strip().lower()[:1]
        if choice == "l":
            return False
        current = decisions.request_of(project.store, stem) or request
        if choice == "y" and current != request:
            say("It has changed, so here it is again.", "yellow")
            request = current
            continue
        note = typer.prompt("What should change?") if choice == "n" else ""
        action: decisions.Action = "approve" if choice == "y" else "reject"
        decisions.answer(project.store, stem, action, note, "terminal", digest(current["text"]), release=False)
        return True


def _report(detail: Json, outcome: TaskEnd) -> None:
    name, evidence, commands = detail["task_id"], detail["evidence"], detail["commands"]
    if isinstance(outcome, Landed):
        spent = dollars(detail["cost_usd"])
        say(f"{name} has landed on tdr/accepted as {outcome.commit[:12]}. Cost: {spent}.", "green", bold=True)
        told = evidence.get("task", {}) if evidence else {}
        if told.get("summary"):
            say(f"\nIn the Executor's words:\n{told['summary']}\n")
        if told.get("how_to_run"):
            say(f"To run it after the merge: {told['how_to_run']}")
    elif isinstance(outcome, Paused):
        say(f"{name} is paused{until(outcome.until)}: {redact(outcome.reason)}", "yellow")
        say(f"Its work is kept. The daemon will go on with it, or run: {decisions.command('run', name)}")
    else:
        failed = detail["status"] == "failed"
        state = "cannot start" if detail["waiting_for"] else "failed" if failed else f"is {detail['status']}"
        say(f"{name} {state}: {redact(outcome.reason)}", "red" if isinstance(outcome, Failed) else "yellow")
    if detail["spec"] and not evidence:
        say(f"SPEC: {detail['folder']}/SPEC.md")
    if evidence:
        say(f"Evidence: {detail['folder']}/EVIDENCE.md")
    if commands:
        say("Next: " + "  |  ".join(commands))
