"""`tdr status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdr.cli.options import AsJson, open_home
from tdr.cli.output import behind_margin, choices, escape_breaks, say, say_json
from tdr.cli.signals import wait_for
from tdr.task import Status
from tdr.text import excerpt
from tdr.wording import until

if TYPE_CHECKING:
    from tdr.service.reports import Overview, TaskSummary
    from tdr.service.spending import DaySpend

_SHOWN = 15  # tasks in each section, without --all
_RUNNING = [each for each in Status if each.running]
_LATEST_FIRST = (Status.COMPLETED, Status.FAILED)


def status(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help=f"List every task, not {_SHOWN} of each section.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what needs you, with the command for each; then what landed, failed, runs and waits, and today's spend."""
    from tdr.service import reports

    view = wait_for(reports.overview(open_home(context, lenient=True)))
    if as_json:
        return say_json(view)
    _show(view, None if everything else _SHOWN)


def _show(view: "Overview", limit: int | None) -> None:
    def section(title: str, colour: str | None, *statuses: Status) -> None:
        tasks = [task for task in view.tasks if task.status in statuses]
        if tasks:
            say(f"{title} ({len(tasks)})", colour, bold=True)
            _list(tasks, limit, with_status=len(statuses) > 1)

    if view.paused:
        say(f"The queue is paused{until(view.paused.until)}", "yellow", bold=True)
        say(behind_margin(view.paused.reason, "  ") + "\n")
    section("Needs you", "yellow", Status.BLOCKED)
    if view.problems:
        say(f"Files to mend ({len(view.problems)})", "yellow", bold=True)
        say("".join(f"  {escape_breaks(problem.message)}\n" for problem in view.problems[:limit]))
    section("Landed", "green", Status.COMPLETED)
    if view.unmerged:
        commits = (
            "1 commit on tdr/accepted is" if view.unmerged == 1 else f"{view.unmerged} commits on tdr/accepted are"
        )
        say(f"{commits} not yet in your branch: tdr merge\n", "green")
    section("Failed", "red", Status.FAILED)
    section("Running", "cyan", *_RUNNING)
    section("Waiting" if view.within_hours else "Waiting for working hours", None, Status.PENDING, Status.QUEUED)
    section("On a schedule", None, Status.SCHEDULED)
    section("Set aside", None, Status.DEFERRED, Status.CANCELLED)
    if not view.tasks:
        say('No tasks yet. Add one with: tdr add "TEXT"\n')
    say(spend_in_words(view.spend))


def _list(tasks: "list[TaskSummary]", limit: int | None, *, with_status: bool) -> None:
    if tasks[0].status in _LATEST_FIRST:
        tasks = sorted(tasks, key=lambda task: -task.updated)
    else:
        tasks = sorted(tasks, key=lambda task: task.priority)
    shown = tasks[:limit]
    for task in shown:
        _show_task(task, with_status)
    if len(shown) < len(tasks):
        say(f"  ... and {len(tasks) - len(shown)} more: tdr status --all")
    say()


def _show_task(task: "TaskSummary", with_status: bool) -> None:
    columns = ["", escape_breaks(task.task_id), task.title]
    if with_status:
        columns.append(f"[{task.status}]")
    if task.cost_usd is None:
        columns.append("cost unknown")
    elif task.cost_usd:
        columns.append(f"${task.cost_usd:.2f}")
    say("  ".join(columns))
    for line in excerpt(task.reason, limit=700):
        say(f"      {line}")
    if task.commands:
        say(f"      {choices(task.commands)}", "cyan")


def spend_in_words(spend: "DaySpend") -> str:
    words = f"Spent today: {_against_budget(spend)}"
    if spend.unbudgeted_usd:
        words += f" Agents on a subscription reported ${spend.unbudgeted_usd:.2f} more."
    return words


def _against_budget(spend: "DaySpend") -> str:
    counted = f"${spend.today_usd:.2f} of ${spend.day_usd:.2f}"
    if not spend.unpriced_calls:
        return f"{counted}."
    calls = f"{spend.unpriced_calls} calls of unknown cost" if spend.unpriced_calls > 1 else "1 call of unknown cost"
    if spend.ceiling_usd:
        known = f"${spend.known_usd:.2f}, and " if spend.known_usd else ""
        return f"{known}{calls}. At the ceiling price that counts as {counted}."
    if spend.known_usd:
        return f"{counted}, and {calls}."
    return f"{calls}, outside the budget of ${spend.day_usd:.2f}."
