"""All that Temporal is asked to do: run a job on some worker, and carry that worker's calls to the coordinator."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from temporalio import workflow
from temporalio.common import RetryPolicy

VERSION = 5  # of what coordinators and workers say to each other
MAX_TRIES = 10  # workers that one dispatch may lose
GRACE_SECONDS = 10  # for a job that is stopped to save its work
LONGEST_CALL = timedelta(hours=1)  # the coordinator may have to pack a whole repository
_LONGEST_JOB = timedelta(days=30)


@dataclass(frozen=True, kw_only=True)
class Dispatch:
    """One handing out of a job. The job itself, which may be large, is fetched by the worker's first call."""

    version: int = VERSION
    id: str
    task: str
    queue: str  # where the job waits for a worker
    coordinator: str  # the queue on which it takes calls
    heartbeat_seconds: float
    repository: str  # names the worker's mirror
    url: str = ""  # a remote, and a commit that it should have
    commit: str = ""
    key: str = ""  # the coordinator's public key


@dataclass(frozen=True)
class Piece:
    """The address of one piece of a batch."""

    dispatch: str
    attempt: int  # Temporal's count; a higher one shuts out all lower ones
    number: int
    last: bool
    key: str = ""  # the worker's public key

    def label(self, way: Literal["call", "answer"]) -> str:
        return f"{way} {self.dispatch} {self.attempt} {self.number} {self.last}"


@workflow.defn(name="tdr.job", sandboxed=False)
class JobWorkflow:
    """Temporal watches both ends. A silent worker is replaced; a silent coordinator ends the job."""

    @workflow.run
    async def run(self, dispatch: Dispatch) -> None:
        silence = timedelta(seconds=dispatch.heartbeat_seconds)
        job = workflow.start_activity(
            "tdr.work",
            dispatch,
            task_queue=dispatch.queue,
            start_to_close_timeout=_LONGEST_JOB,
            heartbeat_timeout=silence,
            retry_policy=RetryPolicy(maximum_attempts=MAX_TRIES, backoff_coefficient=1),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        attendance = workflow.start_activity(
            "tdr.attend",
            dispatch,
            task_queue=dispatch.coordinator,
            start_to_close_timeout=_LONGEST_JOB,
            heartbeat_timeout=silence,
            schedule_to_start_timeout=silence + timedelta(seconds=15),  # time to reconnect after a server's restart
            retry_policy=RetryPolicy(backoff_coefficient=1),
        )
        try:
            await workflow.wait([job, attendance], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            job.cancel()
            await workflow.wait([job, attendance], return_when=asyncio.FIRST_COMPLETED)
            raise
        if job.done():
            await job


@workflow.defn(name="tdr.call", sandboxed=False)
class CallWorkflow:
    """One piece each way, in a history of its own, so that no history grows with the job or the repository."""

    @workflow.run
    async def run(self, piece: Piece, data: bytes) -> bytes:
        answer: bytes = await workflow.execute_local_activity(
            "tdr.answer", args=[piece, data], result_type=bytes, start_to_close_timeout=LONGEST_CALL
        )
        return answer
