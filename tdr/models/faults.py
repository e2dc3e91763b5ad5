"""The ways in which a model fails, and when a limited one may be asked again."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Literal

from tdr.errors import TdrError
from tdr.redaction import redact
from tdr.text import clip, plain

Kind = Literal[
    "transient",  # a timeout, a 5xx or a dropped connection: two more tries, the fallback, a back-off, a pause
    "unreadable",  # empty, truncated or not what was asked for: two more tries
    "overflow",  # too large a request: shrink it
    "limited",  # a rate or usage limit: a short wait, the fallback, a pause
    "unavailable",  # 401, 403, 404 or not set up: the fallback at once
    "rejected",  # something is wrong with this request, and no wait would mend it: the fallback at once
    "refused",  # the model or a content filter declined to answer: the fallback, else two more tries
]

RATE_PAUSE, USAGE_PAUSE, LONGEST_PAUSE = 60, 900, 8 * 86400
_USAGE = re.compile(
    r"usage limit|insufficient.(quota|balance|credit)|credit balance|current quota|hit your [\w ]*limit|"
    r"(hour|weekly|session) limit reached|out of (extra )?usage"
)
_OVERFLOW = re.compile(
    r"context.?(length|window|size)|(prompt|input) is too long|too many (input )?tokens|"
    r"input token count.{0,30}exceeds|maximum prompt length"
)
_TOO_LARGE = re.compile(r"request too large|required for long context|prompt tokens limit exceeded")  # also as a 429
_NO_QUOTA = re.compile(r"\blimit: 0(?![\d.]*[1-9])|quota_?(?:limit_)?value\W+0\W|\blimit 0, requested")
_DAILY_QUOTA = re.compile(r"quotaid\W+\w*perday")  # its `retryDelay` is that of the minute
_REQUESTED = re.compile(r"limit:? (\d+), requested:? ~?(\d+)")
_TOKENS_A_MINUTE = re.compile(r"(?:of (?=[\d,]+ input tokens per minute)|input_token_count, limit: )([\d,]*\d)")
_AFFORDABLE = re.compile(r"only afford (\d+)")
_PROVIDER_DOWN = re.compile(
    r"overloaded|\b5(?:0[0234]|29)\b|internal.?server|service.?unavailable|high demand|at capacity|"
    r"connection.?(?:error|refused|reset|closed)|unable to connect|stream disconnected|request timed out"
)
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms])(?:ays?|ours?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])")
_CLOCK = re.compile(
    r"(?i:(?:resets?|again|access) (?:at |on )?([\w ,-]{0,30}?\d(?:(?::\d\d){1,2}(?:\.\d+)?(?: ?[ap]m)?| ?[ap]m)))"
    r"(?: ?\(?([A-Z]\w+(?:/[\w+-]+)+|[A-Z]{3,4}(?:[+-]\d[\d:]*)?\b|Z\b|[+-]\d\d:?\d\d))?"
)
_JUST_PAST = 3600  # a limit that outlasts its stated time by less than this is late, and not tomorrow's


class UnreadableReply(Exception):
    """Raised by a reader of replies: this one is useless, for the reason given, so ask again."""


@dataclass(frozen=True)
class Size:
    """What a provider's error says of a request's size, in tokens. 0 stands for nothing said."""

    limit: int = 0
    requested: int = 0
    affordable: int = 0  # the longest reply that the account's credit buys


class ModelFailed(Exception):
    """One model could not answer. `until` is the Unix time that its server asked us to wait for."""

    def __init__(self, kind: Kind, reason: str, until: float | None = None) -> None:
        super().__init__(clip(plain(redact(reason)), 1500).strip())
        self.kind, self.until = kind, until
        self.guessed = False  # the server named no time, and `until` is TDR's own
        self.brief = False  # a limit by the second or the minute
        self.down = False  # the provider is overloaded or out of reach, as against an agent that crashed
        self.size = Size()

    @property
    def passes(self) -> bool:
        """Whether waiting may mend it."""
        return self.down or self.kind == "limited"


class AllLimited(TdrError):
    """No model can answer before `until` (Unix time)."""

    exit_status = 3

    def __init__(self, until: float, cause: str) -> None:
        super().__init__(cause)
        self.until = until


class Outage(AllLimited):
    """These models are down, and the role has no other that answers. `until` is 0 unless a server named a time."""

    def __init__(self, until: float, cause: str, models: list[str], since: float, alone: bool) -> None:
        super().__init__(until, cause)
        self.models, self.since = models, since
        self.alone = alone  # another of its models is up, and could not do this one job


class NoModelLeft(TdrError):
    """Every model failed. In an `outage` any other task would meet the same."""

    def __init__(self, cause: str, outage: bool = False) -> None:
        super().__init__(cause)
        self.outage = outage


def classify(status: int | None, message: str, headers: Mapping[str, str] = {}) -> ModelFailed:
    """A provider's error as a fault. Never give this a model's or a test's words: they may mention anything."""
    message = clip(redact(message), 4000)
    now, words = time.time(), message.lower()
    kind = _kind(status, words)
    fault = ModelFailed(kind, f"HTTP {status}: {message}" if status else message)
    if kind in ("limited", "overflow", "rejected"):
        fault.size = _size(words)
    if kind == "limited":
        _time_the_limit(fault, status, words, reset_time(headers, message, now))
    elif kind == "transient":
        asked = _moment(headers.get("retry-after", ""), now)
        fault.until = asked and min(asked, now + USAGE_PAUSE)
        fault.down = bool(status or _PROVIDER_DOWN.search(words))
    return fault


def _kind(status: int | None, words: str) -> Kind:
    size = _size(words)
    if _NO_QUOTA.search(words):
        return "rejected"
    if status == 413 or _TOO_LARGE.search(words) or size.requested > size.limit:
        return "overflow"
    if status == 402 or _USAGE.search(words):
        return "limited"
    if status == 429 or (not status and re.search("rate.?limit|too many requests", words)):
        return "limited"
    if status in (401, 403, 404):
        return "unavailable"
    if _OVERFLOW.search(words):
        return "overflow"
    if status and 400 <= status < 500 and status not in (408, 409, 425, 498, 499):
        return "rejected"
    return "transient"


def _size(words: str) -> Size:
    if sizes := _REQUESTED.search(words):
        return Size(int(sizes[1]), int(sizes[2]))
    if rate := _TOKENS_A_MINUTE.search(words):
        return Size(int(rate[1].replace(",", "")))
    if credit := _AFFORDABLE.search(words):
        return Size(affordable=int(credit[1]))
    return Size()


def _time_the_limit(fault: ModelFailed, status: int | None, words: str, reset: float | None) -> None:
    now, daily = time.time(), bool(_DAILY_QUOTA.search(words))
    fault.brief = not (status == 402 or daily or _USAGE.search(words))
    if reset and not (daily and reset < now + USAGE_PAUSE):
        fault.until = reset
    else:
        fault.until, fault.guessed = now + (RATE_PAUSE if fault.brief else USAGE_PAUSE), True


def reset_time(headers: Mapping[str, str], message: str, now: float) -> float | None:
    """When a limit lifts: by Retry-After, else the spent limits' reset headers, else the message."""
    resets = [name for name in headers if "ratelimit" in name and "reset" in name]
    spent = [name for name in resets if headers.get(name.replace("reset", "remaining")) == "0"]
    for texts in (
        [headers.get("retry-after", ""), headers.get("retry-after-ms", "") + "ms"],
        [headers[name] for name in spent or resets],
        re.findall(r"(?:again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+ ?)+)", message.lower()),
        re.findall(r"retry_?delay\W+([\d.]+s)", message.lower()),
        re.findall(r"limit reached\|(\d+)", message.lower()),
        [_dated(when, zone, now) for when, zone in _CLOCK.findall(message)],
    ):
        if moments := [moment for text in texts if (moment := _moment(text.strip(), now))]:
            return min(max(*moments, now + 1), now + LONGEST_PAUSE)
    return None


def _dated(when: str, zone: str, now: float) -> str:
    """The next "3pm" or "Oct 9, 10am" in that zone or else the machine's, in ISO form; empty if that is unclear."""
    from dateutil import parser, tz

    if not (place := tz.gettz(re.sub(r"^Z$|^(?=[+-])", "UTC", zone) or None)):
        return ""
    today = datetime.fromtimestamp(now, place).replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        moments = [parser.parse(when, default=today + timedelta(days), ignoretz=True) for days in range(-1, 9)]
    except (ValueError, OverflowError):
        return ""
    first = next((moment for moment in moments if moment.timestamp() > now - _JUST_PAST), today)
    return first.isoformat() if first.timestamp() > now else ""


def _moment(text: str, now: float) -> float | None:
    if re.fullmatch(r"\d+(\.\d+)?", text):
        number = float(text)
        if number > 1e12:  # Unix time in milliseconds
            return number / 1000
        return number if number > 1e9 else now + number
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            return parse(text).timestamp()
        except (ValueError, OverflowError):
            continue
    spans = _SPAN.findall(text)
    return now + sum(float(count) * _UNITS[unit] for count, unit in spans) if spans else None
