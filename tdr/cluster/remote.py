"""The Host that a worker gives to a job: its methods are messages to the coordinator, which acts on them in order.

A round trip is a whole workflow, so what needs no answer is posted: the job goes on, and the message leaves a moment
later or with the next call. Nothing is paid for or reported without a call, so by then all before it is stored.
"""

import asyncio
import copy
import itertools
import os
from collections.abc import Collection, Coroutine
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from tdr.cluster import code, messages
from tdr.cluster.messages import END, MORE, REFUSED
from tdr.cluster.workflows import LONGEST_CALL, CallWorkflow, Dispatch, Piece
from tdr.documents import Json
from tdr.errors import EnvironmentFault, OverBudget
from tdr.flow.job import Checkpoint, Job
from tdr.models.config import Models
from tdr.text import redact
from tdr.workspace.bench import Workspace

_SHORTEST_SECRET = 16  # but for a model's key: a short one, such as "postgres", may also be an honest word of the work
_LINGER_SECONDS = 0.1  # a posted message waits this long for company


class CutOff(BaseException):
    """This attempt can change nothing any more. As with a cancellation, no step of a job may catch it."""


class RemoteHost:
    def __init__(self, client: Client, dispatch: Dispatch, attempt: int, workspace: Workspace) -> None:
        self.workspace = workspace
        self._client, self._dispatch, self._attempt = client, dispatch, attempt
        self._numbers = itertools.count(1)
        self._turn = asyncio.Lock()
        self._posted: list[bytes] = []
        self._sending: set[asyncio.Task[bytes]] = set()
        self._cut = False
        self._keys, self._base = _keys(), ""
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
        chains = Models.parse(job.models).chains.values()
        self._keys = _keys({name for chain in chains for spec in chain for name in spec.key_variables})
        self._base = job.base
        return job

    async def latest(self) -> Checkpoint | None:
        return Checkpoint(**copy.deepcopy(self._saved)) if self._saved else None

    async def save(self, checkpoint: Checkpoint) -> None:
        mirror, data, commits, shared = self.workspace.mirror, asdict(checkpoint), checkpoint.commits, {*self._shared}
        if data == self._saved:
            return
        if (pack := await code.pack(mirror, commits, shared)) and self._keys:
            await self._refuse_keys(await code.new_objects(mirror, commits, shared))
        self._post("save", data, pack)
        self._saved, self._shared = data, shared | set(commits)
        mirror.keep("sent", data["candidate"] or data["head"])

    async def _refuse_keys(self, object_ids: bytes) -> None:
        """A value that the base holds already is no secret of this machine's."""
        git = self.workspace.mirror.git
        _, objects = await git.raw("cat-file", "--batch", stdin=object_ids)
        for name, key in self._keys.items():
            if (value := os.fsencode(key)) in objects:
                absent, _ = await git.raw("grep", "-qF", "-f", "-", self._base, stdin=value, ok=(0, 1, 128))
                if absent:
                    raise EnvironmentFault(f"The work holds the value of the worker's {name}, so it was not sent.")

    async def emit(self, event: str, **fields: Any) -> None:
        self._post("emit", {"event": event, "fields": redacted(fields)})

    async def reserve(self, usd: float) -> str:
        while not (answer := (await self.call("reserve", {"usd": usd}))[0]):
            pass  # other tasks still hold what is left of the day's budget
        if "over" in answer:
            raise OverBudget(*answer["over"])
        return str(answer["reservation"])

    async def settle(self, reservation: str, usd: float | None) -> None:
        self._post("settle", {"reservation": reservation, "usd": usd})

    async def publish(self, name: str, text: str) -> None:
        self._post("publish", {"name": name, "text": text})

    async def call(self, name: str, arguments: Json) -> tuple[Json, bytes]:
        """Send what is posted and then this, even if the caller is cancelled. Gives the answer, or raises CutOff."""
        sending = self._start(self._exchange(messages.encode([name, arguments], hidden=self._keys.values())))
        await asyncio.wait([sending])
        if self._cut:
            raise CutOff
        return next(messages.decode(sending.result()))

    def cut(self) -> None:
        """Give up the messages under way, and refuse all later ones."""
        self._cut = True
        for sending in self._sending:
            sending.cancel()

    def _post(self, name: str, arguments: Json, pack: bytes = b"") -> None:
        if self._cut:
            raise CutOff
        if not self._posted:
            self._start(self._exchange(b"", after=_LINGER_SECONDS))
        self._posted.append(messages.encode([name, arguments], pack, self._keys.values()))

    def _start(self, exchange: Coroutine[Any, Any, bytes]) -> asyncio.Task[bytes]:
        self._sending.add(sending := asyncio.create_task(exchange))
        sending.add_done_callback(self._sending.discard)
        return sending

    async def _exchange(self, message: bytes, after: float = 0) -> bytes:
        """One batch: all that is posted, and then `message`. Gives the answer to the last."""
        await asyncio.sleep(after)
        async with self._turn:
            outgoing, self._posted = messages.pieces(b"".join([*self._posted, message])), []
            incoming, mark = [], END
            while not self._cut and (outgoing or mark == MORE):
                last = len(outgoing) == 1
                answer = await self._send(outgoing.popleft() if outgoing else b"", last)
                mark, self._cut = answer[:1], self._cut or answer == REFUSED
                incoming.append(answer[1:])
            return b"".join(incoming)

    async def _send(self, data: bytes, last: bool) -> bytes:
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


def _keys(of_models: Collection[str] = ()) -> dict[str, str]:
    """This machine's secrets, by the name of their variable."""
    values = {name: value.strip() for name, value in os.environ.items() if redact(value.strip()) == "[redacted]"}
    return {name: value for name, value in values.items() if len(value) >= _SHORTEST_SECRET or name in of_models}


def redacted(fields: Json) -> Json:
    return {key: redact(value) if isinstance(value, str) else value for key, value in fields.items()}
