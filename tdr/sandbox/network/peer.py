"""The two ends of a connection through the proxy."""

import asyncio
from dataclasses import dataclass

import h11

CHUNK_BYTES = 256 << 10
_LONGEST_HEAD = 256 << 10


@dataclass
class Peer:
    """One end of a connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    http: h11.Connection

    @classmethod
    def of(cls, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, is_client: bool) -> "Peer":
        return cls(reader, writer, h11.Connection(h11.SERVER if is_client else h11.CLIENT, _LONGEST_HEAD))

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(CHUNK_BYTES))
        return event

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()

    @property
    def unread(self) -> bytes:
        return self.http.trailing_data[0]

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """To close waits until all is sent, which a peer that has stopped reading would make for ever."""
        if kind is asyncio.CancelledError:
            self.writer.transport.abort()
        self.writer.close()


async def relay(client: Peer, server: Peer, first: bytes) -> None:
    """Copy bytes both ways, after `first`, until both have finished sending, or one breaks off."""

    async def copy(source: Peer, target: Peer) -> None:
        try:
            while chunk := await source.reader.read(CHUNK_BYTES):
                target.writer.write(chunk)
                await target.writer.drain()
            if target.writer.can_write_eof():
                target.writer.write_eof()
        except OSError:
            source.writer.close()
            target.writer.close()

    server.writer.write(first)
    await asyncio.gather(copy(client, server), copy(server, client))
