"""The Host that a worker gives to a job: its methods are messages to the coordinator, which acts on them in order.

A round trip is a whole workflow, so what needs no answer is posted: the job goes on, and the message leaves a moment
later or with the next call. Nothing is paid for or reported without a call, so by then all before it is stored.
"""

import asyncio
import copy
import itertools
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from cryptography.exceptions import InvalidTag
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from tdr.cluster import changes, code, messages
from tdr.cluster.messages import END, MORE, REFUSED
from tdr.cluster.seal import KeyPair
from tdr.cluster.workflows import LONGEST_CALL, CallWorkflow, Dispatch, Piece
from tdr.documents import Json
from tdr.errors import OverBudget
from tdr.flow.job import Checkpoint, Job
from tdr.models.meter import Allowance, Call, CostRange
from tdr.redaction import redact, redact_data
from tdr.workspace.workspace import Workspace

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
        self._key = KeyPair()
        self._seal = self._key.seal_with(dispatch.key)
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
        pack = await code.pack(mirror, commits, shared)
        self._post("amend", changes.between(self._saved, data), pack)
        self._saved, self._shared = data, shared | set(commits)
        mirror.keep("sent", data["candidate"] or data["head"])

    async def emit(self, event: str, **fields: Any) -> None:
        self._post("emit", {"event": event, "fields": redact_data(fields)})

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        while not (answer := (await self.call("reserve", asdict(need)))[0]):
            pass  # other tasks still hold what is left of the day's budget
        if "over" in answer:
            raise OverBudget(*answer["over"])
        return answer["reservation"], Allowance(**answer["grant"])

    async def settle(self, reservation: str, call: Call | None) -> None:
        self._post("settle", {"reservation": reservation, "call": call and asdict(call)})

    async def publish(self, name: str, text: str) -> None:
        """The coordinator does not know this machine's secrets. JSON comes redacted, or must stay exact."""
        self._post("publish", {"name": name, "text": text if name.endswith(".json") else redact(text)})

    async def call(self, name: str, arguments: Json) -> tuple[Json, bytes]:
        """Send what is posted and then this, even if the caller is cancelled. Gives the answer, or raises CutOff."""
        sending = self._start(self._exchange(messages.encode([name, arguments])))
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
        self._posted.append(messages.encode([name, arguments], pack))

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
        piece = Piece(self._dispatch.id, self._attempt, next(self._numbers), last, self._key.public)
        name = f"tdr-call-{piece.dispatch}-{piece.attempt}-{piece.number}"
        try:
            answer = await self._client.execute_workflow(
                CallWorkflow.run,
                args=[piece, self._seal.close(data, piece.label("call"))],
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
        try:
            return self._seal.open(answer, piece.label("answer"))
        except (ValueError, InvalidTag):  # as is the answer for a dispatch that has ended, whose key is gone
            return REFUSED
