"""The coordinator's end of one dispatch: it answers the calls of the newest attempt, and refuses all others."""

import asyncio
from collections import deque
from dataclasses import dataclass, field, replace

from tdr.cluster import json_diff, messages, transfer
from tdr.cluster.messages import END, MORE, REFUSED
from tdr.cluster.workflows import Piece
from tdr.documents import Json
from tdr.errors import InputError, OverBudget
from tdr.flow import stored
from tdr.flow.job import Job, Outcome
from tdr.models.meter import Call, CostRange
from tdr.queue import records
from tdr.queue.host import LocalHost
from tdr.queue.ledger import Ledger

RESERVE_SECONDS = 3  # then the worker asks again, so that a job that is stopped meanwhile can still save its work


@dataclass
class CallHandler:
    job: Job
    host: LocalHost
    result: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)  # set once; nothing is taken after it
    attempt: int = 0
    worker: str = ""
    _number: int = 0  # of the last piece taken
    _answer: asyncio.Task[bytes] | None = None  # to that piece
    _inbox: list[bytes] = field(default_factory=list)
    _outbox: deque[bytes] = field(default_factory=deque)
    _reservations: dict[str, Call] = field(default_factory=dict)  # what to enter for each if the worker is lost
    _checkpoint: Json = field(default_factory=dict)  # as the worker last had it

    async def take(self, piece: Piece, data: bytes) -> bytes:
        """Temporal may deliver a piece twice. It is acted on once."""
        position, latest = (piece.attempt, piece.number), (self.attempt, self._number)
        if self.result.done() or position < latest:
            return REFUSED
        if position > latest:
            new_attempt = piece.attempt > self.attempt
            self.attempt, self._number = position
            if new_attempt:
                self._drop_calls()
            self._answer = asyncio.create_task(self._answer_piece(data, piece.last, new_attempt))
        answer = self._answer
        assert answer, "attempts count from 1"
        await asyncio.wait([answer])
        return REFUSED if answer.cancelled() else answer.result()

    async def close(self) -> None:
        self.result.cancel()
        self._drop_calls()
        await self.host.in_order(self._enter_lost_calls)

    def _drop_calls(self) -> None:
        self._inbox = []
        self._outbox = deque()
        if self._answer:
            self._answer.cancel()

    def _enter_lost_calls(self) -> None:
        """The calls of a lost worker count as killed."""
        for reservation in list(self._reservations):
            call = self._reservations.pop(reservation)
            Ledger(self.host.home).settle(reservation, call)
            self.host.store.emit("model_called", task_id=self.host.task.id, **call.as_event())

    async def _answer_piece(self, data: bytes, ends_batch: bool, new_attempt: bool) -> bytes:
        try:
            if new_attempt:
                await self.host.in_order(self._enter_lost_calls)
            self._inbox.append(data)
            if ends_batch:
                await self._answer_batch()
        except Exception as error:  # the queue deals with it as if the job had raised it here
            if not self.result.done():
                self.result.set_exception(error)
            return REFUSED
        piece = self._outbox.popleft() if self._outbox else b""
        mark = MORE if self._outbox else END
        return mark + piece

    async def _answer_batch(self) -> None:
        """Only its last message gets an answer."""
        batch = b"".join(self._inbox)
        self._inbox = []
        answer = b""
        for message, pack in await asyncio.to_thread(messages.decode_calls, batch):
            answer = await self._serve(message, pack)
        await self.host.flush()
        self._outbox = messages.split_batch(answer)

    async def _serve(self, message: messages.WorkerMessage, pack: bytes) -> bytes:
        match message:
            case messages.OpenJob():
                return await self._open(message)
            case messages.ReserveMoney():
                return messages.encode_message(await self._reserve(message.need))
            case messages.EmitEvent():
                await self.host.emit(message.event, **message.fields)
            case messages.SettleCall():
                del self._reservations[message.reservation]
                await self.host.settle(message.reservation, message.call)
            case messages.PublishPage():
                await self.host.publish(message.name, message.text)
            case messages.SaveCheckpoint():
                await self._save(message.diff, pack)
            case messages.JobStopped():
                pass
            case _:
                self.result.set_result(_outcome_of(message))
        return messages.encode_message(messages.Acknowledged())

    async def _open(self, message: messages.OpenJob) -> bytes:
        host = self.host
        self.worker = message.worker
        await host.emit("job_started", worker=self.worker, start=self.attempt)
        checkpoint = await host.latest()
        commits = checkpoint.commits if checkpoint else []
        state, pack = await transfer.supply(host.workspace.mirror, self.job.base, commits, message.held)
        self._checkpoint = stored.dump_checkpoint(checkpoint) if checkpoint else {}
        spec = await host.in_order(records.read_spec, host.home, self.job.stem)  # a lost worker may have written anew
        return messages.encode_message(messages.JobOpened(replace(self.job, spec=spec), self._checkpoint, state), pack)

    async def _reserve(self, need: CostRange) -> messages.CoordinatorMessage:
        try:
            async with asyncio.timeout(RESERVE_SECONDS):
                reservation, allowance = await self.host.reserve(need)
        except TimeoutError:
            return messages.Acknowledged()
        except OverBudget as over:
            return messages.MoneyRefused(str(over), over.until)
        self._reservations[reservation] = need.if_killed.at_most(allowance.usd)
        return messages.MoneyReserved(reservation, allowance)

    async def _save(self, diff: Json, pack: bytes) -> None:
        mirror = self.host.workspace.mirror
        self._checkpoint = json_diff.applied(self._checkpoint, diff)
        checkpoint = stored.load_checkpoint(self._checkpoint, "A worker's checkpoint")
        if not all(map(transfer.is_hash, checkpoint.commits)):
            raise ValueError("A worker's checkpoint names something that is not a commit.")
        if pack:
            await transfer.unpack(mirror, pack)
            await transfer.new_objects(mirror, checkpoint.commits, [self.job.base])
        await self.host.save(checkpoint)


def _outcome_of(end: messages.JobEnd) -> Outcome:
    """Raises what the job raised on the worker."""
    if isinstance(end, messages.JobUnworkable):
        raise InputError(end.reason)
    if isinstance(end, messages.JobCrashed):
        crash = RuntimeError(end.reason)
        crash.add_note(end.trace)
        raise crash
    return end.outcome
