"""Which counter belongs to which piece of source: LLVM's "Code Coverage Mapping Format", from its version 6."""

import hashlib
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tdr.languages.rust.coverage.objects import sections_named
from tdr.languages.rust.coverage.profile import FunctionKey

_FILES, _FUNCTIONS = b"__llvm_covmap", b"__llvm_covfun"
_FILES_HEADER = struct.Struct("<IIII")
_FUNCTION_HEADER = struct.Struct("<QIQQ")
_ZERO, _COUNTER, _DIFFERENCE = 0, 1, 2  # the lowest two bits of a count; 3 is a sum
_BRANCH = 4 << 3
_GAP = 1 << 31


@dataclass(frozen=True)
class CodeRegion:
    path: str
    first: int  # line
    last: int
    count: int  # encoded: zero, a counter or an expression


@dataclass(frozen=True)
class FunctionMapping:
    key: FunctionKey
    expressions: list[tuple[int, int]]
    regions: list[CodeRegion]

    def value(self, count: int, counters: Sequence[int]) -> int:
        """How often a region ran. Expressions can nest deeper than Python's calls may."""
        total, waiting = 0, [(count, 1)]
        while waiting:
            count, sign = waiting.pop()
            kind, index = count & 3, count >> 2
            if kind == _COUNTER:
                total += sign * sum(counters[index : index + 1])
            elif kind != _ZERO:
                left, right = self.expressions[index]
                waiting += [(left, sign), (right, -sign if kind == _DIFFERENCE else sign)]
        return total


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._place = 0

    def number(self) -> int:
        """In LEB128."""
        value = shift = 0
        while True:
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def take(self, size: int) -> bytes:
        self._place += size
        return self._data[self._place - size : self._place]


def read_mappings(product: bytes) -> Iterator[FunctionMapping]:
    """Of a program or a library. Raises ValueError, LookupError, struct.error or zlib.error if it is malformed."""
    for sections in sections_named(product, _FILES, _FUNCTIONS):
        files = dict(each for section in sections[_FILES] for each in _file_lists(section))
        for section in sections[_FUNCTIONS]:
            yield from _functions(section, files)


def _file_lists(section: bytes) -> Iterator[tuple[int, list[str]]]:
    """Each with the hash by which functions refer to it."""
    place = 0
    while place + _FILES_HEADER.size <= len(section):
        _, size, _, _ = _FILES_HEADER.unpack_from(section, place)
        place += _FILES_HEADER.size
        encoded = section[place : place + size]
        digest = hashlib.md5(encoded, usedforsecurity=False).digest()
        yield int.from_bytes(digest[:8], "little"), _paths(_Reader(encoded))
        place = _aligned(place + size)


def _paths(reader: _Reader) -> list[str]:
    """The first is the folder from which the others count."""
    count, _, compressed_size = reader.number(), reader.number(), reader.number()
    if compressed_size:
        reader = _Reader(zlib.decompress(reader.take(compressed_size)))
    paths = [os.fsdecode(reader.take(reader.number())) for _ in range(count)]
    return [os.path.normpath(os.path.join(paths[0], path)) for path in paths]


def _functions(section: bytes, files: dict[int, list[str]]) -> Iterator[FunctionMapping]:
    place = 0
    while place + _FUNCTION_HEADER.size <= len(section):
        name, size, body, file_list = _FUNCTION_HEADER.unpack_from(section, place)
        place += _FUNCTION_HEADER.size
        reader = _Reader(section[place : place + size])
        paths = [files[file_list][reader.number()] for _ in range(reader.number())]
        expressions = [(reader.number(), reader.number()) for _ in range(reader.number())]
        regions = [region for path in paths for region in _regions(reader, path)]
        yield FunctionMapping((name, body), expressions, regions)
        place = _aligned(place + size)


def _regions(reader: _Reader, path: str) -> Iterator[CodeRegion]:
    """Only those of code. The others mark a branch, an expanded macro or a gap."""
    line = 0
    for _ in range(reader.number()):
        count = reader.number()
        if count == _BRANCH:
            reader.number()
            reader.number()
        lines_on, _, more_lines, last_column = (reader.number() for _ in range(4))
        line += lines_on
        is_code = count == _ZERO or count & 3 != _ZERO
        if is_code and not last_column & _GAP:
            yield CodeRegion(path, line, line + more_lines, count)


def _aligned(place: int) -> int:
    return place + -place % 8
