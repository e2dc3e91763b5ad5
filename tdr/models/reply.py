"""A model's reply and what it used, in no provider's format."""

import json
from dataclasses import dataclass

from tdr.documents import Json
from tdr.encoding import encode
from tdr.models.faults import ModelFailed, UnreadableReply
from tdr.text import one_line

# Why a reply ended, in the providers' own words, in lower case. Any other word is an ordinary end.
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "continuation", "pause_turn"}
_WINDOW_FULL = {"model_context_window_exceeded", "model_length"}
_FILTERED = {"content_filter", "content_filtered", "guardrail_intervened", "sensitive", "error_toxic"}
_FILTERED |= {"safety", "recitation", "blocklist", "prohibited_content", "spii", "language", "other"}
_MALFORMED = {"malformed_function_call", "malformed_response", "malformed_tool_use", "malformed_model_output"}
_MALFORMED |= {"unexpected_tool_call", "too_many_tool_calls", "missing_thought_signature"}
_BROKEN = {"error", "network_error", "insufficient_system_resource", "abort", "aborted"}

MALFORMED_CALL = "a tool call was malformed: its arguments must be one valid JSON object"


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, which may not be JSON


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...]
    message: Json  # to append to the conversation
    finish: str = "stop"  # why it ended, in the provider's word

    @property
    def truncated(self) -> bool:
        return self.finish.lower() in _CUT_OFF

    def require_whole(self) -> None:
        """Raise UnreadableReply or ModelFailed unless the model finished, and said something."""
        fault = finish_fault(self.finish, self.text)
        if fault:
            raise fault
        if not (self.text.strip() or self.tool_calls):
            raise UnreadableReply("the reply was empty")


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # includes the cached ones
    output_tokens: int = 0  # includes reasoning
    cached_tokens: int = 0
    cost_usd: float | None = None  # as the other side reckons it
    cache_write_tokens: int = 0  # among the input tokens


def finish_fault(finish: str, text: str = "") -> UnreadableReply | ModelFailed | None:
    """What is wrong with a reply that ended for this reason."""
    word = finish.lower()
    named = f'finish reason "{one_line(finish, 60)}"'
    if word in _CUT_OFF:
        return UnreadableReply("the reply was cut off at the length limit")
    if word in _MALFORMED:
        return UnreadableReply(f"{MALFORMED_CALL} ({named})")
    if word in _WINDOW_FULL:
        return ModelFailed("overflow", f"the reply filled the context window ({named})")
    if word == "refusal":
        return ModelFailed("refused", f"the model refused to answer ({named}). {one_line(text, 300)}")
    if word in _FILTERED:
        return ModelFailed("refused", f"the provider's content filter stopped the reply ({named})")
    if word in _BROKEN:
        return ModelFailed("transient", f"the provider broke off the reply ({named})")
    return None


def count_tokens(*parts: object) -> int:
    """A generous guess, with no tokenizer."""
    return len(encode(json.dumps(parts, ensure_ascii=False))) // 3
