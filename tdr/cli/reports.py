"""Commands that only read."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tdr.cli.common import AsJson, Id, OptionalId, project_of, say, say_json, say_page, wait_for
from tdr.text import clip, one_line

_SHOWN = 15  # tasks in each part of the status, without --all
_SCRIPT_BYTES = 16 * 1024 * 1024

Json = dict[str, Any]


def moment(unix: float) -> str:
    import time

    return time.strftime("%a %d %b %H:%M", time.localtime(unix))


def status(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="List every task.")] = False,
    as_json: AsJson = False,
) -> None:
    """What needs you, what landed, what failed, what waits, and the spend."""
    from tdr.service import reports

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
            say(
                ""
                if everything or len(tasks) <= _SHOWN
                else f"  ... and {len(tasks) - _SHOWN} more: tdr status --all\n"
            )

    if paused := view["paused"]:
        say(
            "The queue is paused" + (f" until {moment(paused['until'])}" if paused["until"] else ""),
            "yellow",
            bold=True,
        )
        say(f"  {paused['reason']}\n")
    part("Needs you", "yellow", "blocked")
    if problems := view["problems"]:
        say(f"Files to mend ({len(problems)})", "yellow", bold=True)
        say("".join(f"  {problem['message']}\n" for problem in (problems if everything else problems[:_SHOWN])))
    part("Landed", "green", "completed", latest_first=True)
    if view["unmerged"]:
        say(f"  {view['unmerged']} not yet in your branch: tdr merge\n", "green")
    part("Failed", "red", "failed", latest_first=True)
    part("Running", "cyan", "reviewing", "executing", "verifying", "auditing")
    part("Waiting" + " for working hours" * (not view["within_hours"]), None, "pending", "queued")
    part("Set aside", None, "scheduled", "deferred", "cancelled")
    if not view["tasks"]:
        say('No tasks yet. Add one with: tdr add "TEXT"\n')
    spend = view["spend"]
    unpriced = f", and {spend['unpriced_calls']} calls of unknown cost" if spend["unpriced_calls"] else ""
    say(f"Spent today: ${spend['today_usd']:.2f} of ${spend['day_usd']:.2f}{unpriced}.")


def _task_lines(task: Json, with_status: bool) -> None:
    cost = "  cost unknown" if task["cost_usd"] is None else f"  ${task['cost_usd']:.2f}" * bool(task["cost_usd"])
    say(f"  {task['task_id']}  {task['title']}" + f"  [{task['status']}]" * with_status + cost)
    if task["reason"]:
        say(f"      {one_line(task['reason'], 400)}")
    if task["commands"]:
        say("      " + "  |  ".join(task["commands"]), "cyan")


def show(context: typer.Context, task_id: Id, as_json: AsJson = False) -> None:
    """One task's SPEC, diff and EVIDENCE."""
    from tdr.service import reports

    project = project_of(context)
    detail = wait_for(reports.detail(project, project.find(task_id)))
    say_json(detail) if as_json else show_detail(detail)


def show_detail(detail: Json) -> None:
    say(f"{detail['task_id']}  {detail['title']}  [{detail['status']}]", bold=True)
    if detail["description"] not in ("", detail["title"]):
        say(clip(detail["description"], 4000))
    for key, syntax in (("spec", "markdown"), ("diff", "diff"), ("evidence_page", "markdown")):
        if detail[key]:
            say()
            say_page(detail[key], syntax)
    if (request := detail["request"]) and request["kind"] != "spec":
        say(f"\n{request['text']}", "yellow")
    elif detail["reason"]:
        say(f"\n{detail['reason']}", "yellow")
    if detail["transcripts"]:
        say(f"\nPages and transcripts: {detail['folder']}")
    if detail["commands"][1:]:
        say("Next: " + "  |  ".join(detail["commands"][1:]), "cyan")


def log(
    context: typer.Context,
    task_id: OptionalId = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new events.")] = False,
    as_json: AsJson = False,
) -> None:
    """The events of the queue, or of one task."""
    from tdr.service import running
    from tdr.task import task_key

    project = project_of(context, lenient=True)
    key = None if task_id is None else project.store.board().find(task_id).key
    chosen = (e for e in running.follow(project, forever=follow) if key in (None, task_key(e.get("task_id", ""))))
    if as_json and not follow:
        return say_json(list(chosen))
    for event in chosen:
        if as_json:
            say_json(event, indent=None)
        else:
            head = [str(event.pop(name, "")) for name in ("timestamp", "task_id", "event")]
            say(
                one_line(
                    " ".join([*head, *(f"{name}={one_line(str(value), 200)}" for name, value in event.items())]), 900
                )
            )


def scan(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="A script; else standard input.")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Judge each line by itself.")] = False,
    as_json: AsJson = False,
) -> None:
    """Judge a shell script without running it: allow (0), deny (1), ask or unknown (3)."""
    import json

    from tdr.errors import InputError
    from tdr.workspace import scan as scanner

    try:
        with sys.stdin.buffer if file in (None, Path("-")) else open(file or "", "rb") as stream:
            content = stream.read(_SCRIPT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    if len(content) > _SCRIPT_BYTES:
        raise InputError("The script is over the limit of 16 MiB.")
    text = content.decode(json.detect_encoding(content), errors="replace")
    verdicts = set()
    for script in [line.removesuffix("\r") for line in text.split("\n") if line.strip()] if lines else [text]:
        judgement = scanner.scan(script)
        verdicts.add(judgement.verdict)
        if as_json:
            say_json(judgement.as_json(), indent=None)
        else:
            say(f"{judgement.verdict:<8}{one_line(script, 200) * lines}".rstrip())
            for flag in judgement.flags:
                say(f"        {one_line(flag.command)}: {flag.message}")
    raise typer.Exit(1 if "deny" in verdicts else 3 if verdicts - {"allow"} else 0)
