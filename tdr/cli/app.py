"""The table of commands. A command's module is imported only when that command is run or its own help is shown.

To add a command, write a function of its name in a module of `tdr.cli.commands`, and give it a line in COMMANDS.
Import `tdr.service` inside the function: loading it would make the command's help and completion several times slower.
"""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tdr.cli.completion import claim_name_in_zsh

COMMANDS = {  # name: its module, and its line in `tdr --help`
    "build": ("build", "Plan a task, run it now, and offer the merge."),
    "plan": ("plan", "Rate a task and recommend a flow; then --confirm queues it."),
    "add": ("add", "Queue a task, or one for each new GitHub issue."),
    "run": ("run", "Run one task in the foreground."),
    "tick": ("tick", "Run all that is ready or becomes ready, then exit."),
    "daemon": ("daemon", "Keep working the queue."),
    "worker": ("worker", "Run a cluster's jobs on this machine."),
    "status": ("status", "Show what needs you, what landed, failed or waits, and the spend."),
    "show": ("show", "Show one task's SPEC, diff and EVIDENCE."),
    "log": ("log", "Print the events of the queue, or of one task."),
    "serve": ("serve", "Serve the morning page on this machine, and print its URL."),
    "merge": ("merging", "Merge tdr/accepted into the current branch, if the merged tree passes the tests."),
    "approve": ("decisions", "Approve what a blocked task asks."),
    "reject": ("decisions", "Refuse what a blocked task asks."),
    "retry": ("decisions", "Queue a failed, blocked, cancelled or deferred task again."),
    "cancel": ("decisions", "Stop a task, running or not."),
    "unlock": ("decisions", "Remove a lock that no running TDR holds."),
    "revert": ("merging", "Undo a landed task with a new commit on tdr/accepted."),
    "verify": ("verify", "Judge any change in this repository, with no model."),
    "scan": ("scan", "Judge a shell script without running it."),
    "init": ("checkup", "Make a home here, and detect the tests and the models."),
    "trust": ("trust", "Show what a tracked home or the repository's tdr.json would do, and allow it."),
    "doctor": ("checkup", "Try the sandbox, the tests and each model, and say how to mend them."),
    "demo": ("demo", "Run two real tasks in a scratch repository."),
    "service": ("service", "Print a systemd user unit, a launchd file or a crontab line."),
    "eval": ("evals", "Score a suite of cases under each condition, or make a case of a task."),
    "mcp": ("chat", "Serve TDR's tools to an MCP client."),
    "skill": ("chat", 'Teach a chat agent "use TDR to build X".'),
}


class CommandTable(TyperGroup):
    """`self.commands` holds only each command's name and summary, and `get_command` loads the real one.

    The contexts are `Any`, as typer does not export the classes that its methods take.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {name: TyperCommand(name, short_help=summary) for name, (_, summary) in COMMANDS.items()}

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        self._summaries().format_commands(ctx, formatter)

    def shell_complete(self, ctx: Any, incomplete: str) -> Any:
        summaries = self._summaries()
        return summaries.shell_complete(typer.Context(summaries, **summaries.context_settings), incomplete)

    def _summaries(self) -> TyperGroup:
        """This group as it is listed, with no command loaded."""
        return TyperGroup(commands=dict(self.commands), params=self.params, context_settings=self.context_settings)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        installing = "--install-completion" in args and not ctx.resilient_parsing
        try:
            return super().parse_args(ctx, args)
        except SystemExit as end:  # how typer ends once it has installed
            if installing and not end.code:
                claim_name_in_zsh(Path.home())
            raise


def _load(name: str) -> Any:
    module, summary = COMMANDS[name]
    target = getattr(import_module(f"tdr.cli.commands.{module}"), name)
    holder = typer.Typer(rich_markup_mode=None)
    if isinstance(target, typer.Typer):  # it has commands of its own
        holder.add_typer(target, name=name, short_help=summary)
    else:
        holder.command(name, short_help=summary)(target)
    return typer.main.get_group(holder).commands[name]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # slow to import

        print(f"tdr {version('tdr')}")
        raise typer.Exit


def _options(
    context: typer.Context,
    home: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder with tasks/, config/ and logs/. Default: $TDR_HOME, or .tdr."),
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    context.obj = home


def group() -> Any:
    """The whole command line, as a click group."""
    app = typer.Typer(
        cls=CommandTable,
        callback=_options,
        help="TDR works a queue of coding tasks unattended and lands only what it has proved.",
        epilog='Start with: tdr build "what you want". For more: tdr COMMAND --help',
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
        rich_markup_mode=None,
    )
    return typer.main.get_command(app)
