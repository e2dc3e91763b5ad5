"""The sections of programs and libraries in the ELF format."""

import struct
from collections.abc import Iterator

_ELF = b"\x7fELF\x02\x01"  # of 64 bits, with the lowest byte first
_ARCHIVE = b"!<arch>\n"
_MEMBER_HEADER_BYTES = 60
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SEE_FIRST_SECTION = 0xFFFF


def sections_named(data: bytes, *names: bytes) -> Iterator[dict[bytes, list[bytes]]]:
    """For a program, or for each object of a library: the contents of its sections with these names."""
    for member in _members(data):
        if member.startswith(_ELF):
            found: dict[bytes, list[bytes]] = {name: [] for name in names}
            for name, start, size in _sections(member):
                if name in found:
                    found[name].append(member[start : start + size])
            yield found


def _members(data: bytes) -> Iterator[bytes]:
    if not data.startswith(_ARCHIVE):
        yield data
        return
    place = len(_ARCHIVE)
    while place < len(data):
        size = abs(int(data[place + 48 : place + 58]))
        place += _MEMBER_HEADER_BYTES
        yield data[place : place + size]
        place += size + size % 2


def _sections(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each one's name, start and size. An object with very many keeps their number in the first one's header."""
    (table,) = struct.unpack_from("<Q", data, 0x28)
    count, names_index = struct.unpack_from("<HH", data, 0x3C)
    first = _SECTION.unpack_from(data, table)
    if names_index == _SEE_FIRST_SECTION:
        names_index = first[6]
    headers = list(_SECTION.iter_unpack(data[table : table + (count or first[5]) * _SECTION.size]))
    names_start = headers[names_index][4]
    for header in headers:
        name_start = names_start + header[0]
        yield data[name_start : data.index(b"\0", name_start)], header[4], header[5]
