"""Between bytes and text. TDR reads all text as UTF-8, and never fails on a byte or a character that does not fit."""

from pathlib import Path

_READING = "utf-8-sig"  # UTF-8, less the byte order mark that Windows editors put first


def decode(content: bytes) -> str:
    return content.decode(_READING, errors="replace")


def encode(text: str) -> bytes:
    """Half of a surrogate pair, which JSON can hold and UTF-8 cannot, becomes a question mark."""
    return text.encode(errors="replace")


def read_text(file: Path, limit: int = -1) -> str:
    """Its first `limit` characters, with every kind of line ending as a newline."""
    with file.open(encoding=_READING, errors="replace") as stream:
        return stream.read(limit)
