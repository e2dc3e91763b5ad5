"""`tdr eval`."""

from pathlib import Path
from typing import Annotated

import typer

from tdr.cli.options import AsJson, Workers, open_home, working_home
from tdr.cli.output import say, say_json
from tdr.cli.signals import wait_for
from tdr.errors import InputError

_USAGE = "Use: tdr eval SUITE [--resume [RUN]], or: tdr eval add TASK [--suite FILE] [--key PATH]"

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
    from tdr.cli import evaluating
    from tdr.service.evals import EvalOptions

    if what == "add":
        return _add(context, which, suite, key, as_json)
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
    raise typer.Exit(
        evaluating.run_suite(working_home(context), what, options, named_home=context.obj, as_json=as_json)
    )


def _add(context: typer.Context, task_id: str | None, suite: Path | None, key: Path | None, as_json: bool) -> None:
    from tdr.service.eval_cases import add_case

    if not task_id:
        raise InputError(_USAGE)
    opened = open_home(context)
    added = wait_for(add_case(opened, task_id, suite or opened.home.root / "evals/suite.json", key))
    if as_json:
        return say_json(added)
    say(added.message)
