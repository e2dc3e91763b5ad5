"""One table of secret values and shapes, applied wherever text leaves TDR.

What is stored or shown to a person goes through `redact`. What is shown to a model goes through `conceal`, whose marks
differ for each secret, so that `reveal` can put them back when the model writes a file that held one.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from tdr.encoding import encode
from tdr.redaction import shapes
from tdr.redaction.learning import (
    learn,
    learn_file,
    learn_models,
    learn_settings,
    learn_text,
    learn_variables,
    mark_secret,
)
from tdr.redaction.table import TABLE, Occurrence
from tdr.redaction.values import STAND_IN, is_placeholder

__all__ = [
    "MARK",
    "STAND_IN",
    "conceal",
    "conceal_known",
    "known_in",
    "learn",
    "learn_file",
    "learn_models",
    "learn_settings",
    "learn_text",
    "learn_variables",
    "mark_secret",
    "redact",
    "redact_data",
    "reveal",
    "spans",
    "with_stand_ins",
    "without_stand_ins",
]

T = TypeVar("T")

MARK = re.compile(r"\[redacted:[0-9a-f]{8}\]")
_concealed: dict[str, str] = {}  # what each mark and stand-in stands for


def spans(text: str) -> list[tuple[int, int]]:
    """Where the secrets are, in order. Those that overlap are joined."""
    found = [(place.start, place.end) for place in (*TABLE.whole(text), *TABLE.partial(text))]
    found += [(sighting.start, sighting.end) for sighting in shapes.sightings(text)]
    return _joined(found)


def redact(text: str) -> str:
    """The text with `[redacted]` in the place of each secret. A second pass changes nothing."""
    return _replace(text, spans(text), lambda secret: "[redacted]")


def redact_data(data: T) -> T:
    """JSON data with every text redacted. Redacting its serialized form could break the syntax."""
    has_secret = spans("\n".join(set(_texts(data))))  # one long search is much quicker than many short ones
    if not has_secret:
        return data
    return cast(T, _each_text(data, functools.cache(redact)))


def conceal(text: str) -> str:
    """The text as a model may see it, with a mark such as `[redacted:5d41402a]` for each secret."""
    return _replace(text, spans(text), _mark)


def conceal_known(text: str) -> str:
    """`conceal` for a model's work that is stored for a later process.

    What only has a secret's shape, and was never hidden from the model, is its own invention. That stays, as no later
    process could put it back.
    """
    found = [(place.start, place.end) for place in TABLE.whole(text)]
    found += [(start, end) for _, start, end in shapes.sightings(text) if _was_concealed(text[start:end])]
    return _replace(text, _joined(found), _mark)


def _was_concealed(secret: str) -> bool:
    return f"[redacted:{_tag(secret.splitlines()[0])}]" in _concealed


def reveal(text: str, original: str = "") -> str:
    """What a model wrote, with the secrets back in the place of their marks.

    A mark that an earlier process made is understood if its secret is in the table, or in the `original` text.
    """
    if not MARK.search(text):
        return text
    conceal(original)
    if not _concealed.keys() >= set(MARK.findall(text)):
        conceal("\n".join(TABLE.forms()))
    return MARK.sub(lambda mark: _concealed.get(mark[0], mark[0]), text)


def known_in(text: str) -> list[Occurrence]:
    """Where a known value stands whole. One that anybody might write, as "test-secret-key", does not count."""
    places = TABLE.whole(text)
    return [place for place in places if len(place.known.value) > 16 or not is_placeholder(place.known.value)]


def with_stand_ins(text: str, places: Iterable[Occurrence] | None = None) -> str:
    """The text with a harmless word for each secret, or for those at `places`. A URL stays a URL."""
    found = spans(text) if places is None else _joined([(place.start, place.end) for place in places])
    return _replace(text, found, _stand_in)


def without_stand_ins(text: str, original: str) -> str:
    """Undo `with_stand_ins(original)` in a text that may have been edited since."""
    own = set(STAND_IN.findall(with_stand_ins(original))).difference(STAND_IN.findall(original))
    return STAND_IN.sub(lambda word: _concealed[word[0]] if word[0] in own else word[0], text)


def _stand_in(secret: str) -> str:
    word = f"withheld-by-tdr-{_tag(secret)}"
    _concealed[word] = secret
    return word


def _mark(secret: str) -> str:
    mark = f"[redacted:{_tag(secret)}]"
    _concealed[mark] = secret
    return mark


def _tag(secret: str) -> str:
    """The same in each process of one installation. Its salt keeps a provider from trying guesses against it."""
    import hashlib  # slow to import, and most commands meet no secret

    installed = os.stat(__file__)
    salted = f"{installed.st_ino} {installed.st_mtime_ns} {secret}"
    return hashlib.sha256(encode(salted)).hexdigest()[:8]


def _joined(found: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _replace(text: str, places: list[tuple[int, int]], mark: Callable[[str], str]) -> str:
    """A secret of several lines gets a mark on each, so that line numbers stay true."""
    parts = []
    done = 0
    for start, end in places:
        parts.append(text[done:start])
        parts.append(re.sub(r"[^\r\n]+", lambda line: mark(line[0]), text[start:end]))
        done = end
    parts.append(text[done:])
    return "".join(parts)


def _each_text(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, str):
        return change(data)
    if isinstance(data, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in data.items()}
    if type(data) in (list, tuple):
        return type(data)(_each_text(item, change) for item in data)
    return data


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        yield from _texts(list(data.items()))
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _texts(item)
