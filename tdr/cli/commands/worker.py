"""`tdr worker`."""

from pathlib import Path
from typing import Annotated

import typer

from tdr import extras
from tdr.cli.output import say
from tdr.cli.signals import wait_for


def worker(
    context: typer.Context,
    address: Annotated[
        str | None, typer.Option(help='The Temporal server, as host:port. Default: the home\'s setting "cluster".')
    ] = None,
    namespace: Annotated[str | None, typer.Option(help='The Temporal namespace, if not "default".')] = None,
    queue: Annotated[str | None, typer.Option(help='The Temporal task queue, if not "tdr".')] = None,
    jobs: Annotated[int, typer.Option("--jobs", "--workers", min=1, help="How many jobs run at once.")] = 1,
    sandbox: Annotated[str | None, typer.Option(help='The setting "sandbox", for the jobs on this machine.')] = None,
    env_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A file of API keys, as NAME=value lines.")
    ] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds the server's API key.")] = None,
    tls: Annotated[bool | None, typer.Option(help="Use TLS. On by default with a key or any --tls-* option.")] = None,
    tls_ca: Annotated[Path | None, typer.Option(help="The PEM file of the server's certificate authority.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="The PEM file of this client's certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The PEM file of this client's private key.")] = None,
    tls_server_name: Annotated[str | None, typer.Option(help="The name in the server's certificate.")] = None,
) -> None:
    """Run a cluster's jobs on this machine, with its own API keys and sandbox. It needs the "cluster" extra."""
    extras.require("cluster")
    from tdr.service import cluster_worker  # it imports the extra

    options = {
        "address": address,
        "namespace": namespace,
        "queue": queue,
        "api_key_env": api_key_env,
        "tls": tls,
        "tls_ca": tls_ca and tls_ca.absolute(),
        "tls_cert": tls_cert and tls_cert.absolute(),
        "tls_key": tls_key and tls_key.absolute(),
        "tls_server_name": tls_server_name,
    }
    cluster = {key: value for key, value in options.items() if value is not None}
    setup = cluster_worker.set_up(cluster, sandbox=sandbox, env_file=env_file, home=context.obj)
    wait_for(cluster_worker.work_jobs(setup, jobs, say))
