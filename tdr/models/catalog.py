"""What litellm knows of models and providers, read from its data files: importing it takes seconds."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from tdr.documents import Json
from tdr.models.litellm_setup import library

_RESELLERS = ("openrouter", "bedrock", "vertex_ai", "azure", "azure_ai", "vercel_ai_gateway")
_CLOSED_MAKERS = ("anthropic", "openai", "gemini", "xai")
_MAKERS = (*_CLOSED_MAKERS, "deepseek", "mistral", "moonshot")
# For a model that is newer or older than the table: its maker, and the context and reply that its whole family has.
_FAMILIES = (
    (r"claude-[a-z]+-(\d|latest)", "anthropic", 200_000, 64_000),
    (r"claude-3-[57]", "anthropic", 200_000, 8_192),
    (r"gemini-(2-5|[3-9])", "gemini", 1_048_576, 65_536),
    (r"gpt-[5-9]", "openai", 272_000, 128_000),
)


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None


def file(name: str) -> Path:
    package = find_spec("litellm")
    assert package and package.origin
    return Path(package.origin).with_name(f"{name}_backup.json")


@functools.cache
def _data(name: str) -> Any:
    return orjson.loads(file(name).read_bytes())


def entry(name: str) -> Json:
    """litellm's facts about a model, or about the one behind a name that it does not list; empty if it has none."""
    listed = _listed(name)
    if listed.get("max_input_tokens") or "/" not in name:
        return listed
    return _of_underlying_model(name) | listed


def _listed(name: str) -> Json:
    models: dict[str, Json] = _data("model_prices_and_context_window")
    prefix, _, rest = name.partition("/")
    found = models.get(name, {})
    if found:
        return found
    found = models.get(rest, {})
    if found.get("litellm_provider", "").startswith(prefix):
        return found
    return {}


def _of_underlying_model(name: str) -> Json:
    """A price is carried over only from a model's maker to a reseller, which charges about the same."""
    seller = name.partition("/")[0]
    base_name = _base_name(name)
    if seller in ("agent", "local", "ollama", "ollama_chat"):
        return {}
    namesakes = _by_base_name().get(base_name, [])
    originals = [facts for facts in namesakes if facts["litellm_provider"] in _MAKERS]
    if originals and seller in _RESELLERS:
        return originals[0]
    if originals and originals[0]["litellm_provider"] in _CLOSED_MAKERS:  # behind a gateway
        return _abilities(originals[0])
    if namesakes and seller in _RESELLERS:
        return _of_open_weights(namesakes)
    return _of_family(seller, base_name)


def _of_open_weights(namesakes: list[Json]) -> Json:
    """Each host serves them with limits of its own, so the median is taken."""
    by_size = sorted(namesakes, key=lambda facts: facts["max_input_tokens"])
    median = by_size[(len(by_size) - 1) // 2]
    tools = any(facts.get("supports_function_calling") for facts in namesakes)
    return _abilities(median) | {"supports_function_calling": tools}


def _of_family(seller: str, base_name: str) -> Json:
    for pattern, maker, context, output in _FAMILIES:
        if seller in (*_RESELLERS, maker) and re.search(pattern, base_name):
            return {"max_input_tokens": context, "max_output_tokens": output, "supports_function_calling": True}
    return {}


def _abilities(facts: Json) -> Json:
    return {key: facts.get(key) for key in ("max_input_tokens", "max_output_tokens", "supports_function_calling")}


def _base_name(name: str) -> str:
    """A model's name without what sellers add: "us.anthropic.claude-x-4.5-20250929-v1:0" gives "claude-x-4-5"."""
    base_name = name.lower().rpartition("/")[2]
    base_name = re.sub(r"^(?:[a-z-]+\.)+(?=[a-z])", "", base_name)  # a region and a maker
    base_name = re.sub(r"(-v\d+)?:.*|@.*|-v1$", "", base_name)  # a version or a variant
    base_name = re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", base_name)  # a date
    return base_name.replace(".", "-")


@functools.cache
def _by_base_name() -> dict[str, list[Json]]:
    """The chat models whose context is known, those with the plainest names first."""
    models: dict[str, Json] = _data("model_prices_and_context_window")
    index = defaultdict(list)
    for name in sorted(models, key=len):
        facts = models[name]
        if facts.get("mode") in ("chat", "responses") and facts.get("max_input_tokens"):
            index[_base_name(name)].append(facts)
    return dict(index)


def provider(name: str) -> str | None:
    """Who serves a litellm name, or None if it is not one."""
    prefix, slash, rest = name.partition("/")
    if not slash:
        return _listed(name).get("litellm_provider")
    if prefix in ("agent", "local") or not prefix.isascii():
        return None
    if prefix in _data("provider_endpoints_support")["providers"]:
        return prefix if rest else None
    if prefix.islower() and prefix in library().provider_list:
        return prefix
    return None
