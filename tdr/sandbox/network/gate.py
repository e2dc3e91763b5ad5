"""The way out: it judges each connection by the policy, and makes those that it allows."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import ip_address
from itertools import zip_longest

from tdr import hosts
from tdr.hosts import Address, Endpoint
from tdr.sandbox.network import addresses, upstream
from tdr.sandbox.network.policy import Access, Network
from tdr.sandbox.network.refusals import RefusalLog, RefusedConnection
from tdr.sandbox.network.upstream import Streams, Upstream

_CONNECT_SECONDS = 30
_SECONDS_BEFORE_NEXT_ADDRESS = 4


class NotAllowed(Exception):
    """The policy refuses the connection. The message says how a person can allow it."""


@dataclass(frozen=True)
class Route:
    endpoint: Endpoint
    access: Access
    addresses: list[Address]  # each was judged, and the name is not looked up again
    upstream: Upstream | None


class Gate:
    def __init__(self, network: Network, refusals: RefusalLog, proxy_variables: Mapping[str, str]) -> None:
        self.network = network
        self._refusals = refusals
        self._proxy_variables = proxy_variables
        self.unreachable: set[Endpoint] = set()
        self._finding_more = asyncio.Lock()
        self._speak_tls: set[Endpoint] = set()

    async def route(self, endpoint: Endpoint, scheme: str = "https") -> Route:
        """Raises NotAllowed, or OSError if the host cannot be found."""
        route = await self._judge(endpoint, scheme)
        is_open = route and route.access is Access.FULL
        if not (is_open or hosts.address_of(endpoint.host) or hosts.is_loopback(endpoint.host)):
            await self._find_more()
            route = await self._judge(endpoint, scheme)
        if not route:
            raise await self.refuse(endpoint)
        return route

    async def open(self, route: Route, *, tunnel: bool = True) -> Streams:
        """To the host; or without `tunnel`, to the user's proxy if there is one. Raises OSError."""
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                if not route.upstream:
                    return await _connect(route.addresses, route.endpoint.port)
                if tunnel:
                    return await route.upstream.tunnel(route.endpoint)
                return await route.upstream.open()
        except OSError:
            self.unreachable.add(route.endpoint)
            raise

    async def refuse(self, endpoint: Endpoint) -> NotAllowed:
        refusal = RefusedConnection(endpoint, self.network.setting)
        await self._refusals.add(refusal)
        return NotAllowed(str(refusal))

    async def require_tls(self, route: Route) -> None:
        """Bytes that only begin like TLS could be commands to a database. Checking the certificate is the client's."""
        if route.endpoint in self._speak_tls:
            return
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        _, writer = await self.open(route)
        try:
            await writer.start_tls(context, server_hostname=route.endpoint.host, ssl_handshake_timeout=_CONNECT_SECONDS)
        except OSError:
            raise await self.refuse(route.endpoint) from None
        finally:
            writer.transport.abort()
        self._speak_tls.add(route.endpoint)

    async def _judge(self, endpoint: Endpoint, scheme: str) -> Route | None:
        network = self.network
        if not network.may_resolve(endpoint):
            return None
        proxy = upstream.choose_proxy(endpoint, scheme, self._proxy_variables)
        try:
            found = await resolve_host(endpoint.host)
        except OSError:
            if not proxy:
                self.unreachable.add(endpoint)
                raise
            access = network.access(endpoint, None)
            return None if access is Access.NONE else Route(endpoint, access, [], proxy)
        judged = {address: network.access(endpoint, address, self._interfaces) for address in found}
        allowed = [address for address in found if judged[address] is not Access.NONE]
        if not allowed or (proxy and allowed != found):  # the user's proxy would choose among them all
            return None
        least = Access.FETCH if Access.FETCH in judged.values() else Access.FULL
        return Route(endpoint, least, allowed, proxy)

    async def _find_more(self) -> None:
        async with self._finding_more:
            if self.network.find_more:
                more = await self.network.find_more()
                self.network = replace(self.network | more, find_more=None)

    @cached_property
    def _interfaces(self) -> list[addresses.Interface]:
        return addresses.own_interfaces()


async def _connect(choices: list[Address], port: int) -> Streams:
    for address in choices[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(_SECONDS_BEFORE_NEXT_ADDRESS):
                return await asyncio.open_connection(str(address), port)
    return await asyncio.open_connection(str(choices[-1]), port)


async def resolve_host(host: str) -> list[Address]:
    """The host's addresses, in the order in which to try them. Raises OSError."""
    if host in hosts.LOOPBACK_NAMES or host.endswith(".localhost"):
        loopbacks = [ip_address("127.0.0.1"), ip_address("::1")]
        return loopbacks[::-1] if ":" in host else loopbacks
    address = hosts.address_of(host)
    if address:
        return [address]
    rows = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    texts = [str(socket_address[0]).partition("%")[0] for *_, socket_address in rows]
    return _alternating_families([ip_address(text) for text in dict.fromkeys(texts)])


def _alternating_families(found: list[Address]) -> list[Address]:
    """IPv4 and IPv6 take turns, so that a broken one costs one wait."""
    preferred = [address for address in found if address.version == found[0].version]
    others = [address for address in found if address not in preferred]
    return [address for pair in zip_longest(preferred, others) for address in pair if address]
