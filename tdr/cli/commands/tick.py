"""`tdr tick`."""

from typing import Annotated

import typer

from tdr.cli.options import AsJson, Workers, working_home


def tick(
    context: typer.Context,
    workers: Workers = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return at once and work in the background. Prints earlier outcomes.")
    ] = False,
    background: Annotated[bool, typer.Option("--background", hidden=True)] = False,
    as_json: AsJson = False,
) -> None:
    """Run all that is ready or becomes ready, then exit. It is meant for cron.

    With nothing to do it prints HEARTBEAT_OK. It exits 0 whatever the outcomes of the tasks.
    """
    from tdr.cli import ticking
    from tdr.service import running

    opened = working_home(context)
    if detach:
        ticking.report_detached(running.detach(opened, workers), as_json)
    else:
        ticking.tick(opened, workers, background=background, as_json=as_json)
