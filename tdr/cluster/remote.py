"""The Host that a worker gives to a job: each method is a call to the coordinator."""

import asyncio
import copy
import itertools
import json
import os
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from tdr.cluster import code, messages
from tdr.cluster.messages import MORE, REFUSED
from tdr.cluster.workflows import LONGEST_CALL, CallWorkflow, Dispatch, Piece
from tdr.documents import Json
from tdr.errors import EnvironmentFault, OverBudget
from tdr.flow.job import Checkpoint, Job
from tdr.text import redact
from tdr.workspace.bench import Workspace

_SHORTEST_KEY = 16  # a shorter secret, such as "postgres", may also be an honest word of the work


class CutOff(BaseException):
    """This attempt can change nothing any more. As with a cancellation, no step of a job may catch it."""


class RemoteHost:
    def __init__(self, client: Client, dispatch: Dispatch, attempt: int, workspace: Workspace) -> None:
        self.workspace = workspace
        self._client, self._dispatch, self._attempt = client, dispatch, attempt
        self._numbers = itertools.count(1)
        self._turn = asyncio.Lock()
        self._calls: set[asyncio.Task[Any]] = set()
        self._cut = False
        self._keys = {
            n: v for n, v in os.environ.items() if len(v) >= _SHORTEST_KEY and redact(v).strip() == "[redacted]"
        }
        self._saved: Json = {}
        self._shared: set[str] = set()  # commits that the coordinator has

    async def open(self, worker: str) -> Job:
        """Fetch the job, its latest checkpoint and their code."""
        mirror = self.workspace.mirror
        held = await code.holdings(mirror, self._dispatch.url, self._dispatch.commit)
        answer, pack = await self.call("open", {"worker": worker, "held": held})
        await code.stock(mirror, answer["code"], pack)
        job, self._saved = Job(**answer["job"]), answer["checkpoint"]
        self._shared = {job.base, *(Checkpoint(**self._saved).commits if self._saved else ())}
        return job

    async def latest(self) -> Checkpoint | None:
        return Checkpoint(**copy.deepcopy(self._saved)) if self._saved else None

    async def save(self, checkpoint: Checkpoint) -> None:
        mirror, data, commits, shared = self.workspace.mirror, asdict(checkpoint), checkpoint.commits, {*self._shared}
        if data == self._saved:
            return
        if (pack := await code.pack(mirror, commits, shared)) and self._keys:
            _, objects = await mirror.git.raw(
                "cat-file", "--batch", stdin=await code.new_objects(mirror, commits, shared)
            )
            if found := [name for name, key in self._keys.items() if os.fsencode(key.strip()) in objects]:
                raise EnvironmentFault(f"The work holds the value of the worker's {found[0]}, so it was not sent.")
        await self.call("save", data, pack)
        self._saved, self._shared = data, shared | set(commits)
        mirror.keep("sent", data["candidate"] or data["head"])

    async def emit(self, event: str, **fields: Any) -> None:
        await self.call("emit", {"event": event, "fields": redacted(fields)})

    async def reserve(self, usd: float) -> str:
        answer, _ = await self.call("reserve", {"usd": usd})
        if "over" in answer:
            raise OverBudget(*answer["over"])
        return str(answer["reservation"])

    async def settle(self, reservation: str, usd: float | None) -> None:
        await self.call("settle", {"reservation": reservation, "usd": usd})

    async def publish(self, name: str, text: str) -> None:
        await self.call("publish", {"name": name, "text": text})

    async def call(self, name: str, arguments: Json, pack: bytes = b"") -> tuple[Json, bytes]:
        """Calls go whole and in order, even if the caller is cancelled. Raises CutOff."""
        line = messages.encode([name, arguments])
        for key in self._keys.values():
            line = line.replace(json.dumps(key.strip())[1:-1].encode(), b"[redacted]")
        self._calls.add(call := asyncio.create_task(self._exchange(line + pack)))
        call.add_done_callback(self._calls.discard)
        await asyncio.wait([call])
        if call.cancelled() or not call.result():
            self._cut = True
            raise CutOff
        return messages.decode(call.result())

    def cut(self) -> None:
        """Give up the calls under way, and refuse all later ones."""
        self._cut = True
        for call in self._calls:
            call.cancel()

    async def _exchange(self, message: bytes) -> bytes:
        """The answer; empty if there will be none."""
        async with self._turn:
            outgoing, incoming, mark = messages.pieces(message), [], MORE
            while outgoing or mark == MORE:
                answer = (
                    await self._send(outgoing.popleft(), not outgoing) if outgoing else await self._send(b"", False)
                )
                if (mark := answer[:1]) == REFUSED:
                    return b""
                incoming.append(answer[1:])
            return b"".join(incoming)

    async def _send(self, data: bytes, last: bool) -> bytes:
        if self._cut:
            return REFUSED
        piece = Piece(self._dispatch.id, self._attempt, next(self._numbers), last)
        name = f"tdr-call-{piece.dispatch}-{piece.attempt}-{piece.number}"
        try:
            return await self._client.execute_workflow(
                CallWorkflow.run,
                args=[piece, data],
                id=name,
                task_queue=self._dispatch.coordinator,
                execution_timeout=LONGEST_CALL,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
        except (RPCError, WorkflowFailureError):
            return REFUSED
        except asyncio.CancelledError:
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(2):
                    await self._client.get_workflow_handle(name).terminate(reason="Its job has ended.")
            raise


def redacted(fields: Json) -> Json:
    return {key: redact(value) if isinstance(value, str) else value for key, value in fields.items()}
