"""Commands that show the queue, a task or the log."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from tdr.cli.common import AsJson, Id, OptionalId, project_of, say, say_json, say_page, until, wait_for
from tdr.redaction import redact, redact_data
from tdr.text import clip, excerpt, one_line, plain

_SHOWN = 15  # tasks in each part of the status, without --all
_UNDONE = ("left out", "put back")  # outcomes of an attempt that say what TDR did not take from it
_LINE_BREAKS = {ord(character): ascii(character)[1:-1] for character in "\n\r\u2028\u2029"}

Json = dict[str, Any]


def status(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="List every task.")] = False,
    as_json: AsJson = False,
) -> None:
    """What needs you, what landed, what failed, what waits, and the spend."""
    from tdr.service import reports, spending

    view = wait_for(reports.overview(project_of(context, lenient=True)))
    if as_json:
        return say_json(view)

    def part(title: str, colour: str | None, *statuses: str, latest_first: bool = False) -> None:
        tasks = [task for task in view["tasks"] if task["status"] in statuses]
        tasks.sort(key=lambda task: -task["updated"] if latest_first else task["priority"])
        if tasks:
            say(f"{title} ({len(tasks)})", colour, bold=True)
            for task in tasks if everything else tasks[:_SHOWN]:
                _task_lines(task, len(statuses) > 1)
            hidden = 0 if everything else len(tasks[_SHOWN:])
            say(f"  ... and {hidden} more: tdr status --all\n" if hidden else "")

    if paused := view["paused"]:
        say(f"The queue is paused{until(paused['until'])}", "yellow", bold=True)
        say(_set_in(paused["reason"], "  ") + "\n")
    part("Needs you", "yellow", "blocked")
    if problems := view["problems"]:
        say(f"Files to mend ({len(problems)})", "yellow", bold=True)
        shown = problems if everything else problems[:_SHOWN]
        say("".join(f"  {_escaped(problem['message'])}\n" for problem in shown))
    part("Landed", "green", "completed", latest_first=True)
    if view["unmerged"]:
        say(f"  {view['unmerged']} not yet in your branch: tdr merge\n", "green")
    part("Failed", "red", "failed", latest_first=True)
    part("Running", "cyan", "reviewing", "executing", "verifying", "auditing")
    part("Waiting" + " for working hours" * (not view["within_hours"]), None, "pending", "queued")
    part("Set aside", None, "scheduled", "deferred", "cancelled")
    if not view["tasks"]:
        say('No tasks yet. Add one with: tdr add "TEXT"\n')
    say(spending.in_words(view["spend"]))


def _escaped(name: object) -> str:
    """On one line: a line break in a file's name or in a path is written as its escape."""
    return str(name).translate(_LINE_BREAKS)


def _set_in(text: str, margin: str = "  | ") -> str:
    """Someone else's words behind a margin, so that no line of them can pass for TDR's own."""
    return "\n".join(f"{margin}{line}".rstrip() for line in plain(redact(text)).splitlines())


def _task_lines(task: Json, with_status: bool) -> None:
    cost = "  cost unknown" if task["cost_usd"] is None else f"  ${task['cost_usd']:.2f}" * bool(task["cost_usd"])
    say(f"  {_escaped(task['task_id'])}  {task['title']}" + f"  [{task['status']}]" * with_status + cost)
    for line in excerpt(task["reason"], limit=700):
        say(f"      {line}")
    if task["commands"]:
        say("      " + "  |  ".join(task["commands"]), "cyan")


def show(context: typer.Context, task_id: Id, as_json: AsJson = False) -> None:
    """One task's SPEC, diff and EVIDENCE."""
    from tdr import imported
    from tdr.service import reports

    project = project_of(context, lenient=True)
    stem = project.find(task_id)
    detail = wait_for(reports.detail(project, stem))
    left_out = project.store.read(stem).left_out
    if left_out:
        say(imported.notice(left_out), "yellow", err=as_json)
    say_json(detail) if as_json else show_detail(detail)


def show_detail(detail: Json) -> None:
    from tdr.cli import exact

    request = detail["request"]
    say(f"{_escaped(detail['task_id'])}  {detail['title']}  [{detail['status']}]", bold=True)
    if detail["description"] not in ("", detail["title"]):
        exact.say_exactly(clip(redact(detail["description"]), 4000), margin="  | ")
    if detail["spec"] and not (request and request["kind"] == "spec"):
        say()
        exact.say_exactly(detail["spec"])
    if detail["diff"]:
        say()
        exact.say_diff(detail["diff"])
    if detail["evidence_page"]:
        say()
        say_page(detail["evidence_page"])
    notes = [attempt["reason"] for attempt in detail["attempts"] if attempt["outcome"] in _UNDONE]
    for note in dict.fromkeys([*notes, *detail["refusals"], *detail["damage"]]):
        say("\n" + _set_in(note), "yellow")
    if request:
        say()
        exact.say_request(request)
    if detail["reason"] and not (request and request["kind"] != "spec"):
        say("\n" + _set_in(detail["reason"]), "yellow")
    if detail["transcripts"]:
        say(f"\nPages and transcripts: {_escaped(detail['folder'])}")
    commands = _answers(detail) if request else detail["commands"][1:]
    if commands:
        say("Next: " + "  |  ".join(commands), "cyan")


def _answers(detail: Json) -> list[str]:
    """Commands that hold only for the text that was just printed."""
    from tdr.queue.decisions import command

    option = f"--hash {detail['request']['hash'][:12]}"
    return [command(verb, detail["task_id"], option) for verb in ("approve", "reject")]


def log(
    context: typer.Context,
    task_id: OptionalId = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new events.")] = False,
    as_json: AsJson = False,
) -> None:
    """The events of the queue, or of one task."""
    from tdr.service import journal
    from tdr.task import task_key

    project = project_of(context, lenient=True)
    key = None if task_id is None else project.store.snapshot().find(task_id).key
    chosen = (e for e in journal.follow(project.home, forever=follow) if key in (None, task_key(e.get("task_id", ""))))
    if as_json and not follow:
        return _say_json_list(chosen)
    for event in chosen:
        say_json(event, indent=None) if as_json else say(_event_line(event))


def _say_json_list(items: Iterable[Json]) -> None:
    """An item at a time, since the log may be larger than memory."""
    print("[", end="")
    for place, item in enumerate(items):
        print(",\n " if place else "\n ", json.dumps(redact_data(item)), end="")
    print("\n]")


def _event_line(event: Json) -> str:
    words = [str(event.pop(name, "")) for name in ("timestamp", "task_id", "event")]
    for name, value in event.items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if text and value is not None:
            words.append(f"{name}={one_line(text, 200)}")
    return one_line(" ".join(words), 900)
