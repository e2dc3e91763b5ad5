"""The counters that an instrumented program writes: LLVM's raw profile, as its InstrProfData.inc lays it out."""

import struct
from collections.abc import Iterator

FunctionKey = tuple[int, int]  # the hashes of its name and of its body

_MAGIC = 0xFF6C70726F667281
_FIRST_FIELDS = ("magic", "version", "ids_size", "functions", "padding", "counters", "padding_after")
_WITH_BITMAPS = (*_FIRST_FIELDS, "bitmap_size", "padding_last", "names_size", "delta", "bitmap_delta", "names_delta")
# By version: the fields of the header, and a function's name, body, place of its counters and number of them.
_FORMATS = {
    8: ((*_FIRST_FIELDS, "names_size", "delta", "names_delta", "kinds"), struct.Struct("<QQq16xI4x")),
    9: ((*_WITH_BITMAPS, "kinds"), struct.Struct("<QQq24xI12x")),
    10: ((*_WITH_BITMAPS, "tables", "table_names_size", "kinds"), struct.Struct("<QQq24xI12x")),
}


def read_profile(data: bytes) -> Iterator[tuple[FunctionKey, tuple[int, ...]]]:
    """Each function's counters. Raises ValueError or struct.error for what is no profile of a known version."""
    magic, version = struct.unpack_from("<QI", data)
    if magic != _MAGIC or version not in _FORMATS:
        raise ValueError(f"a profile of version {version}")
    fields, record = _FORMATS[version]
    header = dict(zip(fields, struct.unpack_from(f"<{len(fields)}q", data), strict=True))
    records_start = 8 * len(fields) + header["ids_size"]
    records_end = records_start + header["functions"] * record.size
    counters_start = records_end + header["padding"]
    for index, (name, body, place, count) in enumerate(record.iter_unpack(data[records_start:records_end])):
        offset = place + index * record.size - header["delta"]  # `place` counts from the record itself
        yield (name, body), struct.unpack_from(f"<{count}Q", data, counters_start + offset)
