"""Putting a reply together from the pieces that litellm gives. A plain reply is one piece.

litellm's own assembler needs every chunk kept, at some kilobytes each, and a reply may have a hundred thousand.
"""

import re
import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from tdr.documents import Json
from tdr.models.raw_fields import RawFields
from tdr.models.reply import Reply, ToolCall

_SIGNATURE_IN_ID = "__thought__"  # litellm appends Gemini's signature to a call's id
_LEADING_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)  # signatures, in whichever field the provider has for them


class ReplyBuilder:
    def __init__(self) -> None:
        self.size = 0  # characters so far
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._calls: list[_Call] = []
        self._open_calls: dict[int | None, _Call] = {}
        self._thinking_blocks: list[Json] = []
        self._reasoning_items: list[Json] = []

    def add(self, piece: Any) -> None:
        """Take a stream's delta, or a whole message."""
        for name in ("content", "reasoning_content"):
            text = getattr(piece, name, None)
            if text:
                self._texts[name].append(text)
                self.size += len(text)
        for call in piece.tool_calls or ():
            self._add_call(call.model_dump(exclude_none=True))
        for block in getattr(piece, "thinking_blocks", None) or ():
            self._add_thinking(block)
        self._reasoning_items += map(dict, getattr(piece, "reasoning_items", None) or ())

    def _add_call(self, part: Json) -> None:
        index = part.pop("index", None)
        given_id = part.pop("id", "")
        function = part.pop("function", {})
        call = self._open_calls.get(index)
        # Some servers give each of several calls the index 0.
        another = call and function.get("name") and (index is None or given_id not in ("", call.id))
        if call is None or another:
            call = self._open_calls[index] = _Call(given_id)
            self._calls.append(call)
        call.name = call.name or function.get("name", "")
        call.arguments.append(function.get("arguments", ""))
        call.extras |= part
        self.size += len(call.arguments[-1])

    def _add_thinking(self, block: Json) -> None:
        """A block's text comes in pieces, and its signature ends it."""
        if block["type"] != "thinking":
            self._thinking_blocks.append({"type": block["type"], "data": block.get("data")})
            return
        self._texts["thinking"].append(block.get("thinking") or "")
        if block.get("signature"):
            thought = "".join(self._texts.pop("thinking"))
            self._thinking_blocks.append({"type": "thinking", "thinking": thought, "signature": block["signature"]})

    def reply(self, finish: str, raw: RawFields) -> Reply:
        text = "".join(self._texts["content"])
        if raw.ollama_text:
            text = _LEADING_THOUGHT.sub("", "".join(raw.ollama_text))
        if raw.refusal:
            text, finish = "".join(raw.refusal), "refusal"
        calls = self._tool_calls()
        parts = {
            "tool_calls": calls,
            "reasoning_content": "".join(self._texts["reasoning_content"]),
            "thinking_blocks": self._thinking_blocks,
            "reasoning_items": self._reasoning_items,
            "reasoning_details": _join_details(raw.reasoning_details),
        }
        message: Json = {"role": "assistant", "content": text or None}
        message |= {name: part for name, part in parts.items() if part}
        asked = tuple(ToolCall(call["id"], **call["function"]) for call in calls)
        return Reply(text, asked, message, finish)

    def _tool_calls(self) -> list[Json]:
        calls: dict[str, Json] = {}
        for call in self._calls:
            call_id, _, signature = call.id.partition(_SIGNATURE_IN_ID)
            if not call_id or call_id in calls:
                call_id = f"call_{secrets.token_hex(8)}"
            entry: Json = {}
            if signature:
                entry["provider_specific_fields"] = {"thought_signature": signature}
            function = {"name": call.name, "arguments": "".join(call.arguments) or "{}"}
            calls[call_id] = entry | call.extras | {"id": call_id, "type": "function", "function": function}
        return list(calls.values())


def _join_details(pieces: list[Json]) -> list[Json]:
    """OpenRouter's `reasoning_details` as a plain reply has them. A stream cuts up texts and summaries."""
    groups: list[list[Json]] = []
    for piece in pieces:
        if groups and _continues(groups[-1][-1], piece):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return [_join(group) for group in groups]


def _continues(last: Json, piece: Json) -> bool:
    same_block = all(last.get(name) == piece.get(name) for name in ("type", "index"))
    return same_block and not last.get("signature") and piece.get("type") != "reasoning.encrypted"


def _join(group: list[Json]) -> Json:
    whole = dict(group[0])
    for piece in group[1:]:
        whole |= {name: value for name, value in piece.items() if value}
    for name in ("text", "summary"):
        if isinstance(whole.get(name), str):
            whole[name] = "".join(str(piece.get(name) or "") for piece in group)
    return whole
