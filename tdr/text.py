"""Making untrusted text fit for a model, a log or a terminal."""

import re
import shlex

from tdr.encoding import encode
from tdr.redaction import spans

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_SECRET = 8192


def clip(text: str, limit: int) -> str:
    """Keep about `limit` characters: the start and the end, where causes and summaries stand."""
    if len(text) <= limit:
        return text
    head = _around(text, limit // 3)[0]
    tail = _around(text, len(text) - limit + limit // 3)[1]
    return f"{text[:head]}\n[... {tail - head} characters left out ...]\n{text[tail:]}"


def _around(text: str, cut: int) -> tuple[int, int]:
    """The start and end of the secret that a cut here would halve, so that neither half is known; else the cut."""
    offset = max(cut - _LONGEST_SECRET, 0)
    for start, end in spans(text[offset : cut + _LONGEST_SECRET]):
        if offset + start < cut < offset + end:
            return offset + start, offset + end
    return cut, cut


def plain(text: str) -> str:
    """Drop terminal escapes and show other control characters as U+FFFD. Tabs and newlines stay."""
    return _CONTROL.sub("\ufffd", _ESCAPE.sub("", text.replace("\r\n", "\n")))


def one_line(text: str, limit: int = 120) -> str:
    """Plain text on one line of at most `limit` characters."""
    line = " ".join(plain(text).split(maxsplit=limit)[:limit])
    return line if len(line) <= limit else line[: _around(line, limit - 1)[0]] + "…"


def shell_word(text: str) -> str:
    """The text as one word that a person can paste into a shell, on one line whatever it holds."""
    if text.isprintable():
        return shlex.quote(text)
    escaped = "".join(map(_shell_escape, encode(text)))
    return f"$'{escaped}'"


def _shell_escape(byte: int) -> str:
    return chr(byte) if bytes([byte]).isalnum() else f"\\x{byte:02x}"


def excerpt(text: str, limit: int) -> list[str]:
    """The first lines of a reason, up to any fenced block and its lead-in, each fit for one line of a terminal."""
    prose = text
    if "\n```" in text:
        prose = text.partition("\n```")[0].rstrip("\n")
        if "\n" in prose and prose.endswith(":"):
            prose = prose.rpartition("\n")[0]
    lines = [_both_ends(line, limit) for line in prose.split("\n") if line.strip()]
    return lines if len(lines) <= 4 else [*lines[:3], f"... and {len(lines) - 3} more lines"]


def _both_ends(line: str, limit: int) -> str:
    """A long message loses its middle, since it ends with the cure."""
    line = " ".join(plain(line).split())
    if len(line) <= limit:
        return line
    head = _around(line, limit // 2)[0]
    tail = _around(line, len(line) + limit // 2 + 1 - limit)[1]
    return f"{line[:head]}…{line[tail:]}"
