"""What a model can do: as the user's settings say, else as its server says, else as litellm's table says."""

from dataclasses import dataclass, field
from typing import Literal

from tdr.documents import Json
from tdr.models import catalog, local, ollama
from tdr.models.spec import ModelSpec
from tdr.models.workarounds import least_reply_room

Style = Literal["tools", "files", "agent"]

UNKNOWN_CONTEXT = 32_000


@dataclass(frozen=True)
class ModelLimits:
    style: Style
    context_tokens: int  # the most that a prompt may hold
    output_tokens: int | None  # the longest reply, if that is known
    options: Json = field(default_factory=dict)  # what a request must carry for these to hold
    window: int | None = None  # what the prompt and the reply may hold together, if that is known
    longest_window: int | None = None  # what the model could be given, if TDR gives it less
    style_is_guess: bool = False

    def reply_room(self, prompt_tokens: int) -> int | None:
        """Many servers refuse a request whose prompt and longest reply would not fit together."""
        return self.window and max(self.window - prompt_tokens, least_reply_room(self.window))


async def limits_of(spec: ModelSpec) -> ModelLimits:
    if ollama.serves(spec.route):
        return await _of_ollama(spec)
    if spec.is_agent:
        return ModelLimits("agent", spec.context_tokens or UNKNOWN_CONTEXT, None)
    if spec.is_local:
        context = spec.context_tokens or local.CONTEXT_TOKENS
        return ModelLimits(spec.style or "files", context, spec.max_tokens or local.REPLY_TOKENS, window=context)
    return _of_listed(spec)


def _of_listed(spec: ModelSpec) -> ModelLimits:
    facts = catalog.entry(spec.options.get("base_model") or spec.route)
    window = spec.context_tokens or facts.get("max_input_tokens")
    style = _style(spec, bool(facts.get("supports_function_calling")))
    output_tokens = spec.max_tokens or facts.get("max_output_tokens")
    guess = not spec.style and facts.get("supports_function_calling") is None
    return ModelLimits(style, int(window or UNKNOWN_CONTEXT), output_tokens, window=window, style_is_guess=guess)


def _style(spec: ModelSpec, calls_tools: bool) -> Style:
    if spec.style:
        return spec.style
    return "tools" if calls_tools else "files"


async def _of_ollama(spec: ModelSpec) -> ModelLimits:
    shown = await ollama.show(spec.route, spec.access.base or "", spec.key)
    if shown is None:
        facts = catalog.entry(f"ollama/{spec.route.partition('/')[2]}")
        shown = ollama.ModelInfo(bool(facts.get("supports_function_calling")), facts.get("max_input_tokens"), None)
        longest = None
    else:
        longest = shown.longest_context
    wanted = spec.options.get("num_ctx")
    if not (isinstance(wanted, int) and wanted > 0):
        wanted = spec.context_tokens or shown.context
    window = min(wanted, longest or wanted)  # Ollama would lower it so, and not say
    return ModelLimits(
        style=_style(spec, shown.tools),
        context_tokens=window - least_reply_room(window),
        output_tokens=spec.max_tokens,
        options={"num_ctx": window},
        window=window,
        longest_window=longest if longest and longest > window else None,
    )
