"""Listening on loopback."""

import os
import socket
from contextlib import suppress

import uvicorn

from tdr.errors import InputError
from tdr.service.open_home import OpenHome
from tdr.web.guard import Guard
from tdr.web.pages import Pages


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(f"Port {port} cannot be used: {cause}. To take a free one, run: tdr serve --port 0") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(opened: OpenHome, listener: socket.socket) -> tuple[uvicorn.Server, str]:
    """The server for that socket, and its address with a new token."""
    guard = Guard(Pages(opened).app(), listener.getsockname()[1])
    config = uvicorn.Config(
        guard, log_level="error", ws="none", lifespan="off", proxy_headers=False, timeout_graceful_shutdown=2
    )
    return uvicorn.Server(config), f"http://127.0.0.1:{guard.port}/?token={guard.token}"


def run_server(server: uvicorn.Server, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):
        server.run([listener])
