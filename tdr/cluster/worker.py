"""A worker: it takes dispatches from Temporal and runs `run_job`, with its own keys, sandbox and mirrors."""

import asyncio
import os
import socket
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from tdr import extras
from tdr.cluster import messages
from tdr.cluster.remote import CutOff, RemoteHost
from tdr.cluster.server import TemporalServer
from tdr.cluster.workflows import GRACE_SECONDS, VERSION, Dispatch, JobWorkflow
from tdr.digests import digest
from tdr.errors import InputError, TdrError
from tdr.flow.definition import flow_of
from tdr.flow.job import Accepted, Failed, NeedsPerson, Outcome, Paused
from tdr.flow.loop import run_job
from tdr.home import cache_dir
from tdr.models.config import Models
from tdr.models.litellm_setup import preload
from tdr.redaction import redact
from tdr.sandbox import Sandbox
from tdr.task import TaskFile
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace

_BEAT_SECONDS = 1  # a cancellation comes as the answer to a heartbeat
_HOUSEKEEPING_SECONDS = 3600
_END_IN_WORDS = {
    messages.JobAccepted: "accepted",
    messages.JobFailed: "failed",
    messages.JobNeedsPerson: "needs a person",
    messages.JobPaused: "paused",
    messages.JobUnworkable: "cannot be worked here",
    messages.JobCrashed: "crashed",
}


async def serve_jobs(
    server: TemporalServer,
    sandbox: Sandbox,
    jobs: int,
    say: Callable[[str], None],
    housekeeping: Callable[[], Awaitable[None]],
) -> None:
    """Work until cancelled; the jobs under way are then saved, and Temporal gives them to other workers."""
    client = await server.connect()
    await preload()
    jobs_here = _JobActivity(client, sandbox, say, f"{os.getpid()}@{socket.gethostname()}")
    # Verifying after a rebase holds up all landing, so it has slots of its own and never waits behind a model.
    workers = [
        Worker(
            client,
            task_queue=queue,
            workflows=workflows,
            activities=[jobs_here.work],
            max_cached_workflows=0,  # so that no workflow waits for a worker that is gone
            max_concurrent_activities=jobs,
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=timedelta(seconds=_BEAT_SECONDS),
        )
        for queue, workflows in ((server.queue, [JobWorkflow]), (f"{server.queue}-verify", []))
    ]
    running = [asyncio.create_task(worker.run()) for worker in workers]
    say(f"The worker {jobs_here.name} is polling {server.address}, for {jobs} at a time. Ctrl-C stops.")
    try:
        done: set[asyncio.Task[None]] = set()
        while not done:
            with suppress(OSError):  # a job will meet that fault too, and report it
                await housekeeping()
            done, _ = await asyncio.wait(running, timeout=_HOUSEKEEPING_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        error = done.pop().exception() or RuntimeError("polling ended")
        raise server.unreachable(error.__cause__ or error)
    finally:
        await asyncio.gather(*(worker.shutdown() for worker in workers))


@dataclass(frozen=True)
class _JobActivity:
    client: Client
    sandbox: Sandbox
    say: Callable[[str], None]
    name: str

    @activity.defn(name="tdr.work")
    async def work(self, dispatch: Dispatch) -> None:
        if dispatch.version != VERSION:
            advice = f"Install the same version on every machine, with: {extras.install_command('cluster')}"
            raise ApplicationError(f"{self.name} runs another version of TDR. {advice}", non_retryable=True)
        mirror = Mirror(cache_dir() / "mirrors" / f"{digest(dispatch.repository)[:16]}.git")
        host = RemoteHost(self.client, dispatch, activity.info().attempt, Workspace(mirror, self.sandbox, None))
        self.say(f"{dispatch.task}: started")
        running = asyncio.create_task(self._report(host))
        try:
            while not running.done():
                activity.heartbeat()
                await asyncio.wait([running], timeout=min(_BEAT_SECONDS, dispatch.heartbeat_seconds) / 2)
        except asyncio.CancelledError:
            await _stop(running, host)
            self.say(f"{dispatch.task}: stopped")
            raise
        end = running.result()
        if end is None:
            self.say(f"{dispatch.task}: cut off from the coordinator")
            raise ApplicationError(f"{self.name} was cut off from the coordinator")
        self.say(f"{dispatch.task}: {_END_IN_WORDS[type(end)]}")

    async def _report(self, host: RemoteHost) -> messages.JobEnd | None:
        """Run the job and send its end. None if that could not be sent."""
        try:
            end = await self._run(host)
            await host.call(end)
        except CutOff:
            return None
        except asyncio.CancelledError:
            with suppress(CutOff):
                await host.call(messages.JobStopped())  # behind the work that the job has just saved
            raise
        return end

    async def _run(self, host: RemoteHost) -> messages.JobEnd:
        here = f"On the worker {self.name}"
        try:
            await Mirror.open(host.workspace.mirror.path)
            job = await host.open(self.name)
            Models.parse(job.models).check_flow(flow_of(TaskFile.parse(job.task, job.stem)))
            outcome = await run_job(job, host)
        except InputError as fault:
            return messages.JobUnworkable(redact(f"{here}: {fault}"))
        except TdrError as fault:  # shared, so that one broken worker does not block task after task
            outcome = NeedsPerson(f"{here}: {fault}", shared=True)
        except OSError as error:  # without the file's name, which would make each task's fault another
            outcome = NeedsPerson(f"{here}: its disk cannot be used: {error.strerror}.", shared=True)
        except Exception as error:
            return messages.JobCrashed(redact(f"{here}: {error!r}"), redact(traceback.format_exc()))
        return _as_message(outcome)


def _as_message(outcome: Outcome) -> messages.JobEnd:
    """Its reason is redacted here, as the coordinator does not know this machine's secrets."""
    if isinstance(outcome, Accepted):
        return messages.JobAccepted(outcome)
    outcome = replace(outcome, reason=redact(outcome.reason))
    match outcome:
        case Failed():
            return messages.JobFailed(outcome)
        case NeedsPerson():
            return messages.JobNeedsPerson(outcome)
        case Paused():
            return messages.JobPaused(outcome)


async def _stop(running: asyncio.Task[messages.JobEnd | None], host: RemoteHost) -> None:
    """Let the job save its work, unless this attempt has been given up and nobody would take it."""
    why = activity.cancellation_details()
    running.cancel()
    if why and (why.cancel_requested or why.worker_shutdown):
        for _ in range(GRACE_SECONDS * 2):
            activity.heartbeat()
            await asyncio.wait([running], timeout=0.5)
    host.cut()
    await asyncio.wait([running])
