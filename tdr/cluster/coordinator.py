"""The runner that hands each job to Temporal, and attends it until a worker gives its outcome."""

import asyncio
import secrets
import socket
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from cryptography.exceptions import InvalidTag
from temporalio import activity
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ActivityError, RetryState
from temporalio.service import RPCError
from temporalio.worker import Worker

from tdr.cluster import checks, transfer
from tdr.cluster.call_handler import CallHandler
from tdr.cluster.encryption import KeyPair
from tdr.cluster.messages import REFUSED
from tdr.cluster.server import TemporalServer, Unreachable
from tdr.cluster.workflows import GRACE_SECONDS, MAX_TRIES, CallWorkflow, Dispatch, JobWorkflow, Piece
from tdr.digests import digest
from tdr.errors import EnvironmentFault
from tdr.flow.job import Accepted, Job, NeedsPerson, Outcome, Paused
from tdr.queue.host import LocalHost

_SLOTS = 100_000  # each job holds one, and each of its calls another; they must never run out
_LOOK_SECONDS = 15
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2, 300  # seconds

_JobHandle = WorkflowHandle[JobWorkflow, None]


@dataclass(frozen=True)
class _OpenDispatch:
    handler: CallHandler
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    keys: KeyPair = field(default_factory=KeyPair)


class Coordinator:
    """A `JobRunner`, for all the jobs of one event loop."""

    def __init__(self, server: TemporalServer) -> None:
        self._server = server
        self._dispatches: dict[str, _OpenDispatch] = {}
        self._opening: asyncio.Task[tuple[Worker, asyncio.Task[None]]] | None = None
        self._down_since = 0.0

    async def __call__(self, job: Job, host: LocalHost) -> Outcome:
        await host.latest()
        opened = _OpenDispatch(CallHandler(job, host))
        try:
            async with self._taking_calls(opened) as worker:
                outcome = await self._dispatch(opened, worker)
        except Unreachable as fault:
            return self._pause(fault)
        except RPCError as error:
            return self._pause(self._server.unreachable(error))
        if not isinstance(outcome, Accepted):
            return outcome
        objection = await checks.objection_to_result(job, host, outcome)
        if not objection:
            return outcome
        checkpoint = await host.latest()
        if checkpoint and checkpoint.is_verified:
            await host.save(checkpoint.unverified())
        worker_name = opened.handler.worker
        return NeedsPerson(f"The result of the worker {worker_name} was refused: {objection}. Nothing has landed.")

    def _pause(self, fault: Unreachable) -> Paused:
        """It is as long as the outage has been: a restart costs seconds, and a night's outage few events."""
        now = time.time()
        self._down_since = self._down_since or now
        seconds = min(max(now - self._down_since, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        return Paused(str(fault), now + seconds, cause="cluster")

    @asynccontextmanager
    async def _taking_calls(self, opened: _OpenDispatch) -> AsyncIterator[Worker]:
        """One Temporal worker takes the calls of all dispatches, for as long as there are any."""
        self._dispatches[opened.id] = opened
        self._opening = self._opening or asyncio.create_task(self._open())
        opening = self._opening
        try:
            worker, _ = await asyncio.shield(opening)
            yield worker
        finally:
            del self._dispatches[opened.id]
            if not self._dispatches:
                self._opening = None
                await _shut_down(opening)
            await opened.handler.close()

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
        opened = self._dispatches.get(piece.dispatch)
        if opened is None:
            return REFUSED
        try:
            cipher = opened.keys.cipher_with(piece.key)
            data = cipher.decrypt(data, piece.label("call"))
        except (ValueError, InvalidTag):
            return REFUSED
        answer = await opened.handler.take(piece, data)
        return cipher.encrypt(answer, piece.label("answer"))

    @activity.defn(name="tdr.attend")
    async def _attend(self, dispatch: Dispatch) -> None:
        """Show Temporal that this coordinator still waits for the job."""
        while dispatch.id in self._dispatches:
            activity.heartbeat()
            await asyncio.sleep(min(dispatch.heartbeat_seconds / 4, 1))

    async def _dispatch(self, opened: _OpenDispatch, worker: Worker) -> Outcome:
        handler = opened.handler
        handle = await self._start_workflow(opened, worker)
        self._down_since = 0
        ended = asyncio.create_task(_end_of(handle))
        reporting = asyncio.create_task(self._report_waits(handler.host, worker.client))
        try:
            either: list[asyncio.Future[Any]] = [handler.result, ended]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if handler.result.done():
                return handler.result.result()
            return _lost(ended.result())
        finally:
            reporting.cancel()
            await _wind_up(handle, handler, ended)

    async def _start_workflow(self, opened: _OpenDispatch, worker: Worker) -> _JobHandle:
        server, job, host = self._server, opened.handler.job, opened.handler.host
        workspace = host.workspace
        url, commit = await transfer.upstream(workspace.checkout, workspace.mirror, server.remote)
        dispatch = Dispatch(
            id=opened.id,
            task=str(host.task.id)[:200],
            queue=f"{server.queue}-verify" if job.verify_only else server.queue,
            coordinator=worker.task_queue,
            heartbeat_seconds=server.heartbeat_seconds,
            repository=digest(f"{socket.gethostname()}:{workspace.mirror.path}")[:16],
            url=url,
            commit=commit,
            key=opened.keys.public,
        )
        return await worker.client.start_workflow(
            JobWorkflow.run,
            dispatch,
            id=f"tdr-{job.run_id}",
            task_queue=server.queue,
            task_timeout=timedelta(seconds=min(max(server.heartbeat_seconds, 2), 10)),
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,  # what a killed coordinator left
        )

    async def _report_waits(self, host: LocalHost, client: Client) -> None:
        """Say so, once, while no worker is there to take the job."""
        reported = ""
        await asyncio.sleep(1)
        while True:
            reason = ""
            try:
                await self._server.require_workers(client)
            except EnvironmentFault as fault:
                reason = str(fault)
            if reason not in ("", reported):
                await host.emit("cluster_waiting", reason=reason)
            reported = reason
            await asyncio.sleep(_LOOK_SECONDS)


async def _shut_down(opening: asyncio.Task[tuple[Worker, asyncio.Task[None]]]) -> None:
    if not opening.done():
        opening.cancel()
    elif not opening.exception():
        worker, running = opening.result()
        await asyncio.wait([asyncio.create_task(worker.shutdown()), running], timeout=2)


async def _end_of(handle: _JobHandle) -> Exception | None:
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
        reason = "Temporal heard nothing from this coordinator for too long, and ended the job."
        return Paused(reason, time.time(), cause="cluster")
    cause = error.cause
    if isinstance(cause, ActivityError) and cause.retry_state == RetryState.MAXIMUM_ATTEMPTS_REACHED:
        return NeedsPerson(f"{MAX_TRIES} workers were lost on it ({cause.cause}). Look for what kills or stalls them.")
    return NeedsPerson(f"Its job was ended on the cluster: {cause.__cause__ or cause}", shared=True)


async def _wind_up(handle: _JobHandle, handler: CallHandler, ended: asyncio.Task[Exception | None]) -> None:
    """Leave nothing running. A job that is under way is first given time to save its work."""
    try:
        with suppress(RPCError, TimeoutError):
            async with asyncio.timeout(2 if handler.result.done() else GRACE_SECONDS):
                if handler.attempt and not ended.done():
                    if not handler.result.done():
                        await handle.cancel()
                    await asyncio.wait([ended])
        if not ended.done():
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(2):
                    await handle.terminate(reason="The coordinator has closed this dispatch.")
    finally:
        ended.cancel()
