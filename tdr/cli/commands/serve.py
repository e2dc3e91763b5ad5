"""`tdr serve`."""

from typing import Annotated

import typer

from tdr import extras
from tdr.cli.options import open_home
from tdr.cli.output import say


def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port. 0 picks a free one.")] = 0,
) -> None:
    """Serve the morning page on 127.0.0.1, and print its URL. It needs the "web" extra.

    The URL holds a token that is new at each start. Whoever has it can approve tasks.
    """
    extras.require("web")
    from tdr.web import server  # it imports the extra

    opened = open_home(context, lenient=True)
    with server.listen(port) as listener:
        page, url = server.make_server(opened, listener)
        print(url, flush=True)
        say("Open that address. Whoever has it can approve tasks, so keep it to yourself. Ctrl-C stops.", err=True)
        server.run_server(page, listener)
