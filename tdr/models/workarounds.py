"""Changing a request to suit a server that has refused it. A refused request costs nothing."""

import re
import time
from dataclasses import dataclass, replace
from typing import Self

from tdr.documents import Json
from tdr.models.provider_error import ProviderError

REMEMBERED_SECONDS = 600
_FEWEST_REPLY_TOKENS = 1024

_UNSUPPORTED = re.compile(r"not (yet )?(support|implement|allow)|unsupported|cannot use")
_REASONING_WANTED = re.compile(r"reasoning_content.{0,60}(passed back|is missing)|missing.{0,5}reasoning_content")
_REASONING_REFUSED = re.compile(r"signature|thinking.{0,30}block|encrypted.content|reasoning_(content|details)")
_THINKING_WANTED = re.compile(r"expected .?thinking|must start with a thinking block")
_NEED_REASONING_IN_EVERY_TURN = ("deepseek", "moonshot", "kimi")
_REPLY_LIMIT = re.compile(r"max_?(new_|output_?|completion_)?tokens|maximum tokens you|in the (completion|output)")

_remembered: dict[tuple[str, str | None], tuple["Workarounds", float]] = {}


@dataclass(frozen=True)
class Workarounds:
    """The changes that one server has shown it needs in a request."""

    # About the server, and so remembered for a while:
    no_stream: bool = False
    no_stream_options: bool = False
    rename_max_tokens: bool = False
    fill_reasoning: bool = False
    longest_reply: int | None = None
    # About one request:
    without_reasoning: bool = False
    no_thinking: bool = False
    reply_room: int | None = None

    @classmethod
    def recall(cls, request: Json) -> "Workarounds":
        known, until = _remembered.get(_server(request), (cls(), 0))
        if time.monotonic() < until:
            return known
        model = request["model"].lower()
        return cls(fill_reasoning=any(name in model for name in _NEED_REASONING_IN_EVERY_TURN))

    def remember(self, request: Json) -> None:
        lasting = replace(self, without_reasoning=False, no_thinking=False, reply_room=None)
        if lasting != self.recall(request):
            _remembered[_server(request)] = lasting, time.monotonic() + REMEMBERED_SECONDS

    def apply(self, request: Json) -> Json:
        """A copy of the request with these changes, except those to its messages, which `replay` makes."""
        changed = request | {"stream": request.get("stream", True) and not self.no_stream}
        if changed["stream"] and not self.no_stream_options:
            changed.setdefault("stream_options", {"include_usage": True})
        if self.no_thinking:
            changed.pop("thinking", None)
            changed.pop("reasoning_effort", None)
        limit_name = "max_tokens"
        if self.rename_max_tokens or "max_completion_tokens" in changed:
            limit_name = "max_completion_tokens"
        limits = [changed.pop("max_tokens", None), changed.pop("max_completion_tokens", None)]
        limits += [self.longest_reply, self.reply_room]
        if any(limits):
            changed[limit_name] = min(filter(None, limits))
        return changed

    def extended(self, error: ProviderError, sent: Json) -> Self | None:
        """These workarounds and one more, if the error asks for one that is not yet in use. Otherwise None."""
        words = error.message.lower()
        about_request = error.status in (400, 404, 405, 415, 422)
        if not (about_request or (error.status in (500, 501) and _UNSUPPORTED.search(words))):
            return None
        changes = self._for_streaming(words, sent) or self._for_reasoning(words) or self._for_length(words, sent)
        return replace(self, **changes) if changes else None

    def _for_streaming(self, words: str, sent: Json) -> Json:
        blames_options = "stream_options" in words or "include_usage" in words
        if blames_options and "stream_options" in sent and not self.no_stream_options:
            return {"no_stream_options": True, "no_stream": True}  # such a stream would not say what it cost
        if sent["stream"] and re.search(r"\bstream", words):
            return {"no_stream": True}
        return {}

    def _for_reasoning(self, words: str) -> Json:
        if _REASONING_WANTED.search(words):
            return {} if self.fill_reasoning else {"fill_reasoning": True}
        if not self.no_thinking and (_THINKING_WANTED.search(words) or "budget_tokens" in words):
            return {"no_thinking": True, "without_reasoning": True}
        if not self.without_reasoning and _REASONING_REFUSED.search(words):
            still_wanted = self.fill_reasoning and "reasoning_content" not in words
            return {"without_reasoning": True, "fill_reasoning": still_wanted}
        return {}

    def _for_length(self, words: str, sent: Json) -> Json:
        if "max_tokens" in sent and re.search(r"use .?max_completion_tokens", words):
            return {"rename_max_tokens": True}
        asked = sent.get("max_tokens") or sent.get("max_completion_tokens") or 0
        if not _REPLY_LIMIT.search(words):
            return {}
        return _lower_reply_limit(words, asked)


def _lower_reply_limit(words: str, asked: int) -> Json:
    """The server's own limit is among the numbers in its message. If none can be that, the limit is halved."""
    stated = [int(number) for number in re.findall(r"\b\d{4,9}\b", words)]
    field, fewest = "longest_reply", _FEWEST_REPLY_TOKENS
    if any(word in words for word in ("context", "input", "prompt")):
        # The reply shares its room with this prompt. When little is left, it is the prompt that must shrink.
        field, fewest = "reply_room", least_reply_room(min(stated, default=0))
    if asked <= fewest:
        return {}
    candidates = [number for number in stated if fewest <= number < asked]
    return {field: max(candidates, default=max(asked // 2, fewest))}


def least_reply_room(window: int) -> int:
    """The part of a context that a prompt must leave to the reply."""
    return max(min(window // 4, 4096), 256)


def _server(request: Json) -> tuple[str, str | None]:
    return request["model"], request.get("api_base")
