"""Serving one connection from the sandbox: as an HTTP proxy, or for a program that connects directly."""

import asyncio
import hmac
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from tdr import hosts
from tdr.hosts import Endpoint
from tdr.sandbox.network.gate import Gate, NotAllowed, Route
from tdr.sandbox.network.peer import CHUNK_BYTES, Peer, relay
from tdr.sandbox.network.policy import Access

_TLS_HANDSHAKE = b"\x16"
_HOP_HEADERS = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"proxy-authenticate")
_CLOSE = (b"Connection", b"close")


async def serve_proxy(gate: Gate, client: Peer, login: bytes = b"") -> None:
    """One request a connection, so that what follows it can go to no other host."""
    try:
        request = await client.receive()
        if not isinstance(request, h11.Request):
            return
        if login and not hmac.compare_digest(dict(request.headers).get(b"proxy-authorization", b""), login):
            await _answer(client, 407, "This proxy is another run's.", (b"Proxy-Authenticate", b'Basic realm="tdr"'))
        elif request.method == b"CONNECT":
            await _connect(gate, client, request)
        else:
            await _forward(gate, client, request)
    except NotAllowed as refusal:
        await _answer(client, 403, str(refusal))
    except (h11.ProtocolError, ValueError):
        await _answer(client, 400, "The sandbox's proxy takes CONNECT host:port, or a request for an http:// URL.")
    except OSError as error:
        await _answer(client, 502, f"The sandbox's proxy could not reach the host: {_cause(error)}.")


async def serve_direct(gate: Gate, client: Peer, endpoint: Endpoint) -> None:
    """The client takes this connection for the endpoint itself."""
    try:
        route = await gate.route(endpoint, "http" if endpoint.port == 80 else "https")
        if route.access is Access.FETCH:
            await _fetch_only(gate, client, route, b"")
        else:
            with Peer.of(*await gate.open(route), is_client=False) as server:
                await relay(client, server, b"")
    except NotAllowed as refusal:
        if endpoint.port == 80:
            await client.receive()
            await _answer(client, 403, str(refusal))


async def _connect(gate: Gate, client: Peer, request: h11.Request) -> None:
    host, port = hosts.split_port(request.target.decode())
    route = await gate.route(Endpoint(hosts.canonical_host(host), port or 443))
    if not isinstance(await client.receive(), h11.EndOfMessage):
        raise ValueError("CONNECT has a body")
    established = h11.Response(status_code=200, reason=b"Connection established", headers=[])
    if route.access is Access.FETCH:
        await client.send(established)
        await _fetch_only(gate, Peer.of(client.reader, client.writer, is_client=True), route, client.unread)
        return
    with Peer.of(*await gate.open(route), is_client=False) as server:
        await client.send(established)
        await relay(client, server, client.unread)


async def _forward(gate: Gate, client: Peer, request: h11.Request) -> None:
    url = request.target.decode()
    parts, endpoint = urlsplit(url), hosts.of_url(url)
    if parts.scheme not in ("http", "ws") or not endpoint:
        raise ValueError(url)
    authority = str(endpoint).removesuffix(":80").encode()
    path = url.partition("//")[2].removeprefix(parts.netloc)
    if not path.startswith("/"):
        path = f"/{path}"
    others = [(name, value) for name, value in request.headers.raw_items() if name.lower() != b"host"]
    direct = h11.Request(method=request.method, target=path, headers=[(b"Host", authority), *others])
    await _exchange(gate, client, await gate.route(endpoint, "http"), direct)


async def _fetch_only(gate: Gate, client: Peer, route: Route, first: bytes) -> None:
    """Serve a connection that may only download. `first` is what the client has sent already."""
    first = first or await client.reader.read(CHUNK_BYTES)
    if first.startswith(_TLS_HANDSHAKE):
        await gate.require_tls(route)
        with Peer.of(*await gate.open(route), is_client=False) as server:
            await relay(client, server, first)
        return
    client.http.receive_data(first)
    try:
        request = await client.receive()
    except h11.ProtocolError:
        raise await gate.refuse(route.endpoint) from None
    if isinstance(request, h11.Request):
        try:
            await _exchange(gate, client, route, request)
        except NotAllowed as refusal:
            await _answer(client, 403, str(refusal))


def _only_fetches(request: h11.Request) -> bool:
    headers = dict(request.headers)
    if b"upgrade" in headers and headers[b"upgrade"] != b"h2c":
        return False
    if request.method == b"POST":
        return request.target.endswith(b"/git-upload-pack") and b"?" not in request.target
    has_body = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0))
    return request.method in (b"GET", b"HEAD") and not has_body


async def _exchange(gate: Gate, client: Peer, route: Route, request: h11.Request) -> None:
    """Pass on one request and its answer, each as it comes."""
    if route.access is Access.FETCH and not _only_fetches(request):
        raise await gate.refuse(route.endpoint)
    upgrades = route.access is Access.FULL and b"upgrade" in dict(request.headers)
    headers, target = _passed_on(request.headers.raw_items(), upgrades), request.target
    if b"host" not in dict(request.headers):  # HTTP/1.0
        headers.append((b"Host", str(route.endpoint).encode()))
    if route.upstream and route.upstream.speaks_http and not upgrades:  # many allow CONNECT to port 443 alone
        streams = await gate.open(route, tunnel=False)
        headers += route.upstream.login_headers
        target = f"http://{route.endpoint}/".encode() + target.removeprefix(b"/")
    else:
        streams = await gate.open(route)
    with Peer.of(*streams, is_client=False) as server:
        await server.send(h11.Request(method=request.method, target=target, headers=headers))
        upload = asyncio.create_task(_upload(client, server))
        try:
            switched = await _download(server, client)
        finally:
            upload.cancel()
            await asyncio.wait([upload])
        if switched:
            client.writer.write(server.unread)
            await relay(client, server, client.unread)


def _passed_on(headers: Iterable[tuple[bytes, bytes]], upgrades: bool = False) -> list[tuple[bytes, bytes]]:
    rows = list(headers)
    dropped = list(_HOP_HEADERS)
    if not upgrades:
        dropped.append(b"upgrade")
    if any(name.lower() == b"transfer-encoding" for name, _ in rows):
        dropped.append(b"content-length")  # a server that believed it would take the rest for a second request
    kept = [row for row in rows if row[0].lower() not in dropped]
    return [*kept, (b"Connection", b"Upgrade") if upgrades else _CLOSE]


async def _upload(client: Peer, server: Peer) -> None:
    try:
        with suppress(OSError):  # a server may answer and close before it has read all
            event = await client.receive()
            while isinstance(event, h11.Data):
                await server.send(event)
                event = await client.receive()
            await server.send(h11.EndOfMessage())
    except h11.ProtocolError:
        server.writer.transport.abort()


async def _download(server: Peer, client: Peer) -> bool:
    """Whether the two have switched to another protocol."""
    while True:
        try:
            event = await server.receive()
        except h11.ProtocolError:
            raise ConnectionError("its answer was cut short, or was not HTTP") from None
        if isinstance(event, h11.InformationalResponse):
            await client.send(h11.InformationalResponse(status_code=event.status_code, headers=event.headers))
            if event.status_code == 101:
                return True
        elif isinstance(event, h11.Response):
            headers = _passed_on(event.headers.raw_items())
            await client.send(h11.Response(status_code=event.status_code, reason=event.reason, headers=headers))
        elif isinstance(event, h11.Data):
            await client.send(event)
        else:
            await client.send(h11.EndOfMessage())
            return False


async def _answer(client: Peer, status: int, text: str, *more: tuple[bytes, bytes]) -> None:
    """Unless an answer has begun. Programs that show only the status line get the text there too."""
    if client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        return
    line = " ".join(text.split()).encode("ascii", "backslashreplace")
    headers = [(b"Content-Type", b"text/plain"), (b"Content-Length", b"%d" % (len(line) + 1)), _CLOSE, *more]
    await client.send(h11.Response(status_code=status, reason=line, headers=headers))
    await client.send(h11.Data(line + b"\n"))
    client.writer.write_eof()
    async with asyncio.timeout(2):  # to close on an unread body would reset the connection, and lose the answer
        while await client.reader.read(CHUNK_BYTES):
            pass


def _cause(error: OSError) -> str:
    if isinstance(error, socket.gaierror):
        return "its name was not found"
    return os.strerror(error.errno) if error.errno else str(error) or "it did not answer in time"
