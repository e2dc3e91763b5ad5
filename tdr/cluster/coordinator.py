"""The runner that hands each job to Temporal, and attends it until a worker gives its outcome."""

import asyncio
import secrets
import socket
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from cryptography.exceptions import InvalidTag
from temporalio import activity
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ActivityError, RetryState
from temporalio.service import RPCError
from temporalio.worker import Worker

from tdr.cluster import checks, code
from tdr.cluster.call_handler import CallHandler
from tdr.cluster.messages import REFUSED
from tdr.cluster.seal import KeyPair
from tdr.cluster.server import TemporalServer, Unreachable
from tdr.cluster.workflows import GRACE_SECONDS, MAX_TRIES, CallWorkflow, Dispatch, JobWorkflow, Piece
from tdr.errors import EnvironmentFault
from tdr.flow.job import Accepted, Job, NeedsPerson, Outcome, Paused, digest
from tdr.queue.host import LocalHost

_SLOTS = 100_000  # each job holds one, and each of its calls another; they must never run out
_LOOK_SECONDS = 15
_PAUSE_SECONDS = (2, 300)


class Coordinator:
    """A `Runner`, for all the jobs of one event loop."""

    def __init__(self, server: TemporalServer) -> None:
        self._server = server
        self._desks: dict[str, CallHandler] = {}
        self._keys: dict[str, KeyPair] = {}  # for each of them
        self._opening: asyncio.Task[tuple[Worker, asyncio.Task[None]]] | None = None
        self._down_since = 0.0

    async def __call__(self, job: Job, host: LocalHost) -> Outcome:
        await host.latest()
        try:
            async with self._desk(job, host) as (name, desk, worker):
                outcome = await self._dispatch(name, desk, worker)
        except (Unreachable, RPCError) as error:
            # The pause is as long as the outage has been: a restart costs seconds, and a night's outage few events.
            now, (least, most) = time.time(), _PAUSE_SECONDS
            self._down_since = self._down_since or now
            fault = error if isinstance(error, Unreachable) else self._server.unreachable(error)
            return Paused(str(fault), now + min(max(now - self._down_since, least), most))
        if isinstance(outcome, Accepted) and (why := await checks.objection(job, host, outcome)):
            if (checkpoint := await host.latest()) and checkpoint.step == "done":
                checkpoint.step = "verify"
                await host.save(checkpoint)
            return NeedsPerson(f"The result of the worker {desk.worker} was refused: {why}. Nothing has landed.")
        return outcome

    @asynccontextmanager
    async def _desk(self, job: Job, host: LocalHost) -> AsyncIterator[tuple[str, CallHandler, Worker]]:
        """Take calls for a new dispatch. One Temporal worker serves all, for as long as there are any."""
        name, desk = secrets.token_hex(8), CallHandler(job, host)
        self._desks[name], self._keys[name] = desk, KeyPair()
        opening = self._opening = self._opening or asyncio.create_task(self._open())
        try:
            yield name, desk, (await asyncio.shield(opening))[0]
        finally:
            del self._desks[name], self._keys[name]
            if not self._desks:
                self._opening = None
                if not opening.cancel() and not opening.exception():
                    worker, running = opening.result()
                    await asyncio.wait([asyncio.create_task(worker.shutdown()), running], timeout=2)
            await desk.close()

    async def _open(self) -> tuple[Worker, asyncio.Task[None]]:
        worker = Worker(
            await self._server.connect(),
            task_queue=f"{self._server.queue}-coordinator-{secrets.token_hex(8)}",
            workflows=[CallWorkflow],
            activities=[self._answer, self._attend],
            workflow_task_executor=ThreadPoolExecutor(8),
            max_cached_workflows=_SLOTS,  # evicting one cancels its local activity, and the call stalls for 10 s
            nonsticky_to_sticky_poll_ratio=0.8,  # nearly every task is a new workflow's first
            max_concurrent_workflow_tasks=_SLOTS,
            max_concurrent_activities=_SLOTS,
            max_concurrent_local_activities=_SLOTS,
            max_heartbeat_throttle_interval=timedelta(seconds=self._server.heartbeat_seconds / 4),
        )
        return worker, asyncio.create_task(worker.run())

    @activity.defn(name="tdr.answer")
    async def _answer(self, piece: Piece, data: bytes) -> bytes:
        if piece.dispatch not in self._desks:
            return REFUSED
        try:
            seal = self._keys[piece.dispatch].seal_with(piece.key)
            data = seal.open(data, piece.label("call"))
        except (ValueError, InvalidTag):
            return REFUSED
        return seal.close(await self._desks[piece.dispatch].take(piece, data), piece.label("answer"))

    @activity.defn(name="tdr.attend")
    async def _attend(self, dispatch: Dispatch) -> None:
        while dispatch.id in self._desks:
            activity.heartbeat()
            await asyncio.sleep(min(dispatch.heartbeat_seconds / 4, 1))

    async def _dispatch(self, name: str, desk: CallHandler, worker: Worker) -> Outcome:
        job, server, workspace = desk.job, self._server, desk.host.workspace
        url, commit = await code.upstream(workspace.checkout, workspace.mirror, server.remote)
        dispatch = Dispatch(
            id=name,
            task=str(desk.host.task.id)[:200],
            queue=f"{server.queue}-verify" if job.verify_only else server.queue,
            coordinator=worker.task_queue,
            heartbeat_seconds=server.heartbeat_seconds,
            repository=digest(f"{socket.gethostname()}:{workspace.mirror.path}")[:16],
            url=url,
            commit=commit,
            key=self._keys[name].public,
        )
        handle = await worker.client.start_workflow(
            JobWorkflow.run,
            dispatch,
            id=f"tdr-{job.run_id}",
            task_queue=server.queue,
            task_timeout=timedelta(seconds=min(max(server.heartbeat_seconds, 2), 10)),
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,  # what a killed coordinator left
        )
        self._down_since = 0
        ended = asyncio.create_task(_end_of(handle))
        telling = asyncio.create_task(self._tell_of_waits(desk, worker.client))
        try:
            either: list[asyncio.Future[Any]] = [desk.result, ended]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return desk.result.result() if desk.result.done() else _lost(ended.result())
        finally:
            telling.cancel()
            await _wind_up(handle, desk, ended)

    async def _tell_of_waits(self, desk: CallHandler, client: Client) -> None:
        told = ""
        await asyncio.sleep(1)
        while True:
            reason = ""
            try:
                await self._server.require_workers(client)
            except EnvironmentFault as fault:
                reason = str(fault)
            if reason not in ("", told):
                await desk.host.emit("cluster_waiting", reason=reason)
            told = reason
            await asyncio.sleep(_LOOK_SECONDS)


Handle = WorkflowHandle[JobWorkflow, None]


async def _end_of(handle: Handle) -> Exception | None:
    try:
        await handle.result()
    except (WorkflowFailureError, RPCError) as error:
        return error
    return None


def _lost(error: Exception | None) -> Outcome:
    """The workflow ended, and no outcome came."""
    if isinstance(error, RPCError):
        raise error
    if not isinstance(error, WorkflowFailureError):
        return Paused("Temporal heard nothing from this coordinator for too long, and ended the job.", time.time())
    cause = error.cause
    if isinstance(cause, ActivityError) and cause.retry_state == RetryState.MAXIMUM_ATTEMPTS_REACHED:
        return NeedsPerson(f"{MAX_TRIES} workers were lost on it ({cause.cause}). Look for what kills or stalls them.")
    return NeedsPerson(f"Its job was ended on the cluster: {cause.__cause__ or cause}", shared=True)


async def _wind_up(handle: Handle, desk: CallHandler, ended: asyncio.Task[Exception | None]) -> None:
    """Leave nothing running. A job that is under way is first given time to save its work."""
    try:
        with suppress(RPCError, TimeoutError):
            async with asyncio.timeout(2 if desk.result.done() else GRACE_SECONDS):
                if desk.attempt and not ended.done():
                    await (asyncio.sleep(0) if desk.result.done() else handle.cancel())
                    await asyncio.wait([ended])
        if not ended.done():
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(2):
                    await handle.terminate(reason="The coordinator has closed this dispatch.")
    finally:
        ended.cancel()
