"""What litellm knows of models and providers, read from its data files: importing it takes seconds."""

import functools
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from tdr.documents import Json

KEYS = {
    provider: (f"{provider.upper()}_API_KEY",)
    for provider in ("openai", "deepseek", "mistral", "xai", "groq", "openrouter", "moonshot", "dashscope", "cerebras")
} | {"anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY")}


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None

    def cost(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        """`input_tokens` includes the cached ones."""
        saved = 0 if self.cached is None else (self.input - self.cached) * min(cached_tokens, input_tokens)
        return (self.input * input_tokens - saved + self.output * output_tokens) / 1e6


def file(name: str) -> Path:
    package = find_spec("litellm")
    assert package and package.origin
    return Path(package.origin).with_name(f"{name}_backup.json")


@functools.cache
def _data(name: str) -> Any:
    return orjson.loads(file(name).read_bytes())


def entry(name: str) -> Json:
    """litellm's facts about a model; empty if it has none."""
    models = _data("model_prices_and_context_window")
    prefix, _, rest = name.partition("/")
    bare = models.get(rest, {})
    found: Json = models.get(name) or (bare if bare.get("litellm_provider", "").startswith(prefix) else {})
    return found


def listed_price(name: str) -> Price | None:
    facts = entry(name)
    rates = [facts.get(key) for key in ("input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost")]
    if None in rates[:2] or not any(rates):  # litellm also writes 0 for a price that it does not know
        return None
    return Price(*(rate and rate * 1e6 for rate in rates))  # type: ignore[arg-type]


def provider(name: str) -> str | None:
    """Who serves a litellm name, or None if it is not one."""
    prefix, slash, rest = name.partition("/")
    if not slash:
        return entry(name).get("litellm_provider")
    if prefix in ("agent", "local") or not prefix.isascii():
        return None
    if prefix in KEYS or prefix in _data("provider_endpoints_support")["providers"]:
        return prefix if rest else None
    from tdr.models.wire import library

    return prefix if prefix.islower() and prefix in library().provider_list else None
