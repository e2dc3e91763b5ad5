"""Turning a history, which any models may have written and anybody may have edited, into one that this model takes.

Each reply carries a mark: which model wrote it, and a hash of all that was sent before it. Reasoning goes back only to
its author. Claude's is also bound to what came before, so it goes back only while the hash is the same.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from tdr.documents import Json
from tdr.encoding import encode

MARK = "tdr"
_REASONING = ("reasoning_content", "thinking_blocks", "reasoning_details", "reasoning_items")
_NO_RESULT = "This call was not run."
_NOTHING = "(nothing)"


@dataclass(frozen=True)
class Replay:
    messages: list[Json]
    mark: Json  # for the reply that follows them


def replay_messages(request: Json, *, without_reasoning: bool = False, fill_reasoning: bool = False) -> Replay:
    """A valid copy of the request's messages.

    `without_reasoning` leaves out all reasoning so far, from this request and from those that follow its reply.
    `fill_reasoning` is for the models that want a `reasoning_content` in every turn.
    """
    # The copy keeps litellm's edits out of the conversation, and lone surrogates off the wire.
    history = json.loads(encode(json.dumps(request["messages"], ensure_ascii=False)))
    author = _digest([request["model"], request.get("api_base")])
    turns = list(_turns(history))
    start = len(turns) if without_reasoning else _last_fresh_start(turns, author)
    sent: list[Json] = []
    prefix = _digest(request.get("tools"))
    for position, (message, results) in enumerate(turns):
        mark = message.pop(MARK, {})
        own = mark.get("by") == author
        stale = mark.get("after") != prefix and _is_bound(message, request["model"])
        if not own or stale or position < start:
            _drop_reasoning(message)
        if fill_reasoning and message["role"] == "assistant":
            message.setdefault("reasoning_content", " ")  # the least that DeepSeek takes
        turn = _valid_turn(message, results, rename_after=None if own else prefix)
        prefix = _digest([prefix, turn])
        sent += turn
    next_mark: Json = {"by": author, "after": prefix}
    if without_reasoning:
        next_mark["fresh"] = True
    return Replay(sent, next_mark)


def mark_cache(messages: list[Json]) -> None:
    """Anthropic caches only up to a marker: set one after the system prompt and one at the end."""
    for message in (messages[0], messages[-1]):
        if message.get("content"):
            message["cache_control"] = {"type": "ephemeral"}


def _turns(history: list[Json]) -> Iterator[tuple[Json, list[Json]]]:
    """Each message that is not a tool's result, with the results that follow it."""
    starts = [index for index, message in enumerate(history) if message["role"] != "tool"]
    for start, end in zip(starts, [*starts[1:], len(history)], strict=True):
        yield history[start], history[start + 1 : end]


def _last_fresh_start(turns: list[tuple[Json, list[Json]]], author: str) -> int:
    """The position of the author's last reply that was asked for without any earlier reasoning."""
    start = 0
    for position, (message, _) in enumerate(turns):
        mark = message.get(MARK, {})
        if mark.get("fresh") and mark["by"] == author:
            start = position
    return start


def _is_bound(message: Json, model: str) -> bool:
    """Whether the message's reasoning is valid only after the very history that it followed."""
    formats = [str(detail.get("format")) for detail in message.get("reasoning_details", ())]
    if "claude" in " ".join([model, *formats]).lower():
        return True
    is_lenient = any(name in model.lower() for name in ("gemini", "deepseek", "kimi"))
    return "thinking_blocks" in message and not is_lenient


def _drop_reasoning(message: Json) -> None:
    for name in _REASONING:
        message.pop(name, None)
    for call in message.get("tool_calls", ()):
        for name in call.keys() - {"id", "type", "function"}:
            del call[name]


def _valid_turn(message: Json, results: list[Json], rename_after: str | None) -> list[Json]:
    """The message, and then one result for each of its calls. Another model's calls get new ids."""
    calls = message.get("tool_calls", ())
    if _is_blank(message.get("content")):
        message["content"] = None if calls else _NOTHING
    contents = {result.get("tool_call_id"): result.get("content") for result in results}
    turn = [message]
    for index, call in enumerate(calls):
        content = contents.get(call["id"], _NO_RESULT)
        if rename_after:
            call["id"] = _digest([rename_after, index])[:9]  # Mistral's rule is the narrowest: nine letters or digits
        function = call["function"]
        function["name"] = re.sub(r"[^a-zA-Z0-9_-]", "_", function["name"])[:64] or "unnamed"
        function["arguments"] = _as_object(function["arguments"])
        if _is_blank(content):
            content = _NOTHING
        turn.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return turn


def _is_blank(content: object) -> bool:
    return not content or (isinstance(content, str) and content.isspace())


def _as_object(arguments: str) -> str:
    """Arguments that are a JSON object stay as they were written. The call's result says what was wrong with others."""
    try:
        return arguments if isinstance(orjson.loads(arguments), dict) else "{}"
    except ValueError:
        pass
    try:
        loose = json.loads(arguments, strict=False, parse_constant=str)  # such as with a raw line break in a string
    except (ValueError, RecursionError):
        return "{}"
    if not isinstance(loose, dict):
        return "{}"
    return encode(json.dumps(loose, ensure_ascii=False)).decode()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
