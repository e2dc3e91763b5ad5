"""The entries of a `hosts` list, and the one spelling in which hosts are compared."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from tdr.errors import InputError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
EVERYTHING = "*"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")  # one place, as people and programs write it

_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NUMBERS = re.compile(r"((0x[0-9a-f]*|\d+)\.)*(0x[0-9a-f]*|\d+)")
_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "ssh": 22, "git": 9418}
_FORMS = '"example.com", "*.example.com", "localhost:8080", "[::1]:8080" or "*"'


@dataclass(frozen=True, order=True)
class Endpoint:
    host: str  # as `canonical_host` gives it
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class HostEntry:
    pattern: str  # a canonical host, or "*." and a name
    port: int | None = None  # None for any

    @property
    def is_wildcard(self) -> bool:
        return self.pattern.startswith("*.")

    def matches(self, endpoint: Endpoint) -> bool:
        if self.port not in (None, endpoint.port):
            return False
        if self.is_wildcard:
            return endpoint.host.endswith(self.pattern[1:])
        if self.pattern in LOOPBACK_NAMES:
            return endpoint.host in LOOPBACK_NAMES
        return endpoint.host == self.pattern


def address_of(host: str) -> Address | None:
    """None for a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return host in LOOPBACK_NAMES or host.endswith(".localhost") or bool(address and address.is_loopback)


def canonical_host(host: str) -> str:
    """A name in lower-case ASCII without its final dot, or an address in its usual form. Raises ValueError."""
    if ":" in host:
        address = ipaddress.IPv6Address(host[1:-1] if host.startswith("[") and host.endswith("]") else host)
        if address.scope_id:
            raise ValueError(host)
        return str(address.ipv4_mapped or address)
    name = _ascii(host).removesuffix(".")
    if _NUMBERS.fullmatch(name):  # 127.1, 0x7f000001 and 2130706433 are addresses to the resolver
        try:
            return socket.inet_ntoa(socket.inet_aton(name))
        except OSError:
            raise ValueError(host) from None
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise ValueError(host)
    return name


def _ascii(name: str) -> str:
    if name.isascii():
        return name.lower()
    import idna

    return idna.encode(name, uts46=True).decode()


def split_port(text: str) -> tuple[str, int | None]:
    """The host and the port of `host`, `host:port`, `[address]:port` or a bare IPv6 address. Raises ValueError."""
    host, _, port = text.rpartition(":")
    if ":" not in text or (":" in host and not host.endswith("]")):
        return text, None
    if not (port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise ValueError(text)
    return host, int(port)


def of_url(url: str) -> Endpoint | None:
    """Where a URL leads; None if it names no host. Its scheme may have a prefix, as `git+https` has."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _PORTS.get(parts.scheme.rpartition("+")[2])
        return Endpoint(canonical_host(parts.hostname), port) if parts.hostname and port else None
    except ValueError:
        return None


def parse_entry(text: str) -> HostEntry:
    """An entry other than "*". Raises InputError."""
    text = text.strip()
    try:
        host, port = split_port(text)
        name = canonical_host(host.removeprefix("*."))
        if not host.startswith("*."):
            return HostEntry(name, port)
        if address_of(name) is None:
            return HostEntry(f"*.{name}", port)
    except ValueError:
        pass
    meant = of_url(text)
    advice = f'Write "{meant}"' if meant else f"Write it like {_FORMS}"
    shown = text.rpartition("@")[2][:200]  # without a URL's password
    raise InputError(f'"hosts" has {shown!r}, which is not a host. {advice}.')


def describe_bad_entry(text: str) -> str | None:
    """What is wrong with an entry, as a message."""
    try:
        if text.strip() != EVERYTHING:
            parse_entry(text)
    except InputError as error:
        return str(error)
    return None


def require_valid(entries: Iterable[str], lead: str) -> None:
    """Raise InputError, with a message that starts with `lead`, for the first entry that is wrong."""
    for problem in filter(None, map(describe_bad_entry, entries)):
        raise InputError(f"{lead} {problem}")
