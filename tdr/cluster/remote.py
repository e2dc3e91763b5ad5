"""The Host that a worker gives to a job: its methods are messages to the coordinator, which acts on them in order.

A round trip is a whole workflow, so what needs no answer is posted: the job goes on, and the message leaves a moment
later or with the next call. Nothing is paid for or reported without a call, so by then all before it is stored.
"""

import asyncio
import copy
import itertools
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidTag
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from tdr.cluster import json_diff, messages, transfer
from tdr.cluster.encryption import KeyPair
from tdr.cluster.messages import END, MORE, REFUSED
from tdr.cluster.workflows import LONGEST_CALL, CallWorkflow, Dispatch, Piece
from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.errors import OverBudget
from tdr.flow import stored
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.job import Job
from tdr.models.meter import Allowance, Call, CostRange
from tdr.redaction import redact, redact_data
from tdr.workspace.workspace import Workspace

_LINGER_SECONDS = 0.1  # a posted message waits this long for others to go with it


class CutOff(BaseException):
    """This attempt can change nothing any more. As with a cancellation, no step of a job may catch it."""


class RemoteHost:
    def __init__(self, client: Client, dispatch: Dispatch, attempt: int, workspace: Workspace) -> None:
        self.workspace = workspace
        self._client = client
        self._dispatch = dispatch
        self._attempt = attempt
        self._numbers = itertools.count(1)
        self._turn = asyncio.Lock()
        self._posted: list[bytes] = []
        self._sending: set[asyncio.Task[bytes]] = set()
        self._cut = False
        self._key = KeyPair()
        self._cipher = self._key.cipher_with(dispatch.key)
        self._saved: Json = {}  # the checkpoint that the coordinator has, or has coming
        self._shared: set[str] = set()  # commits that the coordinator has

    async def open(self, worker: str) -> Job:
        """Fetch the job, its latest checkpoint and their code."""
        mirror = self.workspace.mirror
        held = await transfer.held_commits(mirror, self._dispatch.url, self._dispatch.commit)
        opened, pack = await self.call(messages.OpenJob(worker, held))
        assert isinstance(opened, messages.JobOpened)
        await transfer.receive(mirror, opened.mirror, pack)
        self._saved = opened.checkpoint
        checkpoint = await self.latest()
        self._shared = {opened.job.base}
        if checkpoint:
            self._shared.update(checkpoint.commits)
        return opened.job

    async def latest(self) -> Checkpoint | None:
        if not self._saved:
            return None
        return stored.load_checkpoint(copy.deepcopy(self._saved), "The coordinator's checkpoint")

    async def save(self, checkpoint: Checkpoint) -> None:
        mirror = self.workspace.mirror
        data = stored.dump_checkpoint(checkpoint)
        if data == self._saved:
            return
        commits = checkpoint.commits  # read before any await: the job goes on with the checkpoint
        newest = checkpoint.candidate or checkpoint.head
        pack = await transfer.pack(mirror, commits, set(self._shared))
        self._post(messages.SaveCheckpoint(json_diff.between(self._saved, data)), pack)
        self._saved = data
        self._shared.update(commits)
        await finish_in_thread(mirror.keep, "sent", newest)

    async def emit(self, event: str, **fields: Any) -> None:
        self._post(messages.EmitEvent(event, redact_data(fields)))

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        while True:  # until other tasks no longer hold what is left of the day's budget
            answer, _ = await self.call(messages.ReserveMoney(need))
            if isinstance(answer, messages.MoneyReserved):
                return answer.reservation, answer.allowance
            if isinstance(answer, messages.MoneyRefused):
                raise OverBudget(answer.reason, answer.until)

    async def settle(self, reservation: str, call: Call | None) -> None:
        self._post(messages.SettleCall(reservation, call))

    async def publish(self, name: str, text: str) -> None:
        """The coordinator does not know this machine's secrets. JSON comes redacted, or must stay exact."""
        if not name.endswith(".json"):
            text = redact(text)
        self._post(messages.PublishPage(name, text))

    async def call(self, message: messages.WorkerMessage) -> tuple[messages.CoordinatorMessage, bytes]:
        """Send what is posted and then this, even if the caller is cancelled. Gives the answer, or raises CutOff."""
        sending = self._start(self._exchange(messages.encode_message(message)))
        await asyncio.wait([sending])
        if self._cut:
            raise CutOff
        return messages.decode_answer(sending.result())

    def cut(self) -> None:
        """Give up the messages under way, and refuse all later ones."""
        self._cut = True
        for sending in self._sending:
            sending.cancel()

    def _post(self, message: messages.WorkerMessage, pack: bytes = b"") -> None:
        if self._cut:
            raise CutOff
        if not self._posted:
            self._start(self._exchange(b"", after=_LINGER_SECONDS))
        self._posted.append(messages.encode_message(message, pack))

    def _start(self, exchange: Coroutine[Any, Any, bytes]) -> asyncio.Task[bytes]:
        sending = asyncio.create_task(exchange)
        self._sending.add(sending)
        sending.add_done_callback(self._sending.discard)
        return sending

    async def _exchange(self, message: bytes, after: float = 0) -> bytes:
        """One batch: all that is posted, and then `message`. Gives the answer to the last."""
        await asyncio.sleep(after)
        async with self._turn:
            outgoing = messages.split_batch(b"".join([*self._posted, message]))
            self._posted = []
            incoming, mark = [], END
            while not self._cut and (outgoing or mark == MORE):
                last = len(outgoing) == 1
                piece = outgoing.popleft() if outgoing else b""  # an empty one asks for more of the answer
                answer = await self._send(piece, last)
                self._cut = self._cut or answer == REFUSED
                mark = answer[:1]
                incoming.append(answer[1:])
            return b"".join(incoming)

    async def _send(self, data: bytes, last: bool) -> bytes:
        piece = Piece(self._dispatch.id, self._attempt, next(self._numbers), last, self._key.public)
        name = f"tdr-call-{piece.dispatch}-{piece.attempt}-{piece.number}"
        try:
            answer = await self._client.execute_workflow(
                CallWorkflow.run,
                args=[piece, self._cipher.encrypt(data, piece.label("call"))],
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
            return self._cipher.decrypt(answer, piece.label("answer"))
        except (ValueError, InvalidTag):  # as is the answer for a dispatch that has ended, whose key is gone
            return REFUSED
