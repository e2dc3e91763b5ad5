"""From a provider's status and words to a kind of fault."""

import re
import time
from collections.abc import Mapping

from tdr.models.faults import FaultKind, ModelFailed, Size
from tdr.models.resets import moment_of, reset_time
from tdr.redaction import redact
from tdr.text import clip

# Seconds to pause where the provider names no time
RATE_PAUSE = 60
USAGE_PAUSE = 900

_KINDS_BY_STATUS: dict[int | None, FaultKind] = {
    402: "limited",
    429: "limited",
    401: "unavailable",
    403: "unavailable",
    404: "unavailable",
}
_PASSING_CLIENT_ERRORS = (408, 409, 425, 498, 499)
_RATE = re.compile("rate.?limit|too many requests")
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


def classify_error(status: int | None, message: str, headers: Mapping[str, str] = {}) -> ModelFailed:
    """A provider's error as a fault. Never give this a model's or a test's words: they may mention anything."""
    message = clip(redact(message), 4000)
    now, words = time.time(), message.lower()
    kind = _kind(status, words)
    fault = ModelFailed(kind, f"HTTP {status}: {message}" if status else message)
    fault.http_status = status or 0
    if kind in ("limited", "overflow", "rejected"):
        fault.size = _size(words)
    if kind == "limited":
        _time_the_limit(fault, status, words, reset_time(headers, message, now))
    elif kind == "transient":
        asked = moment_of(headers.get("retry-after", ""), now)
        fault.until = asked and min(asked, now + USAGE_PAUSE)
        fault.down = bool(status or _PROVIDER_DOWN.search(words))
    return fault


def _kind(status: int | None, words: str) -> FaultKind:
    """Some words outweigh the status, since providers send a request that is too large as a rate limit."""
    size = _size(words)
    if _NO_QUOTA.search(words):
        return "rejected"
    if status == 413 or _TOO_LARGE.search(words) or size.requested > size.limit:
        return "overflow"
    if _USAGE.search(words) or (not status and _RATE.search(words)):
        return "limited"
    if status in _KINDS_BY_STATUS:
        return _KINDS_BY_STATUS[status]
    if _OVERFLOW.search(words):
        return "overflow"
    is_client_error = status in range(400, 500) and status not in _PASSING_CLIENT_ERRORS
    return "rejected" if is_client_error else "transient"


def _size(words: str) -> Size:
    """The limit and the size of the request, as far as the message gives them."""
    sizes = _REQUESTED.search(words)
    if sizes:
        return Size(limit=int(sizes[1]), requested=int(sizes[2]))
    rate = _TOKENS_A_MINUTE.search(words)
    if rate:
        return Size(limit=int(rate[1].replace(",", "")))
    credit = _AFFORDABLE.search(words)
    if credit:
        return Size(affordable=int(credit[1]))
    return Size()


def _time_the_limit(fault: ModelFailed, status: int | None, words: str, reset: float | None) -> None:
    """Set when the limit lifts: at `reset` if the provider named a time that can be believed, else by a guess."""
    now = time.time()
    daily = bool(_DAILY_QUOTA.search(words))
    fault.brief = not (status == 402 or daily or _USAGE.search(words))
    if reset and not (daily and reset < now + USAGE_PAUSE):
        fault.until = reset
        return
    pause = RATE_PAUSE if fault.brief else USAGE_PAUSE
    fault.until = now + pause
    fault.guessed = True
