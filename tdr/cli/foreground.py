"""Running one task while a person watches, and asking them what it needs."""

from collections.abc import Callable

import typer

from tdr.cli import exact, progress
from tdr.cli.output import choices, on_terminal, say, say_json, warn
from tdr.cli.signals import wait_for
from tdr.errors import EnvironmentFault
from tdr.redaction import redact
from tdr.service import decisions, details, foreground, journal
from tdr.service.details import TaskDetail
from tdr.service.foreground import Ending, RunResult
from tdr.service.model_setup import NoModels
from tdr.service.open_home import TaskRef
from tdr.service.questions import OpenRequest, open_request
from tdr.service.working_home import WorkingHome
from tdr.task import Flow, Status
from tdr.wording import command, dollars, until

MERGE_ADVICE = "To take it into your branch, run: tdr merge"

_EXIT_STATUS = {Ending.LANDED: 0, Ending.FAILED: 1, Ending.NEEDS_PERSON: 3, Ending.PAUSED: 3}
_APPROVED_BY_YES = ("spec", "flow")


def _offer_embedded() -> bool:
    question = "No API key or agent CLI was found. Use a small embedded model (a 3.4 GB download; it is weak)?"
    return on_terminal() and typer.confirm(question)


def get_ready(opened: WorkingHome, *, wants_embedded: Callable[[], bool] = _offer_embedded) -> None:
    """See that there are models and a sandbox. Where one is missing, a person on a terminal is offered a way on."""
    opened.create()
    try:
        with progress.live(opened, err=True):
            warnings = foreground.model_warnings(opened)
    except NoModels:
        if not wants_embedded():
            raise
        with progress.live(opened, err=True):
            foreground.use_embedded_model(opened)
        warnings = foreground.model_warnings(opened)
    for warning in warnings:
        warn(warning)
    try:
        wait_for(foreground.require_sandbox(opened))
    except EnvironmentFault as fault:
        question = "Run the repository's code and the models' commands on this machine with no sandbox?"
        if opened.settings.sandbox != "auto" or not on_terminal() or not typer.confirm(f"{fault}\n{question}"):
            raise
        opened.set(sandbox="none")


def work_task(
    opened: WorkingHome, task: TaskRef, *, flow: Flow | None = None, yes: bool = False, as_json: bool = False
) -> int:
    """Run the task, settle what it asks as far as possible, and report. Returns the exit status."""
    asking = on_terminal() and not as_json
    for warning in opened.read(task.stem).warnings:
        warn(warning)
    while True:
        with progress.live(opened, err=as_json, silent=journal.OUTCOMES):
            result = wait_for(foreground.run(opened, task.stem, flow=flow, attended=yes or asking))
        if yes and result.approval in _APPROVED_BY_YES:
            decisions.answer(opened, task, "approve", via="--yes", requeue=False)
        elif not (result.approval and asking and _ask(opened, task)):
            break
    detail = wait_for(details.detail(opened, task.stem))
    if as_json:
        say_json(detail)
    else:
        _report(detail, result)
    return _EXIT_STATUS[result.ending]


def _ask(opened: WorkingHome, task: TaskRef) -> bool:
    """Put the task's request to the person, and say whether they answered it."""
    request = wait_for(open_request(opened, task.stem))
    while request:
        choice = _choose(opened, task, request)
        if choice == "l":
            return False
        current = wait_for(open_request(opened, task.stem)) or request
        if choice == "n":
            note = typer.prompt("What should change?")
            decisions.answer(opened, task, "reject", via="terminal", note=note, shown=current.hash, requeue=False)
            return True
        if current.hash == request.hash:
            decisions.answer(opened, task, "approve", via="terminal", shown=request.hash, requeue=False)
            return True
        say("It has changed, so here it is again.", "yellow")
        request = current
    return False


def _choose(opened: WorkingHome, task: TaskRef, request: OpenRequest) -> str:
    say()
    exact.say_request(request)
    if request.is_spec:
        say(f"\nThis is {opened.home.logs / task.stem / 'SPEC.md'}. You may edit it before you answer.")
    choice = ""
    while choice not in ("y", "n", "l"):
        choice = typer.prompt("Approve? (y)es, (n)o with a note, or (l)ater").strip().lower()[:1]
    return choice


def _report(detail: TaskDetail, result: RunResult) -> None:
    if result.ending == Ending.LANDED:
        _report_landing(detail, result.commit)
    elif result.ending == Ending.PAUSED:
        say(f"{detail.task_id} is paused{until(result.until)}: {redact(result.reason)}", "yellow")
        say(f"Its work is kept. The daemon will go on with it, or run: {command('run', detail.task_id)}")
    else:
        colour = "red" if result.ending == Ending.FAILED else "yellow"
        say(f"{detail.task_id} {_state(detail)}: {redact(result.reason)}", colour)
    if detail.evidence:
        say(f"Evidence: {detail.folder}/EVIDENCE.md")
    elif detail.spec:
        say(f"SPEC: {detail.folder}/SPEC.md")
    if detail.commands:
        say(f"Next: {choices(detail.commands)}")


def _report_landing(detail: TaskDetail, commit: str) -> None:
    cost = dollars(detail.cost_usd)
    say(f"{detail.task_id} has landed on tdr/accepted as {commit[:12]}. Cost: {cost}.", "green", bold=True)
    words = detail.closing_words()
    if words.summary:
        say(f"\nIn the Executor's words:\n{words.summary}\n")
    if words.how_to_run:
        say(f"To run it after the merge: {words.how_to_run}")


def _state(detail: TaskDetail) -> str:
    if detail.waiting_for:
        return "cannot start"
    return "failed" if detail.status == Status.FAILED else f"is {detail.status}"
