"""Opens sockets in a sandbox's network and hands them to TDR: `python -IS joiner.py CHANNEL_FD`.

A socket stays in the network in which it was made, so TDR serves these from outside and nothing extra runs inside.
It is a process of its own because one with threads cannot join a user namespace. It imports only the standard library.
"""

import ctypes
import fcntl
import marshal
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

_GET_OWNER = 0xB701  # NS_GET_USERNS
_ATTACH_FILTER = 26


def _join(pid: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    if os.path.samestat(os.fstat(network), os.stat("/proc/self/ns/net")):
        raise OSError("it has no network of its own")
    for namespace in (fcntl.ioctl(network, _GET_OWNER), network):
        if libc.setns(namespace, 0):
            raise OSError(f"setns: {os.strerror(ctypes.get_errno())}")


def _make_every_address_local() -> None:
    """`ip route add local 0.0.0.0/0 dev lo`: a connection to any address ends in this network, where TDR sees it."""
    local_table, boot, host_scope, local_route, interface = 255, 3, 254, 2, 4
    route = struct.pack("8BI", socket.AF_INET, 0, 0, 0, local_table, boot, host_scope, local_route, 0)
    route += struct.pack("HHI", 8, interface, socket.if_nametoindex("lo"))
    new_route, request_and_create = 24, 0x401
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(route), new_route, request_and_create, 0, 0) + route)


def _answers_to_connections() -> socket.socket:
    """A socket that gets only the first answer to each attempt to connect: SYN-ACK, or the RST of a closed port."""
    skip_ip_header, load_byte, load_word, equal, keep = 0xB1, 0x50, 0x40, 0x15, 0x06
    steps = [
        (skip_ip_header, 0, 0, 0),
        (load_byte, 0, 0, 13),  # the flags
        (equal, 3, 0, 0x12),
        (equal, 0, 3, 0x14),
        (load_word, 0, 0, 4),  # the sequence number
        (equal, 0, 1, 0),
        (keep, 0, 0, 80),
        (keep, 0, 0, 0),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    watcher = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    watcher.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)))
    return watcher


def _sockets(
    proxy: tuple[str, int], resolver: tuple[str, int], direct: list[tuple[str, int]]
) -> Iterator[socket.socket]:
    """All but the first two serve only programs that ignore the proxy, and a kernel may lack what they need."""
    yield socket.create_server(proxy, backlog=1024)
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(resolver)
    yield names
    with suppress(OSError):
        _make_every_address_local()
    with suppress(OSError):
        yield _answers_to_connections()
    for host, port in direct:
        with suppress(OSError):
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            yield socket.create_server((host, port), family=family, backlog=1024)


def main(handle: int) -> None:
    channel = socket.socket(fileno=handle)
    order = b"".join(iter(lambda: channel.recv(65536), b""))
    if order:
        pid, *wanted = marshal.loads(order)
        _join(pid)
        for made in _sockets(*wanted):
            socket.send_fds(channel, [b"."], [made.fileno()])


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    except OSError as error:
        sys.exit(str(error))
    os._exit(0)
