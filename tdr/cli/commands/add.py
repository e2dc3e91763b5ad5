"""`tdr add`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdr import imported
from tdr.cli.options import AsJson, FlowName, OptionalText, complete_id, open_home, parse_flow
from tdr.cli.output import say, say_json
from tdr.errors import InputError
from tdr.task import Status, TaskFile

if TYPE_CHECKING:
    from tdr.service.adding import TaskOptions
    from tdr.service.open_home import OpenHome


def add(
    context: typer.Context,
    text: OptionalText = None,
    flow: FlowName = None,
    after: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Wait until this task has landed. Repeatable.", autocompletion=complete_id),
    ] = None,
    priority: Annotated[str | None, typer.Option(metavar="P", help="P0, which runs first, to P3.")] = None,
    schedule: Annotated[
        str | None, typer.Option(metavar="CRON", help='Make a new task at each of these times, such as "0 2 * * 1".')
    ] = None,
    issues: Annotated[
        str | None,
        typer.Option("--from-json", metavar="FILE", help="A JSON list of GitHub issues, or - for standard input."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Queue a task, or one for each new GitHub issue.

    No model is called. Without --flow the task takes the recommended flow, and if that is advanced it waits for your
    approval.

    \b
    tdr add "Add a --quiet option" --after task-003
    gh issue list --json number,title,body,url | tdr add --from-json -
    """
    from tdr.service import adding

    needs = [part for part in ",".join(after or ()).split(",") if part.strip()]
    options = adding.TaskOptions(flow=parse_flow(flow), after=needs, priority=priority, schedule=schedule)
    if text is not None and issues is None:
        _add_text(open_home(context), text, options, as_json)
    elif issues is not None and text is None and not schedule:
        _add_issues(open_home(context), issues, options, as_json)
    else:
        raise InputError('Give either a text, as in tdr add "TEXT", or --from-json FILE, which takes no --schedule.')


def report_queued(task: TaskFile, as_json: bool) -> None:
    from tdr.service.adding import QueuedTask

    if as_json:
        return say_json(QueuedTask.of(task))
    flow = task.flow or "advanced is recommended, and will wait for your approval"
    say(f"Queued {task.id} ({flow}): {task.title}")
    if task.status == Status.QUEUED:
        say(f"The daemon or tdr tick will take it after {', '.join(map(str, task.depends_on))}.")
    else:
        say(f"The daemon or tdr tick will take it, or run it now: tdr run {task.id}")


def _add_text(opened: "OpenHome", text: str, options: "TaskOptions", as_json: bool) -> None:
    from tdr.service import adding

    task = adding.add(opened, text, options)
    if as_json or not task.schedule:
        return report_queued(task, as_json)
    first = adding.next_time(opened, task.schedule)
    say(f'Scheduled {task.id} for "{task.schedule}": {task.title}')
    say(f"The daemon or tdr tick will make a task from it each time, first on {first:%a %d %b %Y at %H:%M %Z}.")


def _add_issues(opened: "OpenHome", file: str, options: "TaskOptions", as_json: bool) -> None:
    from tdr.service import backlog

    def tell(added: backlog.AddedIssue) -> None:
        if not as_json:
            say(f"Queued {added.task_id} ({added.flow or 'waits for your approval'}): #{added.number} {added.title}")
        if added.left_out:
            say(f"  #{added.number}: {imported.notice(added.left_out)}", "yellow", err=as_json)

    report = backlog.add_issues(opened, backlog.read_issues(file), options, tell)
    if as_json:
        return say_json(report)
    say(f"{len(report.added)} added, {len(report.skipped)} already there.")
