"""Between bytes and text. TDR reads all text as UTF-8, and never fails on a byte or a character that does not fit."""

import codecs
from pathlib import Path

_READING = "utf-8-sig"  # UTF-8, less the byte order mark that Windows editors put first
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)  # UTF-32 LE starts as UTF-16 LE does


def decode(content: bytes) -> str:
    return content.decode(_READING, errors="replace")


def decode_showing_bad_bytes(content: bytes) -> str:
    """For a reader who must see each byte that does not fit. It is written as an escape."""
    return content.decode(_READING, errors="backslashreplace")


def has_byte_order_mark(content: bytes) -> bool:
    """That of UTF-8, which `decode` drops."""
    return content.startswith(codecs.BOM_UTF8)


def without_byte_order_mark(text: str) -> str:
    """For text that something else has decoded, such as an argument that was pasted from a file."""
    return text.removeprefix("\ufeff")


def is_wide(content: bytes) -> bool:
    """Whether it starts as UTF-16 or UTF-32 text does."""
    return content.startswith(_WIDE_MARKS)


def encode(text: str) -> bytes:
    """Half of a surrogate pair, which JSON can hold and UTF-8 cannot, becomes a question mark."""
    return text.encode(errors="replace")


def read_text(file: Path, limit: int = -1) -> str:
    """Its first `limit` characters, with every kind of line ending as a newline."""
    with file.open(encoding=_READING, errors="replace") as stream:
        return stream.read(limit)
