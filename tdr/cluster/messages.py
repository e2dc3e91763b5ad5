"""What a worker and its coordinator say to each other.

A message is a line of JSON and then, perhaps, a git pack. Messages travel in batches, and a batch in pieces.
"""

import io
import json
from collections import deque
from collections.abc import Iterator

import msgspec

from tdr.cluster.transfer import MirrorState
from tdr.documents import Json
from tdr.flow.job import Accepted, Failed, Job, NeedsPerson, Paused
from tdr.models.meter import Allowance, Call, CostRange

PIECE_BYTES = 500_000  # servers warn of a payload over 512 KiB, and refuse one over 2 MiB
MORE, END, REFUSED = b"+", b".", b"!"  # the first byte of each piece of an answer


class _Tagged(msgspec.Struct, tag=True):
    """A message, which is sent with its class's name."""


class OpenJob(_Tagged):
    worker: str
    held: list[str]  # the commits that the worker's mirror has


class EmitEvent(_Tagged):
    event: str
    fields: Json


class ReserveMoney(_Tagged):
    need: CostRange


class SettleCall(_Tagged):
    reservation: str
    call: Call | None


class PublishPage(_Tagged):
    name: str
    text: str


class SaveCheckpoint(_Tagged):
    """Its pack has the checkpoint's new commits."""

    diff: Json  # from the checkpoint before, by `json_diff`


class JobStopped(_Tagged):
    """It asks for nothing. Its answer tells the worker that all before it is stored."""


class JobAccepted(_Tagged):
    outcome: Accepted


class JobFailed(_Tagged):
    outcome: Failed


class JobNeedsPerson(_Tagged):
    outcome: NeedsPerson


class JobPaused(_Tagged):
    outcome: Paused


class JobUnworkable(_Tagged):
    """The worker met an InputError, such as a key that it lacks."""

    reason: str


class JobCrashed(_Tagged):
    reason: str
    trace: str


JobEnd = JobAccepted | JobFailed | JobNeedsPerson | JobPaused | JobUnworkable | JobCrashed
WorkerMessage = OpenJob | EmitEvent | ReserveMoney | SettleCall | PublishPage | SaveCheckpoint | JobStopped | JobEnd


class JobOpened(_Tagged):
    """Its pack has the commits that the worker lacks."""

    job: Job
    checkpoint: Json  # as stored; empty if there is none
    mirror: MirrorState


class MoneyReserved(_Tagged):
    reservation: str
    allowance: Allowance


class MoneyRefused(_Tagged):
    """The arguments of an OverBudget."""

    reason: str
    until: float | None


class Acknowledged(_Tagged):
    """As the answer to `ReserveMoney`: ask again."""


CoordinatorMessage = JobOpened | MoneyReserved | MoneyRefused | Acknowledged


def encode_message(message: WorkerMessage | CoordinatorMessage, pack: bytes = b"") -> bytes:
    line = json.dumps([msgspec.to_builtins(message, enc_hook=str), len(pack)])
    return f"{line}\n".encode() + pack


def decode_calls(batch: bytes) -> list[tuple[WorkerMessage, bytes]]:
    return [(msgspec.convert(data, WorkerMessage), pack) for data, pack in _split(batch)]


def decode_answer(batch: bytes) -> tuple[CoordinatorMessage, bytes]:
    data, pack = next(_split(batch))
    return msgspec.convert(data, CoordinatorMessage), pack


def split_batch(batch: bytes) -> deque[bytes]:
    return deque(batch[start : start + PIECE_BYTES] for start in range(0, len(batch), PIECE_BYTES))


def _split(batch: bytes) -> Iterator[tuple[object, bytes]]:
    stream = io.BytesIO(batch)
    for line in stream:
        data, pack_size = json.loads(line)
        yield data, stream.read(pack_size)
