"""What a provider says in its own format, and litellm drops or blurs."""

import math
from dataclasses import dataclass, field
from typing import Any

from tdr.documents import Json
from tdr.models.json_values import at, objects_in, text_at

# Where an event or a whole body says why the reply ended. The first that is there counts.
_FINISH_PLACES: tuple[tuple[str | int, ...], ...] = (
    ("choices", 0, "finish_reason"),  # OpenAI's chat
    ("response", "incomplete_details", "reason"),  # OpenAI's Responses
    ("incomplete_details", "reason"),
    ("delta", "stop_reason"),  # Anthropic
    ("stop_reason",),
    ("candidates", 0, "finishReason"),  # Gemini
    ("promptFeedback", "blockReason"),
    ("done_reason",),  # Ollama
    ("stopReason",),  # Bedrock
)


@dataclass
class RawFields:
    """Gathered from the events of one stream, or from one plain body."""

    finish: str | None = None
    closed: bool = False  # the stream's end was announced
    error: Json | None = None  # the event that carried one
    cost_usd: float | None = None
    refusal: list[str] = field(default_factory=list)
    reasoning_details: list[Json] = field(default_factory=list)  # OpenRouter's, in the pieces that they came in
    ollama_text: list[str] = field(default_factory=list)  # litellm cuts a stream's text at any "<think>" in it

    def add(self, event: Json) -> None:
        for place in _FINISH_PLACES:
            if text_at(event, *place):
                self.finish = text_at(event, *place)
                break
        if event.get("error") or event.get("type") == "error":
            self.error = event
        elif at(event, "response", "error"):
            self.error = {"error": event["response"]["error"]}
        said = at(event, "choices", 0, "delta") or at(event, "choices", 0, "message")
        self.refusal += filter(None, [text_at(said, "refusal"), *_response_refusals(event)])
        self.reasoning_details += objects_in(at(said, "reasoning_details"))
        if "done" in event:
            self.ollama_text.append(text_at(event, "message", "content"))
        self._add_cost(event.get("usage"))

    def _add_cost(self, usage: Any) -> None:
        """OpenRouter's. With the user's own key for the model's maker, that maker's bill comes on top."""
        cost = at(usage, "cost")
        if not (isinstance(cost, int | float) and 0 <= cost < math.inf):
            return
        upstream = at(usage, "cost_details", "upstream_inference_cost")
        if usage.get("is_byok") and isinstance(upstream, int | float):
            cost += upstream
        self.cost_usd = cost


def _response_refusals(event: Json) -> list[str]:
    output = objects_in(at(event, "response", "output") or event.get("output"))
    return [text_at(part, "refusal") for item in output for part in objects_in(item.get("content"))]
