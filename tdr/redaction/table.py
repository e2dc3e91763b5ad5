"""The secret values that this process knows, and where a text holds them."""

import os
import re
import threading
from collections.abc import Iterator
from typing import NamedTuple

from tdr.redaction import values

_ANCHOR = 8  # so much of a value's start or end must be left for a clipped one to be found
_LONG_PIECE = 20  # a piece of this length needs no sign of a cut beside it
_CUT_AFTER = re.compile(r"\.\.\.|…|\n\[\.\.\. ")
_CUT_BEFORE = ("...", "…", "...]\n")


class KnownSecret(NamedTuple):
    value: str
    source: str  # as a message names it: 'DB_PASSWORD in "env"'


class Occurrence(NamedTuple):
    start: int
    end: int
    known: KnownSecret


class Table:
    """It only grows, since a token that was replaced may still stand in a log. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        self._seen: set[tuple[str, str]] = set()
        self._forms: dict[str, KnownSecret] = {}  # replaced, never changed, so that a search needs no lock
        self._plain_words: dict[str, tuple[re.Pattern[str], KnownSecret]] = {}
        self._passwords: list[KnownSecret] = []  # the plain words that are passwords, and not yet hidden everywhere
        self._marked: set[str] = set()
        self._environment: dict[bytes, bytes] = {}

    def add(self, value: str, source: str, name: str = "") -> None:
        """A value that is a plain word is hidden only after its `name` or "password", and in a URL's login."""
        value = value.strip()
        with self._lock:
            if (value, name) in self._seen:
                return
            self._seen.add((value, name))
            if values.is_harmless(value):
                return
            known = KnownSecret(value, source)
            if values.is_distinctive(value):
                self._add_distinctive(known)
            else:
                self._add_plain_word(known, name)

    def _add_distinctive(self, known: KnownSecret) -> None:
        lines = [line.strip() for line in known.value.splitlines()]
        random_lines = [line for line in lines if values.looks_random(line)]
        self._forms = dict.fromkeys([*values.forms(known.value), *random_lines], known) | self._forms

    def _add_plain_word(self, known: KnownSecret, name: str) -> None:
        label = "(?i:password|passwd|pwd)"
        if name:
            label = f"{re.escape(name)}|{label}"
        word = re.escape(known.value)
        after_label = rf"(?:{label})[\"'\]]{{0,2}} ?[=:] ?[\"']?({word})(?![\w.(\[])"
        in_url = f":({word})@"
        pattern = re.compile(f"{after_label}|{in_url}")
        self._plain_words = self._plain_words | {f"{name}={known.value}": (pattern, known)}
        if values.is_plain_password(name, known.value):
            self._passwords.append(known)

    def plain_passwords(self) -> list[KnownSecret]:
        self._follow_environment()
        return list(self._passwords)

    def hide_everywhere(self, known: KnownSecret) -> None:
        """For one of `plain_passwords` that turns out to mean nothing else here."""
        with self._lock:
            self._passwords = [other for other in self._passwords if other != known]
            self._forms = dict.fromkeys(values.forms(known.value), known) | self._forms

    def add_variable(self, name: str, value: str, source: str, *, secret: bool = False) -> None:
        """The value if its name or `secret` says that it is one, and under any name the passwords within it."""
        for password in values.inside(value):
            self.add(password, source)
        if re.fullmatch(r"\s*[\w+.:-]+://\S+\s*", value):
            if secret or values.is_secret_name(name) or "HOOK" in name.upper():
                for token in values.url_tokens(value):
                    self.add(token, source)
        elif secret or values.is_secret_name(name):
            self.add(re.sub(r"(?i)^\s*(?:Bearer|Basic|Token) +", "", value), source, name)

    def mark(self, variable: str) -> None:
        with self._lock:
            if variable not in self._marked:
                self._marked.add(variable)
                self._environment = {}

    def _follow_environment(self) -> None:
        current: dict[bytes, bytes] = os.environ._data  # type: ignore[attr-defined]  # decoding it costs 50 times more
        with self._lock:
            if current != self._environment:
                self._environment = dict(current)
                for raw_name, raw_value in self._environment.items():
                    name, value = os.fsdecode(raw_name), os.fsdecode(raw_value)
                    secret = name in self._marked and values.may_be_key(name, value)
                    self.add_variable(name, value, f"the variable {name}", secret=secret)

    def forms(self) -> list[str]:
        self._follow_environment()
        return list(self._forms)

    def whole(self, text: str) -> Iterator[Occurrence]:
        """Where a distinctive value stands whole, in any of its forms."""
        self._follow_environment()
        for form, known in self._forms.items():
            for start in _starts(text, form):
                end = start + len(form)
                is_within_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
                if len(form) >= _ANCHOR or not is_within_word:
                    yield Occurrence(start, end, known)

    def partial(self, text: str) -> Iterator[Occurrence]:
        """Where a plain word stands as a password, and where a value has lost its start or its end."""
        for pattern, known in self._plain_words.values():
            if known.value in text:
                for match in pattern.finditer(text):
                    yield Occurrence(*match.span(match.lastindex or 0), known)
        for form, known in self._forms.items():
            if form == known.value and len(form) > _ANCHOR and "\n" not in form:
                yield from _heads(text, known)
                yield from _tails(text, known)


def _starts(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


def _heads(text: str, known: KnownSecret) -> Iterator[Occurrence]:
    """Where the value's start stands without its end."""
    value = known.value
    end = 0
    for start in _starts(text, value[:_ANCHOR]):
        if start < end:
            continue
        end = start + _shared_start(value, text[start : start + len(value)])
        at_line_end = text[end : end + 1] in ("", "\n")
        if _is_piece(text[start:end], bool(_CUT_AFTER.match(text, end)), at_line_end):
            yield Occurrence(start, end, known)


def _tails(text: str, known: KnownSecret) -> Iterator[Occurrence]:
    """Where the value's end stands without its start."""
    value = known.value
    last = 0
    for anchor in _starts(text, value[-_ANCHOR:]):
        end = anchor + _ANCHOR
        before = text[max(end - len(value), last) : end]
        start = end - _shared_start(value[::-1], before[::-1])
        last = end
        at_line_start = text[start - 1 : start] in ("", "\n")
        if _is_piece(text[start:end], text.endswith(_CUT_BEFORE, 0, start), at_line_start):
            yield Occurrence(start, end, known)


def _shared_start(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071  # they are no paths


def _is_piece(piece: str, at_cut: bool, at_edge: bool) -> bool:
    """`postgres` at the end of a line is not what is left of `postgres-4f9a`."""
    if at_cut or len(piece) >= _LONG_PIECE:
        return True
    return at_edge and any(map(str.isdigit, piece)) and any(map(str.isalpha, piece))


TABLE = Table()
