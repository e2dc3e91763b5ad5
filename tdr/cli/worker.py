"""The command that works a cluster's jobs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tdr.cli.common import project_of, say, wait_for

Level = Literal["auto", "bubblewrap", "landlock", "none"]


def worker(
    context: typer.Context,
    address: Annotated[str | None, typer.Option(help='host:port. Without it, the home\'s "cluster" is used.')] = None,
    namespace: Annotated[str | None, typer.Option(help='The Temporal namespace, if not "default".')] = None,
    queue: Annotated[str | None, typer.Option(help='The task queue, if not "tdr".')] = None,
    jobs: Annotated[int, typer.Option("--jobs", "--workers", min=1, help="How many jobs run at once.")] = 1,
    sandbox: Annotated[Level | None, typer.Option(help="What confines the jobs' commands on this machine.")] = None,
    env_file: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A file of keys.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds the server's API key.")] = None,
    tls: Annotated[bool | None, typer.Option(help="On by default with a key or any --tls-* option.")] = None,
    tls_ca: Annotated[Path | None, typer.Option(help="The PEM file of the server's authority.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="The PEM file of this client's certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The PEM file of its private key.")] = None,
    tls_server_name: Annotated[str | None, typer.Option(help="The name in the server's certificate.")] = None,
) -> None:
    """Run a cluster's jobs on this machine, with its own keys and sandbox."""
    from tdr import extras
    from tdr.errors import EnvironmentFault, InputError
    from tdr.sandbox import Sandbox
    from tdr.service.keys import load_keys
    from tdr.service.running import housekeeping

    extras.require("cluster")
    from tdr.cluster.server import TemporalServer
    from tdr.cluster.worker import serve

    given = {key: value for key, value in context.params.items() if value is not None}
    given |= {key: Path(value).absolute() for key, value in given.items() if key in ("tls_ca", "tls_cert", "tls_key")}
    if env_file:
        load_keys(env_file)
    if address is not None:
        server, level = TemporalServer.parse(given, Path()), "auto"
    elif (project := project_of(context)).settings.cluster:
        project.load_keys()
        server, level = (
            TemporalServer.parse({**project.settings.cluster, **given}, project.home.root),
            project.settings.sandbox,
        )
    else:
        raise InputError("Name the Temporal server: tdr worker --address HOST:7233")

    async def work() -> None:
        try:
            confinement = await Sandbox.open(sandbox or level)
        except EnvironmentFault as fault:
            raise EnvironmentFault(f"{fault} For a worker, that is: --sandbox none") from None
        await serve(server, confinement, jobs, say, housekeeping)

    wait_for(work())
