"""Listening on loopback, and letting in only the browser that was given the token."""

import os
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tdr.errors import InputError
from tdr.service.project import Project
from tdr.web.pages import Pages

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),  # with no-referrer, a form's Origin would be "null"
    (b"x-content-type-options", b"nosniff"),
]


@dataclass(frozen=True)
class Guard:
    """Stands before every route. Host stops DNS rebinding; Origin stops other pages, also those of other ports."""

    app: ASGIApp
    port: int
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, cookie, headers = Request(scope), f"tdr-{self.port}", list(_HEADERS)
        host, app = request.headers.get("host", "").lower(), self.app
        name, _, port = host.partition(":")
        remembered = self._is_token(request.cookies.get(cookie, ""))
        if name not in ("127.0.0.1", "localhost") or (port or "80") != str(self.port):
            app = PlainTextResponse(f"This page answers only as 127.0.0.1:{self.port} or localhost:{self.port}.", 403)
        elif request.headers.get("origin", f"http://{host}") != f"http://{host}":
            app = PlainTextResponse("This request came from another site.", 403)
        elif not remembered and not self._is_token(request.query_params.get("token", "")):
            app = PlainTextResponse("Open the whole address that tdr serve printed. It is new at each start.", 403)
        elif not remembered:
            headers.append((b"set-cookie", f"{cookie}={self.token}; HttpOnly; Path=/; SameSite=Strict".encode()))
        request.state.token = "" if remembered else self.token  # for the links of a client that keeps no cookies

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *headers]
            await send(message)

        await app(scope, receive, with_headers)

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self.token.encode())


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(f"Port {port} cannot be used: {cause}. To take a free one, run: tdr serve --port 0") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def prepare(project: Project, listener: socket.socket) -> tuple[uvicorn.Server, str]:
    """The server for that socket, and its address with a new token."""
    guard = Guard(Pages(project).app(), listener.getsockname()[1], secrets.token_hex(24))
    config = uvicorn.Config(
        guard, log_level="error", ws="none", lifespan="off", proxy_headers=False, timeout_graceful_shutdown=2
    )
    return uvicorn.Server(config), f"http://127.0.0.1:{guard.port}/?token={guard.token}"


def run(server: uvicorn.Server, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):
        server.run([listener])
