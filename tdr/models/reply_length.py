"""The longest reply that a request allows, under whichever name its provider or the user's options give that."""

from collections.abc import Iterator
from typing import Any

from tdr.documents import Json

LEAST_THINKING = 1024  # Anthropic refuses a smaller budget, and one that is not below `max_tokens`
_LENGTHS = {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "num_predict"}
_LENGTHS |= {"maxOutputTokens", "maxTokens"}
_THINKING = {"budget_tokens", "thinking_budget", "thinkingBudget"}
_NOT_OPTIONS = {"messages", "tools", "extra_headers", "response_format"}


def asked(request: Json) -> int | None:
    """Tokens, thinking included. None if the request sets no limit."""
    return max((value for kind, value in _limits(request) if kind == "length" and value > 0), default=None)


def thinking(request: Json) -> int:
    """The tokens that are set aside for thinking."""
    return max([0, *(value for kind, value in _limits(request) if kind == "thinking")])


def limited(request: Json, tokens: int) -> Json:
    """A copy in which no reply is longer than that."""
    lowered = _lowered(request, tokens)
    return lowered if "max_completion_tokens" in lowered else {"max_tokens": tokens} | lowered


def _kind(key: str, value: Any, parent: str) -> str:
    if not isinstance(value, int | float):
        return ""
    if key in _THINKING or (parent, key) == ("reasoning", "max_tokens"):
        return "thinking"
    return "length" if key in _LENGTHS else ""


def _limits(options: Json, parent: str = "") -> Iterator[tuple[str, int]]:
    for key, value in options.items():
        kind = _kind(key, value, parent)
        if kind:
            yield kind, int(value)
        elif isinstance(value, dict) and key not in _NOT_OPTIONS:
            yield from _limits(value, key)


def _lowered(options: Json, tokens: int, parent: str = "") -> Json:
    copy = dict(options)
    for key, value in options.items():
        kind = _kind(key, value, parent)
        if kind == "length" and not 0 < value <= tokens:  # to Ollama, -1 is no limit
            copy[key] = tokens
        elif kind == "thinking" and value >= tokens:
            copy[key] = max(tokens // 2, LEAST_THINKING)
        elif isinstance(value, dict) and key not in _NOT_OPTIONS:
            copy[key] = _lowered(value, tokens, key)
    return copy
