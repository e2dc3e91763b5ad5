"""`tdr eval`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

from tdr.cli.options import AsJson, Workers, open_home
from tdr.cli.output import say, say_json, warn
from tdr.cli.signals import wait_for
from tdr.errors import InputError
from tdr.service.eval_cases import add_case
from tdr.service.evals import EvalOptions, EvalReport, Evaluation, OnProgress, TrialResult, evaluate
from tdr.service.working_home import WorkingHome
from tdr.text import one_line

_USAGE = "Use: tdr eval SUITE [--resume [RUN]], or: tdr eval add TASK [--suite FILE] [--key PATH]"
_LISTED = {"false_pass": "False pass", "false_block": "False block", "error": "Error"}

Names = list[str] | None


def eval(
    context: typer.Context,
    what: Annotated[str, typer.Argument(metavar="SUITE|add", help='A suite\'s file or folder, or the word "add".')],
    which: Annotated[
        str | None, typer.Argument(metavar="RUN|TASK", help="The run to resume, or the task to add.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, max=1000, help="How often each case is tried under each condition.")
    ] = None,
    workers: Workers = None,
    budget: Annotated[
        float | None,
        typer.Option(min=0, metavar="USD", help="The most to spend in all. Default: the suite's, or one day's."),
    ] = None,
    case: Annotated[Names, typer.Option(metavar="NAME", help="Only this case. Repeatable.")] = None,
    condition: Annotated[Names, typer.Option(metavar="NAME", help="Only this condition. Repeatable.")] = None,
    against: Annotated[str | None, typer.Option(metavar="RUN", help='Compare with an earlier run, or "last".')] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish RUN, by default the suite's last.")] = False,
    out: Annotated[Path | None, typer.Option(help="Keep the runs in this folder, not in logs/evals/.")] = None,
    suite: Annotated[
        Path | None, typer.Option(help="For add: the suite to add to. Default: evals/suite.json in the home.")
    ] = None,
    key: Annotated[Path | None, typer.Option(help="For add: a file or folder of tests to be the answer key.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a suite of cases under each of its conditions; or, as "eval add TASK", make a case of a task.

    Exits 1 if the suite's acceptance conditions fail, and 3 if some runs have no score.
    """
    opened = open_home(context, WorkingHome)
    if what == "add":
        return _add(opened, which, suite, key, as_json)
    if suite or key or (which and not resume):
        raise InputError(_USAGE)
    options = EvalOptions(
        cases=case or (),
        conditions=condition or (),
        repeats=repeats,
        workers=workers,
        budget_usd=budget,
        out=out,
        resume=(which or "last") if resume else None,
        against=against,
    )
    report = _evaluate(opened, Path(what), options, as_json)
    if not report.complete:
        warn(f"Some runs have no score. Finish them with: {_resume_command(context.obj, what, report.run, options)}")
    raise typer.Exit(_exit_status(report))


def _add(opened: WorkingHome, task_id: str | None, suite: Path | None, key: Path | None, as_json: bool) -> None:
    if not task_id:
        raise InputError(_USAGE)
    added = wait_for(add_case(opened, task_id, suite or opened.home.root / "evals/suite.json", key))
    if as_json:
        return say_json(added)
    say(added.message)


def _evaluate(opened: WorkingHome, suite: Path, options: EvalOptions, as_json: bool) -> EvalReport:
    if suite.is_dir():
        suite /= "suite.json"
    with _progress() as on_progress:
        try:
            done = wait_for(evaluate(opened, suite, options, on_progress))
        except SystemExit:
            say("The finished runs are kept. To go on, add --resume to the same command.", err=True)
            raise
    if as_json:
        say_json(done.report)
    else:
        _show_table(done.table)
        _show_conclusions(done)
    return done.report


def _exit_status(report: EvalReport) -> int:
    if report.accept.failures:
        return 1
    return 0 if report.complete else 3


def _resume_command(home: Path | None, suite: str, run: str, options: EvalOptions) -> str:
    words = ["tdr"]
    if home:
        words += ["--home", str(home)]
    words += ["eval", suite, "--resume", run]
    if options.against:
        words += ["--against", options.against]
    if options.out:
        words += ["--out", str(options.out)]
    return shlex.join(words)


@contextmanager
def _progress() -> Iterator[OnProgress]:
    """A bar on a terminal, and elsewhere a line for each trial. Both go to standard error."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Evaluating", total=None)

    def advance(done: int, total: int, result: TrialResult | None) -> None:
        bar.update(task, completed=done, total=total)
        if result and not bar.live.is_started:
            line = f"[{done}/{total}] {result.case} under {result.condition}: {result.error or _marks(result)}"
            say(one_line(line, 300), err=True)

    with bar if sys.stderr.isatty() else nullcontext():
        yield advance


def _marks(result: TrialResult) -> str:
    by_key = "right" if result.right else "wrong"
    by_gate = "passed" if result.passed else "not passed"
    return f"{by_key}, {by_gate}"


def _show_table(figures: dict[str, dict[str, str]]) -> None:
    heads = [Column(Text(one_line(name)), overflow="fold") for name in figures]
    table = Table("", *heads, box=SIMPLE_HEAD, caption="Ranges are 95% intervals.", caption_justify="left")
    columns = list(figures.values())
    for row in columns[0]:
        table.add_row(row, *(Text(one_line(column[row])) for column in columns))
    Console(width=None if sys.stdout.isatty() else 240).print(table)


def _show_conclusions(done: Evaluation) -> None:
    report = done.report
    for outcome, label in _LISTED.items():
        for result in report.results:
            if result.outcome == outcome:
                why = one_line(result.error or "; ".join(result.faults) or result.reason, 200)
                say(f"{label}: {result.case} under {result.condition}: {why}\n  {result.transcript}")
    for line in done.findings:
        say(line)
    for warning in report.warnings:
        say(f"Warning: {warning}", "yellow")
    for failure in report.accept.failures:
        say(f"Not accepted. {failure}", "red")
    if report.accept.passed:
        say("The acceptance conditions hold.", "green")
    say(f"Run {report.run}: {report.page}")
