"""A fixture for tests in which a library might turn to an address of its own."""

import socket

import pytest

from tdr.models import ollama, workarounds


@pytest.fixture
def only_the_stand_in(server, monkeypatch):
    """Any other connection, such as to Ollama's default port, is stopped before it is made, and fails the test."""
    strays, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def require_ours(host, port):
        host = host.decode() if isinstance(host, bytes) else host
        if f"http://{host}:{port}" != server.url:
            strays.append((host, port))
            raise OSError("not the stand-in")

    monkeypatch.setattr(socket, "getaddrinfo", lambda *to, **keys: require_ours(*to[:2]) or look_up(*to, **keys))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: require_ours(*to[:2]) or connect(self, to))
    # An earlier test's server may have had this port.
    monkeypatch.setattr(workarounds, "_remembered", {})
    monkeypatch.setattr(ollama, "_shown", {})
    yield
    assert not strays
