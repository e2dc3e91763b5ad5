"""When a provider's limit lifts, read from its headers or its words. Times are Unix seconds."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime

import pytimeparse2
from dateutil import parser, tz

LONGEST_PAUSE = timedelta(days=8).total_seconds()

_UNIT = r"(?:ms|[smhd]|(?:(?:milli)?sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|week|month)s?)(?![a-z])"
_IN_WORDS = (
    re.compile(rf"(?:again|retry|resets?) (?:in|after) ((?:\d[\d.]* ?{_UNIT} ?)+)"),
    re.compile(r"retry_?delay\W+([\d.]+s)"),
    re.compile(r"limit reached\|(\d+)"),
)
_CLOCK = re.compile(
    r"(?i:(?:resets?|again|access) (?:at |on )?([\w ,-]{0,30}?\d(?:(?::\d\d){1,2}(?:\.\d+)?(?: ?[ap]m)?| ?[ap]m)))"
    r"(?: ?\(?([A-Z]\w+(?:/[\w+-]+)+|[A-Z]{3,4}(?:[+-]\d[\d:]*)?\b|Z\b|[+-]\d\d:?\d\d))?"
)
_JUST_PAST = 3600  # a limit that outlasts its stated time by less than this is late, and not tomorrow's


def reset_time(headers: Mapping[str, str], message: str, now: float) -> float | None:
    """By Retry-After, else the spent limits' reset headers, else the message."""
    for texts in _mentions(headers, message, now):
        moments = [moment_of(text.strip(), now) for text in texts]
        if any(moments):
            latest = max(now + 1, *filter(None, moments))
            return min(latest, now + LONGEST_PAUSE)
    return None


def _mentions(headers: Mapping[str, str], message: str, now: float) -> Iterator[list[str]]:
    """What each source says, the most reliable first."""
    yield [headers.get("retry-after", ""), headers.get("retry-after-ms", "") + "ms"]
    resets = [name for name in headers if "ratelimit" in name and "reset" in name]
    spent = [name for name in resets if headers.get(name.replace("reset", "remaining")) == "0"]
    yield [headers[name] for name in spent or resets]
    for pattern in _IN_WORDS:
        yield pattern.findall(message.lower())
    yield [_dated(when, zone, now) for when, zone in _CLOCK.findall(message)]


def _dated(when: str, zone: str, now: float) -> str:
    """The next "3pm" or "Oct 9, 10am" in that zone or else the machine's, in ISO form; empty if that is unclear."""
    place = tz.gettz(re.sub(r"^Z$|^(?=[+-])", "UTC", zone) or None)
    if not place:
        return ""
    today = datetime.fromtimestamp(now, place).replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        moments = [parser.parse(when, default=today + timedelta(days), ignoretz=True) for days in range(-1, 9)]
    except (ValueError, OverflowError):
        return ""
    recent = [moment for moment in moments if moment.timestamp() > now - _JUST_PAST]
    if recent and recent[0].timestamp() > now:
        return str(recent[0].isoformat())
    return ""


def moment_of(text: str, now: float) -> float | None:
    """From a Unix time, a date, or a length of time from now."""
    if text.replace(".", "", 1).isdecimal():
        number = float(text)
        if number > 1e12:  # in milliseconds
            return number / 1000
        return number if number > 1e9 else now + number
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return parse(text).timestamp()
    seconds = pytimeparse2.parse(text)
    if isinstance(seconds, int | float) and seconds >= 0:  # a server that does not know may say -1
        return now + seconds
    return None
