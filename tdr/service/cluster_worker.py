"""`tdr worker`: running a cluster's jobs on this machine. It needs the "cluster" extra."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tdr.cluster.server import TemporalServer
from tdr.cluster.worker import serve_jobs
from tdr.documents import Json
from tdr.errors import EnvironmentFault, InputError
from tdr.home import Home
from tdr.sandbox import Sandbox
from tdr.service.housekeeping import tidy_machine
from tdr.service.keys import load_home_keys, load_keys
from tdr.service.open_home import OpenHome


@dataclass(frozen=True)
class WorkerSetup:
    server: TemporalServer
    sandbox: str


def set_up(cluster: Json, *, sandbox: str | None, env_file: Path | None, home: Path | None) -> WorkerSetup:
    """`cluster` has keys of the setting of that name. Without an address, they go over the home's."""
    if env_file:
        load_keys(env_file)
    if "address" in cluster:
        return WorkerSetup(TemporalServer.parse(cluster, Path()), sandbox or "auto")
    opened = OpenHome(Home.find(home))
    if not opened.settings.cluster:
        raise InputError("Name the Temporal server: tdr worker --address HOST:7233")
    load_home_keys(opened)
    server = TemporalServer.parse({**opened.settings.cluster, **cluster}, opened.home.root)
    return WorkerSetup(server, sandbox or opened.settings.sandbox)


async def work_jobs(setup: WorkerSetup, jobs: int, say: Callable[[str], None]) -> None:
    """Run up to `jobs` jobs at once, until cancelled."""
    try:
        sandbox = await Sandbox.open(setup.sandbox)
    except EnvironmentFault as fault:
        raise EnvironmentFault(f"{fault} For a worker, that is: --sandbox none") from None
    await serve_jobs(setup.server, sandbox, jobs, say, tidy_machine)
