"""The coordinator's end of one dispatch: it answers the calls of the newest attempt, and refuses all others."""

import asyncio
from collections import deque
from dataclasses import asdict, dataclass, field, replace
from typing import get_args

from tdr.cluster import changes, code, messages
from tdr.cluster.messages import END, MORE, REFUSED
from tdr.cluster.workflows import Piece
from tdr.documents import Json
from tdr.errors import InputError, OverBudget
from tdr.flow.job import Checkpoint, Job, Outcome
from tdr.models.meter import Call, CostRange
from tdr.queue import records
from tdr.queue.host import LocalHost

RESERVE_SECONDS = 3  # then the worker asks again, so that a job that is stopped meanwhile can still save its work
_OUTCOMES = {kind.__name__: kind for kind in get_args(Outcome)}


@dataclass
class CallHandler:
    job: Job
    host: LocalHost
    result: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)  # set once; nothing is taken after it
    attempt: int = 0
    worker: str = ""
    _number: int = 0
    _answer: asyncio.Task[bytes] | None = None  # to the piece of that number
    _inbox: list[bytes] = field(default_factory=list)
    _outbox: deque[bytes] = field(default_factory=deque)
    _holds: dict[str, Call] = field(default_factory=dict)  # what to enter for each if the worker is lost
    _saved: Json = field(default_factory=dict)  # the checkpoint as the worker last had it

    async def take(self, piece: Piece, data: bytes) -> bytes:
        """Temporal may deliver a piece twice. It is acted on once."""
        if self.result.done() or (piece.attempt, piece.number) < (self.attempt, self._number):
            return REFUSED
        if (piece.attempt, piece.number) > (self.attempt, self._number):
            replaced, self.attempt, self._number = piece.attempt > self.attempt, piece.attempt, piece.number
            if replaced:
                self._drop()
            self._answer = asyncio.create_task(self._work(data, piece.last, replaced))
        answer = self._answer
        assert answer, "attempts count from 1"
        await asyncio.wait([answer])
        return REFUSED if answer.cancelled() else answer.result()

    async def close(self) -> None:
        self.result.cancel()
        self._drop()
        await self._release()

    def _drop(self) -> None:
        self._inbox, self._outbox = [], deque()
        if self._answer:
            self._answer.cancel()

    async def _release(self) -> None:
        """The calls of a lost worker count as killed."""
        for reservation in list(self._holds):
            call = self._holds.pop(reservation)
            await self.host.settle(reservation, call)
            await self.host.emit("model_called", **call.as_event())

    async def _work(self, data: bytes, last: bool, first: bool) -> bytes:
        try:
            if first:
                await self._release()
            self._inbox.append(data)
            if last:
                batch, self._inbox = b"".join(self._inbox), []
                answers = [await self._serve(name, given, pack) for (name, given), pack in messages.decode(batch)]
                self._outbox = messages.pieces(messages.encode(*answers[-1]))
        except Exception as error:  # the queue deals with it as if the job had raised it here
            if not self.result.done():
                self.result.set_exception(error)
            return REFUSED
        piece = self._outbox.popleft() if self._outbox else b""
        return (MORE if self._outbox else END) + piece

    async def _serve(self, name: str, given: Json, pack: bytes) -> tuple[Json, bytes]:
        host, mirror = self.host, self.host.workspace.mirror
        match name:
            case "open":
                self.worker = given["worker"]
                await host.emit("job_started", worker=self.worker, start=self.attempt)
                about, pack = await code.supply(mirror, self.job.base, await host.latest(), given["held"])
                self._saved = host.saved
                spec = records.read_spec(host.store.home, self.job.stem)  # a lost worker may have written a new one
                return {"job": asdict(replace(self.job, spec=spec)), "checkpoint": host.saved, "code": about}, pack
            case "emit":
                await host.emit(given["event"], **given["fields"])
            case "reserve":
                need = CostRange.from_json(given)
                try:
                    async with asyncio.timeout(RESERVE_SECONDS):
                        reservation, grant = await host.reserve(need)
                except TimeoutError:
                    return {}, b""
                except OverBudget as over:
                    return {"over": [str(over), over.until]}, b""
                self._holds[reservation] = need.if_killed.at_most(grant.usd)
                return {"reservation": reservation, "grant": asdict(grant)}, b""
            case "settle":
                del self._holds[given["reservation"]]
                await host.settle(given["reservation"], given["call"] and Call(**given["call"]))
            case "publish":
                await host.publish(given["name"], given["text"])
            case "save" | "amend":
                self._saved = given if name == "save" else changes.applied(self._saved, given)
                checkpoint = Checkpoint(**self._saved)
                if not all(map(code.is_hash, checkpoint.commits)):
                    raise ValueError("A worker's checkpoint names something that is not a commit.")
                if pack:
                    await code.unpack(mirror, pack)
                    await code.new_objects(mirror, checkpoint.commits, [self.job.base])
                await host.save(checkpoint)
            case "finish" if given["kind"] not in _OUTCOMES:
                fault = (InputError if given["kind"] == "InputError" else RuntimeError)(given["fields"]["reason"])
                fault.add_note(given["fields"].get("trace", ""))
                raise fault
            case "finish":
                self.result.set_result(_OUTCOMES[given["kind"]](**given["fields"]))
        return {}, b""
