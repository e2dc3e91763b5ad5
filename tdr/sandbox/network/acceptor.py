"""Accepting the connections of one run, for as long as it lasts."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

import h11

from tdr.sandbox.network.peer import Peer

Serve = Callable[[Peer], Awaitable[None]]
MOST_CONNECTIONS = 256  # at once; each takes two of TDR's file handles, and further ones wait
_LAST_SECONDS = 1  # for passing on what the command sent just before it ended
_PAUSE_SECONDS = 0.02


class Acceptor:
    def __init__(self) -> None:
        self._listeners: dict[socket.socket, Serve] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: BaseException | None = None
        self._loop = asyncio.get_running_loop()

    def listen(self, listener: socket.socket, serve: Serve) -> None:
        listener.setblocking(False)
        self._listeners[listener] = serve
        self._watch(listener)

    async def stop(self) -> None:
        """Raises what went wrong in TDR itself, such as a log that could not be written."""
        for listener in self._listeners:
            self._accept(listener)
            self._loop.remove_reader(listener)
        self._listeners.clear()
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=_LAST_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._failure:
            raise self._failure

    def _watch(self, listener: socket.socket) -> None:
        if listener in self._listeners:
            self._loop.add_reader(listener, self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        while len(self._tasks) < MOST_CONNECTIONS:
            try:
                connection, _ = listener.accept()
            except BlockingIOError:
                return
            except OSError:  # out of file handles, until some connection ends
                break
            task = asyncio.create_task(_serve(connection, self._listeners[listener]))
            self._tasks.add(task)
            task.add_done_callback(self._finished)
        self._loop.remove_reader(listener)
        self._loop.call_later(_PAUSE_SECONDS, self._watch, listener)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._failure = self._failure or task.exception()


async def _serve(connection: socket.socket, serve: Serve) -> None:
    with suppress(OSError, h11.ProtocolError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with Peer.of(*await asyncio.open_connection(sock=connection), is_client=True) as client:
            await serve(client)
