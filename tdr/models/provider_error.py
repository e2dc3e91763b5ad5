"""A provider's error, read from its response and named. litellm guesses statuses from words, and drops headers."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tdr.encoding import decode
from tdr.models.classify import classify_error
from tdr.models.exchange import Exchange, parse_body
from tdr.models.faults import ModelFailed, UnreadableReply
from tdr.models.json_values import at, text_at
from tdr.models.reply import MALFORMED_CALL
from tdr.text import clip

_WRAPPING = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception|Timeout)(?::| -) ?)+")
_BAD_KEY = re.compile(r"api[ _-]?key.{0,20}(not valid|invalid|expired)|(incorrect|invalid)[ _](x-)?api[ _-]?key")
_FILTER = re.compile(
    r"content[ _](filter|policy|management)|usage polic|was flagged|content exists risk|invalid_prompt"
)
_BAD_CALL = re.compile(r"tool_use_failed|(error parsing|failed to parse) tool call")
# The status that goes with an error in mid-stream, where the HTTP status has already been sent.
_STATUSES = {
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


@dataclass(frozen=True)
class ProviderError:
    status: int | None
    message: str
    headers: Mapping[str, str] = field(default_factory=dict)
    overflow: bool = False  # as litellm judges it, which knows each provider's words

    def fault(self) -> ModelFailed | UnreadableReply:
        """What this error means for the call."""
        words = self.message.lower()
        said = f"HTTP {self.status}: {self.message}"
        if _BAD_CALL.search(words):
            return UnreadableReply(MALFORMED_CALL)
        if self.status == 401 or (self.status in (400, 403) and _BAD_KEY.search(words)):
            return ModelFailed("unavailable", f"the API key was not accepted. {said}")
        if self.status in (400, 403) and _FILTER.search(words):
            return ModelFailed("refused", f"the provider's content filter refused the request. {said}")
        fault = classify_error(self.status, self.message, self.headers)
        if fault.kind in ("rejected", "transient") and self.overflow:
            overflow = ModelFailed("overflow", str(fault))
            overflow.http_status = fault.http_status
            return overflow
        return fault


def read_error(exchange: Exchange, error: Exception | None) -> ProviderError:
    """Why a call failed: by the response if it says, and else by what litellm raised."""
    overflow = type(error).__name__ == "ContextWindowExceededError"
    if exchange.raw.error:
        event = exchange.raw.error
        return ProviderError(_status_of(event), _words(json.dumps(event).encode()), overflow=overflow)
    if exchange.status and not exchange.accepted:
        message = _words(exchange.body) or "no reason given"
        return ProviderError(exchange.status, message, exchange.response.headers, overflow)
    message = _WRAPPING.sub("", str(error)).partition("\nTraceback")[0] or type(error).__name__
    if exchange.accepted:
        cause = message if error else "it gave no finish reason"
        return ProviderError(None, _broken(exchange, cause))
    status = getattr(error, "status_code", None)
    if status not in (400, 401, 403, 404, 429):
        status = None
    return ProviderError(status, message, overflow=overflow)


def _broken(exchange: Exchange, cause: str) -> str:
    if exchange.body.startswith(b"<"):
        return f"the server answered with a web page: {_words(exchange.body)}"
    if exchange.asked_for_stream and not exchange.plain:
        return f"the connection dropped before the reply was whole: {cause}"
    return f"the server's answer cannot be read: {cause}"


def _status_of(event: dict[str, object]) -> int | None:
    error = event.get("error", event)
    code = str(at(error, "code"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return _STATUSES.get(code) or _STATUSES.get(text_at(error, "type"))


def _words(body: bytes) -> str:
    """The message first, for people. The rest may say which limit was met, and when it lifts."""
    error = parse_body(body) or {}
    if isinstance(error.get("error"), dict):
        error = error["error"]
    for name in ("message", "error", "detail"):
        message = text_at(error, name)
        if not message:
            continue
        rest = {key: value for key, value in error.items() if key != name and value}
        if rest:
            message += " " + json.dumps(rest, ensure_ascii=False)
        return clip(message, 4000)
    return clip(decode(body).strip(), 4000)
