"""`tdr service`."""

from typing import Annotated

import typer

from tdr.cli.options import open_home
from tdr.cli.output import say


def service(
    context: typer.Context,
    kind: Annotated[
        str | None,
        typer.Argument(metavar="KIND", help="systemd, launchd or cron. Default: launchd on macOS, else systemd."),
    ] = None,
) -> None:
    """Print a systemd user unit, a launchd file or a crontab line that keeps TDR working on this home.

    It installs nothing. How to install the text is printed on standard error.
    """
    from tdr.service import units

    file = units.unit(open_home(context), kind)
    print(file.text)
    say(file.how_to_install, err=True)
