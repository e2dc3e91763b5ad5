"""The user's own proxy, through which TDR's proxy goes out. Its login stays in this process."""

import asyncio
import base64
import ssl
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network
from urllib.parse import unquote, urlsplit

from tdr import hosts
from tdr.errors import InputError
from tdr.hosts import Endpoint

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True, repr=False)
class Upstream:
    scheme: str
    endpoint: Endpoint
    user: bytes
    password: bytes

    @property
    def speaks_http(self) -> bool:
        return self.scheme.startswith("http")

    @property
    def login_headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"Proxy-Authorization", basic_login(self.user, self.password))] if self.user else []

    async def open(self) -> Streams:
        context = ssl.create_default_context() if self.scheme == "https" else None
        return await asyncio.open_connection(self.endpoint.host, self.endpoint.port, ssl=context)

    async def tunnel(self, target: Endpoint) -> Streams:
        """Raises OSError."""
        reader, writer = await self.open()
        handshake = self._connect if self.speaks_http else self._socks
        try:
            await handshake(target, reader, writer)
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, ValueError):
            writer.close()
            raise ConnectionError(f"your proxy at {self.endpoint} gave no valid answer") from None
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def _connect(self, target: Endpoint, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines = [f"CONNECT {target} HTTP/1.1".encode(), f"Host: {target}".encode()]
        writer.write(b"\r\n".join([*lines, *map(b": ".join, self.login_headers), b"", b""]))
        _, status, *_ = (await reader.readuntil(b"\r\n\r\n")).split()
        if not 200 <= int(status) < 300:
            raise ConnectionError(f"your proxy at {self.endpoint} answered {int(status)}")

    async def _socks(self, target: Endpoint, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """RFC 1928, with the login of RFC 1929."""

        def counted(text: bytes) -> bytes:
            return bytes([len(text)]) + text

        async def ask(message: bytes, good: bytes) -> int:
            writer.write(message)
            _, answer = await reader.readexactly(2)
            if answer not in good:
                raise ConnectionError(f"your proxy at {self.endpoint} refused")
            return answer

        methods = b"\0\2" if self.user else b"\0"
        if await ask(b"\5" + counted(methods), methods):
            await ask(b"\1" + counted(self.user) + counted(self.password), b"\0")
        await ask(b"\5\1\0\3" + counted(target.host.encode()) + struct.pack("!H", target.port), b"\0")
        _, kind = await reader.readexactly(2)
        length = {1: 4, 4: 16}.get(kind) or (await reader.readexactly(1))[0]
        await reader.readexactly(length + 2)


def basic_login(user: bytes, password: bytes) -> bytes:
    return b"Basic " + base64.b64encode(user + b":" + password)


def choose_proxy(target: Endpoint, scheme: str, variables: Mapping[str, str]) -> Upstream | None:
    """The proxy that these variables name for "http" or "https". Raises OSError if it is of no known kind."""

    def value(name: str) -> str:
        return (variables.get(name) or variables.get(name.upper(), "")).strip()

    url = value(f"{scheme}_proxy") or value("all_proxy")
    exceptions = value("no_proxy").replace(",", " ").split()
    if not url or hosts.is_loopback(target.host) or any(_covers(word, target) for word in exceptions):
        return None
    with suppress(ValueError, KeyError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usual_port = _PORTS[parts.scheme]
        endpoint = Endpoint(hosts.canonical_host(parts.hostname or ""), parts.port or usual_port)
        user, password = (unquote(text or "").encode() for text in (parts.username, parts.password))
        return Upstream(parts.scheme, endpoint, user, password)
    raise ConnectionError(f"your {scheme}_proxy is not the address of an HTTP, HTTPS or SOCKS5 proxy")


def _covers(word: str, target: Endpoint) -> bool:
    """One word of no_proxy, as curl reads it: a name stands for those under it too."""
    if word == "*":
        return True
    with suppress(ValueError, InputError):
        if "/" in word:
            address = hosts.address_of(target.host)
            return address is not None and address in ip_network(word, strict=False)
        name = word.lstrip("*.")
        return hosts.parse_entry(name).matches(target) or hosts.parse_entry(f"*.{name}").matches(target)
    return False
