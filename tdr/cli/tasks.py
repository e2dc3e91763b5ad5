"""Commands that make and run tasks."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from tdr.cli.common import AsJson, Id, complete_id, on_terminal, project_of, say, say_json, wait_for

if TYPE_CHECKING:
    from tdr.task import Flow, TaskFile

Text = Annotated[str, typer.Argument(metavar="TEXT", help="What to do, in English or Chinese.")]
OptionalText = Annotated[str | None, typer.Argument(metavar="TEXT", help="What to do, in English or Chinese.")]
FlowName = Annotated[str | None, typer.Option("--flow", metavar="F", help="A simplified, B full or C advanced.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Take the recommendation, the SPEC and its dependencies.")]

_ROLES = {
    "simplified": "Executor; the suite, red to green",
    "full": "SPEC, frozen tests, mutation, Auditor",
    "advanced": "the same on the top models, with hostile and held-out tests",
}


def build(context: typer.Context, text: Text, flow: FlowName = None, yes: Yes = False, as_json: AsJson = False) -> None:
    """Plan a task, run it now, and offer the merge."""
    from tdr.cli import decisions, foreground
    from tdr.service import planning
    from tdr.task import Flow

    project, chosen, asking = project_of(context), _flow(flow), on_terminal() and not (yes or as_json)
    planning.rated(text)
    foreground.get_ready(project, embedded=foreground.offer_embedded)
    planned = wait_for(planning.plan(project, text))
    _show_plan(planned, err=as_json)
    recommended = Flow(planned["flow"])
    if asking and not chosen:
        chosen = typer.prompt("Which flow?", default=recommended.letter, value_proc=_typed_flow)
    chosen = chosen or (recommended if yes else None)
    project.check_models(chosen or recommended)
    if changed := wait_for(planning.uncommitted(project)):
        say(f"Note: TDR works from commits, and will not see your {changed} uncommitted changes.", "yellow", err=True)
    task = planning.confirm(project, chosen, planned["plan_id"], status="deferred")  # so that no daemon takes it first
    if status := foreground.work(project, task.stem, yes=yes, as_json=as_json):
        raise typer.Exit(status)
    if asking and typer.confirm("Merge it into your current branch now?", default=True):
        decisions.merge(context)
    else:
        say("To take it into your branch, run: tdr merge", err=as_json)


def plan(
    context: typer.Context,
    text: OptionalText = None,
    confirm: Annotated[str | None, typer.Option(metavar="F", help="Queue the plan on flow A, B or C.")] = None,
    plan_id: Annotated[
        str | None, typer.Option("--plan", metavar="ID", help="Which plan; the last if left out.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rate a task and recommend a flow; then --confirm queues it."""
    from tdr.errors import InputError
    from tdr.service import planning
    from tdr.task import Flow

    project, flow = project_of(context), _flow(confirm)
    if text is None and not flow:
        raise InputError('Say what to plan: tdr plan "TEXT". Then queue it: tdr plan --confirm B')
    planned = None if text is None else wait_for(planning.plan(project, text))
    if flow:
        _queued(planning.confirm(project, flow, planned["plan_id"] if planned else plan_id), as_json)
    elif as_json:
        say_json(planned)
    elif planned:
        _show_plan(planned)
        say(f"To queue it, choose A, B or C: tdr plan --confirm {Flow(planned['flow']).letter}")


def add(
    context: typer.Context,
    text: OptionalText = None,
    flow: FlowName = None,
    after: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Wait until this task has landed.", autocompletion=complete_id),
    ] = None,
    priority: Annotated[str | None, typer.Option(metavar="P", help="P0 (first) to P3.")] = None,
    schedule: Annotated[str | None, typer.Option(metavar="CRON", help="Repeat at these times.")] = None,
    issues: Annotated[
        str | None, typer.Option("--from-json", metavar="FILE", help="GitHub issues, or - for standard input.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Queue a task, or one for each new GitHub issue.

    \b
    tdr add "Add a --quiet option" --after task-003
    gh issue list --json number,title,body,url | tdr add --from-json -
    """
    from tdr.errors import InputError
    from tdr.service import planning

    needs = [part for given in after or () for part in given.split(",") if part.strip()]
    options: dict[str, Any] = {"flow": _flow(flow), "after": needs, "priority": priority}
    if text is not None and issues is None:
        _queued(planning.add(project_of(context), text, schedule=schedule, **options), as_json)
    elif issues is not None and text is None and not schedule:
        _add_issues(context, issues, options, as_json)
    else:
        raise InputError('Give either a text, as in tdr add "TEXT", or --from-json FILE, which takes no --schedule.')


def _add_issues(context: typer.Context, file: str, options: dict[str, Any], as_json: bool) -> None:
    from tdr import imported
    from tdr.service import backlog
    from tdr.task import TaskFile

    added: list[dict[str, Any]] = []
    skipped = []
    for issue, task in backlog.add(project_of(context), backlog.read(file), **options):
        if isinstance(task, TaskFile):
            added.append({"number": issue.number, "task_id": task.id, "title": task.title, "flow": task.flow})
            if not as_json:
                say(f"Queued {task.id} ({task.flow or 'waits for your approval'}): #{issue.number} {task.title}")
            if issue.left_out:
                added[-1]["left_out"] = list(issue.left_out)
                say(f"  #{issue.number}: {imported.notice(issue.left_out)}", "yellow", err=as_json)
        else:
            skipped.append({"number": issue.number, "task_id": task})
    if as_json:
        return say_json({"added": added, "skipped": skipped})
    say(f"{len(added)} added, {len(skipped)} already there.")


def run(context: typer.Context, task_id: Id, flow: FlowName = None, yes: Yes = False, as_json: AsJson = False) -> None:
    """Run one task in the foreground."""
    from tdr.cli import foreground

    project, chosen = project_of(context), _flow(flow)
    row = (board := project.store.snapshot()).find(task_id)
    if row.status != "completed" and not board.unmet(row):
        foreground.get_ready(project, embedded=foreground.offer_embedded)
    if status := foreground.work(project, row.stem, flow=chosen, yes=yes, as_json=as_json):
        raise typer.Exit(status)
    say("To take it into your branch, run: tdr merge", err=as_json)


def _flow(name: str | None) -> "Flow | None":
    from tdr.task import Flow

    return None if name is None else Flow.parse(name)


def _typed_flow(name: str) -> "Flow | None":
    from tdr.errors import InputError

    try:
        return _flow(name)
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def _queued(task: "TaskFile", as_json: bool) -> None:
    if as_json:
        return say_json({"task_id": task.id, "title": task.title, "status": task.status, "flow": task.flow})
    flow = task.flow or "advanced is recommended, and will wait for your approval"
    say(f"Queued {task.id} ({flow}): {task.title}")
    if task.status == "queued":
        say(f"The daemon or tdr tick will take it after {', '.join(map(str, task.depends_on))}.")
    else:
        say("The daemon or tdr tick will take it" + ("." if task.schedule else f", or run it now: tdr run {task.id}"))


def _show_plan(planned: dict[str, Any], err: bool = False) -> None:
    from tdr.roles.plan import LINES
    from tdr.task import Flow

    say(planned["title"], bold=True, err=err)
    say(f"  {planned['kind']}, {LINES[planned['size']]}, {planned['files']} files", err=err)
    say("  " + ", ".join(f"{key} {planned[key]}" for key in ("coupling", "risk", "reversibility", "urgency")), err=err)
    for number, subtask in enumerate(planned["subtasks"], 1):
        say(f"  {number}. {subtask['title']}", err=err)
    say(err=err)
    for flow in Flow:
        cost, best = planned["cost_usd"][flow], flow == planned["flow"]
        estimate = f"about {planned['minutes'][flow]} min, " + ("cost unknown" if cost is None else f"${cost:.2f}")
        line = f"{'>' if best else ' '} {flow.letter} {flow:<11}{estimate:<28}{_ROLES[flow]}"
        say(line, "green" if best else None, err=err)
    say(f"\nRecommended: {planned['flow']}", bold=True, err=err)
    say("".join(f"  - {reason}\n" for reason in planned["reasons"]), err=err)
