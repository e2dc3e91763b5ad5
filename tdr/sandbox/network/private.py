"""A sandbox's private network, and the sockets in it that TDR answers: the proxy, the name server, and listed ports."""

import asyncio
import marshal
import os
import socket
import struct
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from tdr import hosts
from tdr.concurrency import entered_in_thread, finish_in_thread
from tdr.encoding import decode
from tdr.errors import EnvironmentFault, Killed
from tdr.hosts import Endpoint
from tdr.sandbox.network import addresses, proxy
from tdr.sandbox.network.acceptor import Acceptor
from tdr.sandbox.network.gate import Gate
from tdr.sandbox.network.name_server import NameServer
from tdr.sandbox.network.peer import Peer
from tdr.text import one_line

# A command cannot listen below port 1024, so these are in the way of none of its servers.
PROXY = ("127.0.0.1", 1021)
RESOLVER = ("127.0.0.1", 53)
_WEB_PORTS = (80, 443)
_RESET = 0x04
_MOST_WATCHED = 10_000


class PrivateNetwork:
    def __init__(self, gate: Gate, joiner: Popen[bytes], channel: socket.socket) -> None:
        self._gate = gate
        self._joiner = joiner
        self._channel = channel
        self._names = NameServer()
        self._acceptor = Acceptor()
        self._sockets: list[socket.socket] = []
        self._direct = dict(self._listed_places())
        self._answered: dict[Endpoint, bool] = {}  # for each place that was tried: whether anything ever listened

    @classmethod
    @asynccontextmanager
    async def open(cls, gate: Gate) -> AsyncIterator["PrivateNetwork"]:
        """The joiner starts up while the sandbox does."""
        async with entered_in_thread(_start_joiner()) as (joiner, channel):
            network = cls(gate, joiner, channel)
            try:
                yield network
            finally:
                await network._close()

    async def attach(self, pid: int) -> None:
        """Begin to answer in the network of that process."""
        with suppress(OSError):  # the joiner's status says why
            for_any_host = [("0.0.0.0", port) for port in _WEB_PORTS]
            order = marshal.dumps((pid, PROXY, RESOLVER, [*for_any_host, *self._direct]))
            await asyncio.get_running_loop().sock_sendall(self._channel, order)
            self._channel.shutdown(socket.SHUT_WR)
            async for made in _received(self._channel):
                self._sockets.append(made)
        self._channel.close()
        _, complaint = await finish_in_thread(self._joiner.communicate)  # it ends with its channel
        if self._joiner.returncode < 0:
            raise Killed("the process that sets up the sandbox's network was killed")
        if self._joiner.returncode:
            raise EnvironmentFault(
                f"The sandbox's private network did not start: {one_line(decode(complaint), 300)}. "
                f'To use the machine\'s whole network, add "*" to {self._gate.network.setting}.'
            )
        for made in self._sockets:
            self._answer_on(made)

    def _listed_places(self) -> Iterator[tuple[tuple[str, int], str]]:
        """Each address and port at which a program that ignores the proxy finds a listed host, with that host."""
        network = self._gate.network
        for entry in network.listed + network.named_by_repository:
            if entry.is_wildcard:
                continue
            is_localhost = entry.pattern in hosts.LOOPBACK_NAMES
            places = ["127.0.0.1", "::1"] if is_localhost else [self._names.address_for(entry.pattern)]
            ports = {entry.port} if entry.port else set()
            if not ports and hosts.is_loopback(places[0]):
                ports = addresses.listening_ports()
            for place, port in product(places, ports):
                yield (place, port), place if is_localhost else entry.pattern

    def _answer_on(self, made: socket.socket) -> None:
        """Tell by its type what a socket from the joiner is for, and serve it."""
        made.setblocking(False)
        if made.type == socket.SOCK_RAW:
            asyncio.get_running_loop().add_reader(made, self._note_attempts, made)
        elif made.type == socket.SOCK_DGRAM:
            asyncio.get_running_loop().add_reader(made, self._answer_query, made)
        elif made.getsockname() == PROXY:
            self._acceptor.listen(made, partial(proxy.serve_proxy, self._gate))
        else:
            self._acceptor.listen(made, self._serve_direct)

    async def _serve_direct(self, client: Peer) -> None:
        address, port, *_ = client.writer.get_extra_info("sockname")
        host = self._direct.get((address, port)) or self._names.host_at(address)
        await proxy.serve_direct(self._gate, client, Endpoint(host, port))

    def _answer_query(self, resolver: socket.socket) -> None:
        with suppress(OSError):
            query, sender = resolver.recvfrom(4096)
            resolver.sendto(self._names.answer(query), sender)

    def _note_attempts(self, watcher: socket.socket) -> None:
        with suppress(OSError):
            for _ in range(1000):
                packet, (address, _) = watcher.recvfrom(80)
                with suppress(struct.error):
                    port, flags = struct.unpack_from("!H11xB", packet, (packet[0] & 0xF) * 4)
                    tried = Endpoint(self._names.host_at(address), port)
                    self._note_attempt(tried, answered=not flags & _RESET)

    def _note_attempt(self, tried: Endpoint, *, answered: bool) -> None:
        if tried in self._answered:
            self._answered[tried] |= answered
        elif len(self._answered) < _MOST_WATCHED:
            self._answered[tried] = answered

    async def _close(self) -> None:
        try:
            await self._acceptor.stop()
        finally:
            for made in self._sockets:
                if made.type == socket.SOCK_RAW:
                    made.setblocking(False)
                    self._note_attempts(made)
                asyncio.get_running_loop().remove_reader(made)
                made.close()
        await self._refuse_closed_ports()

    async def _refuse_closed_ports(self) -> None:
        """A closed port of the loopback is a refusal only if the machine has a server there, and the run had none."""
        closed = [endpoint for endpoint, answered in self._answered.items() if not answered]
        if not closed:
            return
        served = await asyncio.to_thread(addresses.listening_ports)
        for endpoint in closed:
            if endpoint.port in served or not hosts.is_loopback(endpoint.host):
                await self._gate.refuse(endpoint)


@contextmanager
def _start_joiner() -> Iterator[tuple[Popen[bytes], socket.socket]]:
    """The process of `joiner.py`, and the channel to it."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            handle = theirs.fileno()
            argv = [sys.executable, "-IS", str(Path(__file__).with_name("joiner.py")), str(handle)]
            joiner = Popen(argv, stdin=DEVNULL, stderr=PIPE, env={}, pass_fds=[handle], start_new_session=True)
        ours.setblocking(False)
        with joiner:
            try:
                yield joiner, ours
            finally:
                joiner.kill()  # it is still there only if the sandbox never stood


async def _received(channel: socket.socket) -> AsyncIterator[socket.socket]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        while True:
            await readable.wait()
            readable.clear()
            with suppress(BlockingIOError):
                _, handles, _, _ = socket.recv_fds(channel, 1, 1)
                if not handles:
                    return
                os.set_inheritable(handles[0], False)
                yield socket.socket(fileno=handles[0])
    finally:
        loop.remove_reader(channel)
