"""Watching one call's HTTP response beneath litellm.

litellm builds its clients in a different way for each provider, and passes on only a part of what they read. All of
them go through `AsyncClient.send`, and after decompression through `Response.aiter_bytes`, so the watch is set there.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any

from tdr.documents import Json
from tdr.models.faults import UnreadableReply
from tdr.models.raw_fields import RawFields

MAX_REPLY_MIB = 8  # 128,000 tokens, the most that models write at once, take about half a MiB
MAX_STREAM_MIB = 128  # a stream may spend 300 bytes on framing each token
_ENCODING_HEADERS = ("content-encoding", "content-length", "transfer-encoding")

_current: ContextVar["Exchange | None"] = ContextVar("exchange", default=None)


class AnsweredPlainly(Exception):
    """Stops litellm from reading one JSON body as a stream."""


class Exchange:
    """One request and its response."""

    def __init__(self, on_activity: Callable[[], None]) -> None:
        self.on_activity = on_activity  # called for each whole line of a stream that is not blank
        self.raw = RawFields()
        self.response: Any = None
        self.asked_for_stream = False
        self.body = b""  # all of a plain response; the start of a stream
        self.plain = False  # a stream was asked for and one JSON body came, which a second `send` is given again
        self.too_long: UnreadableReply | None = None

    @property
    def status(self) -> int | None:
        return None if self.response is None else int(self.response.status_code)

    @property
    def accepted(self) -> bool:
        return self.status is not None and self.status < 300

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def require_within(self, size: int, mib: int = MAX_REPLY_MIB) -> None:
        """Raise UnreadableReply if `size` bytes are too many. It is also kept, since the libraries wrap it."""
        if size > mib << 20:
            self.too_long = UnreadableReply(f"the reply is over the limit of {mib} MiB")
            raise self.too_long

    async def read(self, chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
        """Pass a body on: a stream as it comes, anything else when it is whole."""
        held = bytearray()
        begun = False
        async for chunk in chunks:
            held += chunk
            self.require_within(len(held))
            if not chunk.strip():
                continue
            if not begun and self._is_stream(chunk):
                async for part in self._read_stream(bytes(held), chunks):
                    yield part
                return
            begun = True
        self.body = bytes(held)
        self._read_whole()
        yield self.body

    def _is_stream(self, start: bytes) -> bool:
        """By the first byte, since servers label their bodies carelessly."""
        if not (self.asked_for_stream and self.accepted):
            return False
        return "ndjson" in self.response.headers.get("content-type", "") or not start.lstrip().startswith(b"{")

    def _read_whole(self) -> None:
        if not self.accepted:
            return
        document = parse_body(self.body)
        if document is None:
            self._read_events(self.body)
            return
        self.raw.add(document)
        if self.asked_for_stream:
            self.plain = True
            raise AnsweredPlainly

    async def _read_stream(self, start: bytes, chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
        self.body = start.lstrip()[:300]
        size = 0
        line = bytearray()
        in_lines = "amazon.eventstream" not in self.response.headers.get("content-type", "")
        chunk: bytes | None = start
        while chunk is not None:
            size += len(chunk)
            self.require_within(size, MAX_STREAM_MIB)
            if in_lines:
                ended, newline, rest = chunk.rpartition(b"\n")
                if newline:
                    self._read_events(bytes(line + ended))
                    line.clear()
                line += rest
                self.require_within(len(line))
            else:
                self.on_activity()
            yield chunk
            chunk = await anext(chunks, None)
        self._read_events(bytes(line))

    def _read_events(self, lines: bytes) -> None:
        if lines.strip():
            self.on_activity()
        for line in lines.splitlines():
            data = line.removeprefix(b"data:").strip()
            if data == b"[DONE]":
                self.raw.closed = True
            elif data.startswith(b"{"):
                self.raw.add(parse_body(data) or {})


def parse_body(data: bytes) -> Json | None:
    try:
        document = json.loads(data, parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def patch_httpx(httpx: Any) -> None:
    """Patch an httpx module, once, so that it reports to the Exchange that is watching."""
    plain_send = httpx.AsyncClient.send
    plain_bytes = httpx.Response.aiter_bytes

    async def send(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        exchange = _current.get()
        if exchange is None or request.method != "POST":
            return await plain_send(client, request, stream=stream, **options)
        if exchange.plain:
            sent_headers = exchange.response.headers.raw
            headers = [(name, value) for name, value in sent_headers if name.lower().decode() not in _ENCODING_HEADERS]
            return httpx.Response(200, headers=headers, content=exchange.body, request=request)
        exchange.response = None
        exchange.asked_for_stream = stream
        response = exchange.response = await plain_send(client, request, stream=True, **options)
        if not stream:
            async with aclosing(response):
                await response.aread()
        return response

    async def aiter_bytes(response: Any, *args: Any, **options: Any) -> AsyncIterator[bytes]:
        exchange = _current.get()
        watched = exchange and exchange.response is response and not response.is_stream_consumed
        async with aclosing(plain_bytes(response, *args, **options)) as chunks:
            if exchange and watched:
                chunks = exchange.read(chunks)
            async for chunk in chunks:
                yield chunk

    httpx.AsyncClient.send = send
    httpx.Response.aiter_bytes = aiter_bytes
