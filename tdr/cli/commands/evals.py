"""`tdr eval`."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from tdr.cli.options import AsJson, Workers, open_home
from tdr.cli.output import say, say_json
from tdr.cli.signals import wait_for
from tdr.errors import InputError
from tdr.service.working_home import WorkingHome
from tdr.text import one_line

_LISTED = {"false_pass": "False pass", "false_block": "False block", "error": "Error"}
Names = list[str] | None


def eval(
    context: typer.Context,
    what: Annotated[str, typer.Argument(metavar="SUITE|add", help='A suite\'s file, or "add".')],
    which: Annotated[str | None, typer.Argument(metavar="RUN|TASK", help="What to resume, or to add.")] = None,
    repeats: Annotated[int | None, typer.Option(min=1, max=1000, help="Runs of a case under each condition.")] = None,
    workers: Workers = None,
    budget: Annotated[float | None, typer.Option(min=0, metavar="USD", help="The most to spend in all.")] = None,
    case: Annotated[Names, typer.Option(metavar="NAME", help="Only this case; may be repeated.")] = None,
    condition: Annotated[Names, typer.Option(metavar="NAME", help="Only this condition; may be repeated.")] = None,
    against: Annotated[str | None, typer.Option(metavar="RUN", help='Compare with an earlier run, or "last".')] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish RUN, by default the suite's last.")] = False,
    out: Annotated[Path | None, typer.Option(help="Keep the runs here, not in logs/evals/.")] = None,
    suite: Annotated[Path | None, typer.Option(help="For add: the suite; the home's evals/suite.json.")] = None,
    key: Annotated[Path | None, typer.Option(help="For add: a file or folder of tests to be the key.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a suite of cases under each condition; or, as "eval add TASK", make a case of a failed task."""
    from tdr.service import evals

    project = open_home(context, WorkingHome)
    if what == "add" and which:
        added = wait_for(evals.add(project, which, suite or project.home.root / "evals/suite.json", key))
        return say_json(added) if as_json else say(added["message"])
    if what == "add" or suite or key or (which and not resume):
        raise InputError("Use: tdr eval SUITE [--resume [RUN]], or: tdr eval add TASK [--suite FILE] [--key PATH]")
    options = evals.Options(
        cases=case or (),
        conditions=condition or (),
        repeats=repeats,
        workers=workers,
        budget_usd=budget,
        out=out,
        resume=(which or "last") if resume else None,
        against=against,
    )
    path = Path(what, "suite.json") if Path(what).is_dir() else Path(what)
    with _progress() as progress:
        try:
            report = wait_for(evals.evaluate(project, path, options, progress))
        except SystemExit:
            say("The finished runs are kept. To go on, add --resume to the same command.", err=True)
            raise
    say_json(report) if as_json else _show(report)
    if not report["complete"]:
        again = ["tdr", *(["--home", str(context.obj)] if context.obj else []), "eval", what, "--resume", report["run"]]
        again += [word for pair in (("--against", against), ("--out", out)) if pair[1] for word in map(str, pair)]
        say(f"Some runs have no score. Finish them with: {shlex.join(again)}", "yellow", err=True)
    raise typer.Exit(1 if report["accept"]["failures"] else 0 if report["complete"] else 3)


@contextmanager
def _progress() -> Iterator[Callable[[int, int, dict[str, Any] | None], None]]:
    """A bar on a terminal, and a line a run elsewhere; both on standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Evaluating", total=None)

    def advance(done: int, total: int, result: dict[str, Any] | None) -> None:
        bar.update(task, completed=done, total=total)
        if result and not bar.live.is_started:
            scores = f"{'right' if result['right'] else 'wrong'}, {'passed' if result['passed'] else 'not passed'}"
            line = f"[{done}/{total}] {result['case']} under {result['condition']}: {result['error'] or scores}"
            say(one_line(line, 300), err=True)

    if not sys.stderr.isatty():
        yield advance
    else:
        with bar:
            yield advance


def _show(report: dict[str, Any]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from tdr.evals import page

    columns = [page.figures(row) for row in report["conditions"]]
    heads = (Column(Text(one_line(row["name"])), overflow="fold") for row in report["conditions"])
    table = Table("", *heads, box=SIMPLE_HEAD, caption="Ranges are 95% intervals.", caption_justify="left")
    for name in columns[0]:
        table.add_row(name, *(Text(one_line(column[name])) for column in columns))
    Console(width=None if sys.stdout.isatty() else 240).print(table)
    for outcome, label in _LISTED.items():
        for result in (result for result in report["results"] if result["outcome"] == outcome):
            why = one_line(result["error"] or "; ".join(result["faults"]) or result["reason"], 200)
            say(f"{label}: {result['case']} under {result['condition']}: {why}\n  {result['transcript']}")
    for line in page.findings(report):
        say(line)
    for warning in report["warnings"]:
        say(f"Warning: {warning}", "yellow")
    for failure in report["accept"]["failures"]:
        say(f"Not accepted. {failure}", "red")
    if report["accept"]["passed"]:
        say("The acceptance conditions hold.", "green")
    say(f"Run {report['run']}: {report['page']}")
