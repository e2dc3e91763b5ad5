"""Where an address lies, as seen from this machine."""

import socket
from collections.abc import Collection
from contextlib import suppress
from enum import Enum, auto
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, ip_address, ip_interface, ip_network
from pathlib import Path

import psutil

from tdr.hosts import Address

Interface = IPv4Interface | IPv6Interface

_GLOBAL_UNICAST = ip_network("2000::/3")
_HOLDING_IPV4 = [ip_network(text) for text in ("64:ff9b::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "::/96")]
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
# The services that give a cloud's machines their credentials, where those are not link-local.
_METADATA = [ip_network(text) for text in ("168.63.129.16", "100.100.100.200", "fd00:ec2::/32", "fd20:ce::254")]
_LISTENING = "0A"


class AddressScope(Enum):
    PUBLIC = auto()
    PRIVATE = auto()
    MACHINE = auto()
    SPECIAL = auto()  # link-local, multicast, a cloud's metadata


def scope_of(address: Address, interfaces: Collection[Interface]) -> AddressScope:
    address = _unwrapped(address)
    if address.is_loopback or address.is_unspecified or any(address == own.ip for own in interfaces):
        return AddressScope.MACHINE
    if _is_special(address):
        return AddressScope.SPECIAL
    if _is_private(address, interfaces):
        return AddressScope.PRIVATE
    return AddressScope.PUBLIC


def _is_special(address: Address) -> bool:
    if address.is_link_local or address.is_multicast:
        return True
    return any(address in network for network in (_PROTOCOL_ASSIGNMENTS, *_METADATA))


def _is_private(address: Address, interfaces: Collection[Interface]) -> bool:
    if not address.is_global or (address.version == 6 and address not in _GLOBAL_UNICAST):
        return True
    return any(address in own.network for own in interfaces)  # with IPv6, the printer next door has a global address


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if not isinstance(address, IPv6Address) or address.is_loopback:
        return address
    if any(address in network for network in _HOLDING_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def own_interfaces() -> list[Interface]:
    found = []
    for rows in psutil.net_if_addrs().values():
        for row in rows:
            if row.family in (socket.AF_INET, socket.AF_INET6):
                address = ip_address(row.address.partition("%")[0])
                bits = int(ip_address(row.netmask)).bit_count() if row.netmask else 0
                found.append(ip_interface((address, bits or address.max_prefixlen)))
    return found


def listening_ports() -> set[int]:
    """Of this machine's TCP servers. psutil would read every process's open files to say so."""
    ports = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            _heading, *lines = Path("/proc/net", table).read_text().splitlines()
            for line in lines:
                _, local_address, _, state, *_ = line.split()
                if state == _LISTENING:
                    ports.add(int(local_address.rpartition(":")[2], 16))
    return ports
