"""A message is a line of JSON and then, perhaps, a git pack. It travels in pieces, and so does its answer."""

import json
from collections import deque
from typing import Any

from tdr.cluster.workflows import PIECE_BYTES

# The first byte of each piece of an answer.
MORE, END, REFUSED = b"+", b".", b"!"


def encode(data: Any) -> bytes:
    return json.dumps(data, default=str).encode() + b"\n"


def decode(message: bytes) -> tuple[Any, bytes]:
    line, _, pack = message.partition(b"\n")
    return json.loads(line), pack


def pieces(message: bytes) -> deque[bytes]:
    return deque(message[at : at + PIECE_BYTES] for at in range(0, len(message), PIECE_BYTES))
