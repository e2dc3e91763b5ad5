"""`tdr daemon`."""

import typer

from tdr.cli import progress
from tdr.cli.options import Workers, open_home
from tdr.cli.output import warn
from tdr.cli.signals import on_signal, wait_for
from tdr.service.daemon import work_forever
from tdr.service.working_home import WorkingHome


def daemon(context: typer.Context, workers: Workers = None) -> None:
    """Keep working the queue, and start each new task as it appears.

    The first Ctrl-C saves the work so far and stops. The second stops at once.
    """
    opened = open_home(context, WorkingHome)
    for problem in opened.file_problems():
        warn(problem)
    with progress.live(opened):
        wait_for(work_forever(opened, workers, on_signal))
