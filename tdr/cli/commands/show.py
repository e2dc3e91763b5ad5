"""`tdr show`."""

from typing import TYPE_CHECKING

import typer

from tdr import imported
from tdr.cli import exact
from tdr.cli.options import AsJson, Id, open_home
from tdr.cli.output import behind_margin, choices, escape_breaks, say, say_json, say_page
from tdr.cli.signals import wait_for
from tdr.redaction import redact
from tdr.text import clip
from tdr.wording import command

if TYPE_CHECKING:
    from tdr.service.details import TaskDetail


def show(context: typer.Context, task_id: Id, as_json: AsJson = False) -> None:
    """Show one task's SPEC, diff and EVIDENCE, and what it asks you to approve.

    Past 1,000 lines, a file's diff is only in --json.
    """
    from tdr.service import details

    opened = open_home(context, lenient=True)
    stem = opened.find(task_id).stem
    detail = wait_for(details.detail(opened, stem))
    left_out = opened.read(stem).left_out
    if left_out:
        say(imported.notice(left_out), "yellow", err=as_json)
    if as_json:
        return say_json(detail)
    show_detail(detail)


def show_detail(detail: "TaskDetail") -> None:
    say(f"{escape_breaks(detail.task_id)}  {detail.title}  [{detail.status}]", bold=True)
    _show_work(detail)
    _show_what_stopped_it(detail)
    if detail.transcripts:
        say(f"\nPages and transcripts: {escape_breaks(detail.folder)}")
    commands = _next_commands(detail)
    if commands:
        say(f"Next: {choices(commands)}", "cyan")


def _show_work(detail: "TaskDetail") -> None:
    if detail.description not in ("", detail.title):
        exact.say_exactly(clip(redact(detail.description), 4000), margin="  | ")
    shown_as_request = detail.request and detail.request.is_spec
    if detail.spec and not shown_as_request:
        say()
        exact.say_exactly(detail.spec)
    if detail.diff:
        say()
        exact.say_diff(detail.diff)
    if detail.evidence_page:
        say()
        say_page(detail.evidence_page)


def _show_what_stopped_it(detail: "TaskDetail") -> None:
    undone = [attempt.reason for attempt in detail.attempts if attempt.is_about_a_file]
    for note in dict.fromkeys([*undone, *detail.refusals, *detail.damage]):
        say("\n" + behind_margin(note), "yellow")
    if detail.request:
        say()
        exact.say_request(detail.request)
    request_gives_reason = detail.request and not detail.request.is_spec
    if detail.reason and not request_gives_reason:
        say("\n" + behind_margin(detail.reason), "yellow")


def _next_commands(detail: "TaskDetail") -> list[str]:
    """An answer is given a hash, so that it holds only for the text that was just printed."""
    if not detail.request:
        return detail.commands[1:]
    option = f"--hash {detail.request.hash[:12]}"
    return [command(verb, detail.task_id, option) for verb in ("approve", "reject")]
