"""The sandbox's name server. It asks nobody: each name gets a made-up address, which later tells TDR what was meant."""

import os
import struct
from contextlib import suppress
from ipaddress import ip_network

from tdr import hosts

_MADE_UP = ip_network("198.18.0.0/15")  # set aside for benchmarks, so no real host is there
_HEADER = 12
_IPV4_QUESTION = struct.pack("!HH", 1, 1)
_ANSWER_FLAGS, _NO_SUCH_NAME = 0x8580, 3


class NameServer:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def address_for(self, host: str) -> str:
        """Raises IndexError when all are taken."""
        if hosts.address_of(host):
            return host
        if host in ("localhost", os.uname().nodename.lower()) or host.endswith(".localhost"):
            return "127.0.0.1"
        if host not in self._addresses:
            address = str(_MADE_UP[len(self._addresses) + 1])
            self._addresses[host], self._names[address] = address, host
        return self._addresses[host]

    def host_at(self, address: str) -> str:
        return self._names.get(address, address)

    def answer(self, query: bytes) -> bytes:
        """To a DNS query (RFC 1035). Only IPv4 addresses are given; b"" for what is no query."""
        labels, at = [], _HEADER
        while at < len(query) and query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]])
            at += 1 + query[at]
        question = query[_HEADER : at + 5]
        if len(query) < at + 5:
            return b""
        flags, records = _ANSWER_FLAGS | _NO_SUCH_NAME, []
        with suppress(ValueError, IndexError):
            name = hosts.canonical_host(b".".join(labels).decode("ascii"))
            if question.endswith(_IPV4_QUESTION):
                address = bytes(map(int, self.address_for(name).split(".")))
                records.append(b"\xc0\x0c" + _IPV4_QUESTION + struct.pack("!IH4s", 3600, 4, address))
            flags = _ANSWER_FLAGS
        header = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        return header + question + b"".join(records)
