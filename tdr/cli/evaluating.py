"""Running a suite for `tdr eval`, and presenting its progress and its report."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

from tdr.cli.output import say, say_json, warn
from tdr.cli.signals import wait_for
from tdr.service.evals import EvalOptions, Evaluation, OnProgress, TrialResult, evaluate_suite
from tdr.service.working_home import WorkingHome
from tdr.text import one_line

_LISTED = {"false_pass": "False pass", "false_block": "False block", "error": "Error"}


def run_suite(opened: WorkingHome, suite: str, options: EvalOptions, *, named_home: Path | None, as_json: bool) -> int:
    """`suite` is its file or its folder, and `named_home` is what --home gave. Returns the exit status."""
    file = Path(suite)
    if file.is_dir():
        file /= "suite.json"
    with _progress() as on_progress:
        try:
            done = wait_for(evaluate_suite(opened, file, options, on_progress))
        except SystemExit:
            say("The finished runs are kept. To go on, add --resume to the same command.", err=True)
            raise
    report = done.report
    if as_json:
        say_json(report)
    else:
        _show_table(done.table)
        _show_conclusions(done)
    if not report.complete:
        warn(f"Some runs have no score. Finish them with: {_resume_command(named_home, suite, report.run, options)}")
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
