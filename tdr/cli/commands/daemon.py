"""`tdr daemon`."""

import typer

from tdr.cli import progress
from tdr.cli.options import Workers, working_home
from tdr.cli.output import warn
from tdr.cli.signals import on_signal, wait_for


def daemon(context: typer.Context, workers: Workers = None) -> None:
    """Keep working the queue, and start each new task as it appears.

    The first Ctrl-C saves the work so far and stops. The second stops at once.
    """
    from tdr.service.daemon import work_forever

    opened = working_home(context)
    for problem in opened.file_problems():
        warn(problem)
    with progress.live(opened):
        wait_for(work_forever(opened, workers, on_signal))
