"""Which of the secrets in a file's text count against a change, and how gravely."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tdr.languages.paths import role_of
from tdr.redaction import MARK, STAND_IN, known_in, shapes

_PLACEHOLDER = re.compile(r"EXAMPLE|(?i:x{12}|your[-_])")
_SAMPLE_WORDS = ("example", "sample", "template")
_HOST = re.compile(r"@(\[[\w:]{1,45}\]|[\w.-]{0,255})")
_LOCAL_HOST = re.compile(r"127(\.\d+){3}|0\.0\.0\.0|\[::1\]|[\w-]+|.*\.(localhost|test|invalid)|host\.docker\.internal")
_EXAMPLE_HOST = re.compile(r"|(.*\.)?example(\.(com|org|net))?")  # empty where a variable gives it


class Secret(NamedTuple):
    path: str
    line: int
    kind: str  # for a message: "a Stripe key"
    value: str
    rejects: bool = True  # or else it needs approval
    is_token: bool = False  # of a certain shape, and not known by its value


def secrets_in(text: str, path: str) -> list[Secret]:
    """In the order of their lines, and one for each place."""
    found = []
    line, counted, covered = 1, 0, 0  # `line` is that of the offset `counted`; the last place ended at `covered`
    for start, end, secret in sorted(_places(text, path), key=lambda place: (place[0], not place[2].rejects)):
        if start >= covered:
            line += text.count("\n", counted, start)
            counted, covered = start, end
            found.append(secret._replace(line=line))
    return found


def _places(text: str, path: str) -> Iterator[tuple[int, int, Secret]]:
    for place in known_in(text):
        yield place.start, place.end, Secret(path, 0, f"a secret ({place.known.source})", place.known.value)
    for mark in (*STAND_IN.finditer(text), *MARK.finditer(text)):
        yield *mark.span(), Secret(path, 0, f"a secret, for which TDR has put {mark[0]}", mark[0])
    yield from _places_by_shape(text, path)


def _places_by_shape(text: str, path: str) -> Iterator[tuple[int, int, Secret]]:
    is_sample = role_of(path) in ("docs", "test") or any(word in path for word in _SAMPLE_WORDS)
    for shape, start, end in shapes.sightings(text):
        value = text[start:end]
        if shape is shapes.PRIVATE_KEY:
            value = _longest_line(value)
            start = text.rfind("BEGIN ", 0, start)
        if shape is shapes.URL_PASSWORD:
            host = _host(text, end)
            if not _is_for_trying_out(value, host, is_sample):
                kind = f"{shape.kind} of {host}" if host else shape.kind
                yield start, end, Secret(path, 0, kind, f":{value}@", rejects=False)
        elif shape.certainty == "certain" and not (is_sample and _PLACEHOLDER.search(value)):
            yield start, end, Secret(path, 0, shape.kind, value, is_token=True)


def _longest_line(key: str) -> str:
    """It stands for a private key, however that is quoted or indented."""
    without_escapes = re.sub(r"\\+[rn]", " ", key)
    lines: list[str] = re.findall(r"[A-Za-z0-9+/=]+", without_escapes)
    return max(reversed(lines), key=len)


def _host(text: str, at: int) -> str:
    match = _HOST.match(text, at)
    return match[1].lower() if match else ""


def _is_for_trying_out(password: str, host: str, is_sample: bool) -> bool:
    """A password that a person made up for a local service or an example, and not one that a tool generated."""
    looks_generated = len(password) >= 10 and len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]", password)) >= 3
    if is_sample and host in ("localhost", "127.0.0.1", "[::1]"):
        return True
    if looks_generated:
        return False
    return bool(_LOCAL_HOST.fullmatch(host) or (is_sample and _EXAMPLE_HOST.fullmatch(host)))
