"""What a model's tokens cost, and what the budgets count where that is unknown."""

import re
from dataclasses import dataclass, replace
from typing import Self

from tdr import hosts
from tdr.documents import Json
from tdr.models import catalog
from tdr.models.catalog import Price
from tdr.models.reply import Usage
from tdr.models.spec import ModelSpec

CACHE_WRITE_FACTOR = 1.25  # of the input price, where none is given: Anthropic's
_SERVE_ANYTHING = ("", "openai", "anthropic")  # also the names of formats, which servers of one's own speak
_SELF_HOSTED = ("hosted_vllm", "lm_studio", "llamafile", "openai_like", "custom_openai", "lemonade", "xinference")
_CLOSED_MODEL = re.compile(r"(?i)(?:^|[/.])(?:claude|gemini|grok|chatgpt|gpt-\d|o[1-9]\b|sonnet|opus|haiku)")
_LONG_PROMPT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@dataclass(frozen=True)
class PriceTier:
    """Dollars per million tokens, for a prompt of more than `above` tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = -1

    @classmethod
    def of(cls, price: Price) -> Self:
        cache_read = price.input if price.cached is None else price.cached
        return cls(price.input, price.output, cache_read, price.input * CACHE_WRITE_FACTOR)


@dataclass(frozen=True)
class PriceSchedule:
    """What a model's tokens cost, at each length of prompt."""

    tiers: tuple[PriceTier, ...]  # by rising length of the prompt

    def tier_for(self, prompt_tokens: int) -> PriceTier:
        for tier in reversed(self.tiers):
            if prompt_tokens > tier.above:
                return tier
        return self.tiers[0]

    def cost(self, usage: Usage) -> float:
        tier = self.tier_for(usage.input_tokens)
        read = min(usage.cached_tokens, usage.input_tokens)
        written = min(usage.cache_write_tokens, usage.input_tokens - read)
        fresh = usage.input_tokens - read - written
        prompt = fresh * tier.input + read * tier.cache_read + written * tier.cache_write
        return round((prompt + usage.output_tokens * tier.output) / 1e6, 8)

    def estimate(self, input_tokens: int, output_tokens: int) -> float:
        """The cost of many calls of ordinary length, with these totals."""
        return (input_tokens * self.tiers[0].input + output_tokens * self.tiers[0].output) / 1e6

    def most(self, prompt_tokens: int, reply_tokens: int) -> float:
        """The cost if the cache saves nothing, and all of the prompt is written to it."""
        tier = self.tier_for(prompt_tokens)
        return (prompt_tokens * max(tier.input, tier.cache_write) + reply_tokens * tier.output) / 1e6


CEILING = PriceSchedule((PriceTier.of(Price(15, 75, 1.5)),))
FREE = PriceSchedule((PriceTier.of(Price(0, 0)),))


def known(spec: ModelSpec) -> PriceSchedule | None:
    """The user's price, else the listed one."""
    if spec.price:
        return PriceSchedule((PriceTier.of(spec.price),))
    if spec.is_local:
        return FREE
    if spec.is_agent:
        return for_totals(spec.llm or "")
    return _listed(catalog.entry(spec.model), spec.options.get("service_tier"))


def for_totals(name: str) -> PriceSchedule | None:
    """The listed price of an agent's model. Its tokens are the sums of many calls, and not one long prompt."""
    schedule = _listed(catalog.entry(name), None)
    return schedule and PriceSchedule(schedule.tiers[:1])


def for_budgets(spec: ModelSpec) -> PriceSchedule:
    """The known price. Without one, a model is free on the user's own machine, and elsewhere costs the ceiling."""
    schedule = known(spec)
    if schedule:
        return schedule
    return FREE if is_self_hosted(spec) else CEILING


def describe_price(spec: ModelSpec) -> str:
    tier = for_budgets(spec).tiers[0]
    figures = f"${tier.input:g} in and ${tier.output:g} out per million tokens"
    if spec.price:
        return f"{figures}, as you set it"
    if spec.is_local or (is_self_hosted(spec) and not known(spec)):
        return "runs on your own machine, and counts against no budget"
    if known(spec):
        return f"{figures}, as listed"
    return f'price unknown, so budgeted at {figures}; give it a "price" if you know it'


def is_self_hosted(spec: ModelSpec) -> bool:
    """Whether nobody bills for it. An address on this machine may also be a gateway to a provider who does."""
    if spec.is_agent or spec.model.lower().endswith((":cloud", "-cloud")):  # the endings of Ollama's hosted models
        return False
    access = spec.access
    provider = catalog.provider(spec.model) or ""
    endpoint = hosts.of_url(access.base or "")
    host = endpoint.host if endpoint else ""
    if provider in ("ollama", "ollama_chat"):
        return not f".{host}".endswith(".ollama.com")
    if not hosts.is_loopback(host) or _CLOSED_MODEL.search(spec.model):
        return False
    takes_a_providers_key = bool(access.key) and access.variable in access.provider.keys
    return provider in _SELF_HOSTED or (provider in _SERVE_ANYTHING and not takes_a_providers_key)


def _listed(facts: Json, service_tier: object) -> PriceSchedule | None:
    service = f"_{service_tier}" if service_tier == "priority" else ""
    steps = facts.get("tiered_pricing")
    if steps:
        tiers = [_tier(step, "", service, int(step.get("range", [0])[0])) for step in steps]
    else:
        longer = filter(None, map(_LONG_PROMPT.fullmatch, facts))
        tiers = [_tier(facts, "", service, -1)]
        tiers += [_tier(facts, match[1], service, int(match[2]) * 1000) for match in longer]
    priced = [tier for tier in tiers if tier]
    return PriceSchedule(tuple(sorted(priced, key=lambda tier: tier.above))) if priced else None


def _tier(facts: Json, length: str, service: str, above: int) -> PriceTier | None:
    """`length` and `service` are the endings that litellm gives to the name of a price."""

    def rate(name: str) -> float | None:
        for key in (name + length + service, name + length, name + service, name):
            if facts.get(key) is not None:
                return float(facts[key] * 1e6)
        return None

    prompt = rate("input_cost_per_token")
    reply = rate("output_cost_per_token")
    if prompt is None or reply is None or not (prompt or reply):  # litellm also writes 0 for a price that it lacks
        return None
    reply = max(reply, rate("output_cost_per_reasoning_token") or 0)
    tier = PriceTier.of(Price(prompt, reply, rate("cache_read_input_token_cost")))
    return replace(tier, cache_write=rate("cache_creation_input_token_cost") or prompt, above=above)
