"""`tdr service`."""

from typing import Annotated

import typer

from tdr.cli.options import open_home
from tdr.cli.output import say
from tdr.service import units
from tdr.service.open_home import OpenHome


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
    file = units.unit(open_home(context, OpenHome), kind)
    print(file.text)
    say(file.how_to_install, err=True)
