"""The arguments and options that several commands take, and opening the home that `--home` names."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdr.errors import TdrError
from tdr.home import Home
from tdr.task import Flow

if TYPE_CHECKING:
    from tdr.service.open_home import OpenHome
    from tdr.service.working_home import WorkingHome


def open_home(context: typer.Context, *, lenient: bool = False) -> "OpenHome":
    from tdr.service.open_home import OpenHome

    return OpenHome(_find_home(context), lenient=lenient)


def working_home(context: typer.Context, *, lenient: bool = False) -> "WorkingHome":
    from tdr.service.working_home import WorkingHome

    return WorkingHome(_find_home(context), lenient=lenient)


def _find_home(context: typer.Context) -> Home:
    """Notifications that the command causes in this home are sent before it exits."""
    from tdr.service import notify

    context.call_on_close(notify.flush)
    return Home.find(context.obj)


def complete_id(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    from tdr.service.open_home import task_statuses

    try:
        statuses = task_statuses(Home.find(context.find_root().params.get("home")))
    except TdrError:
        return []
    offered = [task_id for task_id in statuses if task_id.startswith(incomplete) and _is_harmless(task_id)]
    return [(task_id, statuses[task_id].value) for task_id in offered]


def _is_harmless(task_id: str) -> bool:
    """A shell may expand what it is offered."""
    return all(letter.isalnum() or letter in "-_.@" for letter in task_id)


def parse_flow(name: str | None) -> Flow | None:
    return None if name is None else Flow.parse(name)


_ID = typer.Argument(metavar="ID", help="A task's id, such as task-007 or just 7.", autocompletion=complete_id)
_TEXT = typer.Argument(metavar="TEXT", help="What to do, in English or Chinese.")

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Id = Annotated[str, _ID]
OptionalId = Annotated[str | None, _ID]
Text = Annotated[str, _TEXT]
OptionalText = Annotated[str | None, _TEXT]
FlowName = Annotated[
    str | None, typer.Option("--flow", metavar="F", help="The flow: A or simplified, B or full, C or advanced.")
]
Yes = Annotated[
    bool,
    typer.Option("--yes", "-y", help="Approve the recommended flow, the SPEC and its dependencies, and nothing else."),
]
Note = Annotated[str, typer.Option(metavar="TEXT", help="A note, which the task's next attempt is shown.")]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help='How many run at once. Default: the setting "workers".')
]
