"""What is lent to an agent that calls its model through litellm: one provider's key and hosts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from tdr.models import access, catalog, providers, variables
from tdr.models.access import NO_KEY, KeyAccess
from tdr.models.agents import clouds
from tdr.models.agents.base import Credentials, hosts_of, matching
from tdr.models.choices import CHOICES
from tdr.models.providers import Provider
from tdr.models.spec import ModelSpec

_OF_A_PROVIDER = re.compile(r"KEY|TOKEN|SECRET|CREDENTIAL|PASSWORD|_API_BASE$|_BASE_URL$")
_MODEL_OPTIONS = ("--model", "-m")
_SHORT_NAMES = {"sonnet|opus|haiku|claude": "anthropic", "gemini|flash": "gemini", "deepseek|r1": "deepseek"}


def grant(spec: ModelSpec, configured: Sequence[str], stored: Mapping[str, str]) -> Credentials:
    """`configured` is the models that the agent's own settings name, and `stored` the variables that those set."""
    models = list(filter(None, [spec.llm, *configured[1:]] if spec.llm else configured))
    wanted = [_provider_of(spec, model) for model in models] or [_first_with_a_key(spec, stored)]
    found = _for_provider(spec, wanted[0], stored)
    for other in () if spec.api_base or spec.api_key_env else wanted[1:]:
        found = _for_provider(spec, other, stored) | found
    return replace(found, paid=True, model=next(iter(models), None))


def model_argument(spec: ModelSpec) -> list[str]:
    return [f"--model={replace(spec, model=spec.llm).route}"] if spec.llm else []


def model_in(arguments: Sequence[str]) -> str | None:
    """The one that the user's `args` choose."""
    chosen = None
    for previous, word in pairwise(["", *arguments]):
        option, _, value = word.partition("=")
        if previous in _MODEL_OPTIONS:
            chosen = word or chosen
        elif option in _MODEL_OPTIONS:
            chosen = value or chosen
    return chosen


def is_providers(variable: str) -> bool:
    """Whether a variable in the agent's own settings may be some provider's credential or address."""
    return bool(_OF_A_PROVIDER.search(variable.upper()))


def _provider_of(spec: ModelSpec, model: str) -> Provider:
    name = catalog.provider(model)
    if not name and not (spec.api_base and spec.llm):
        name = next((name for pattern, name in _SHORT_NAMES.items() if re.match(pattern, model)), None)
    return providers.named(name or "openai")


def _first_with_a_key(spec: ModelSpec, stored: Mapping[str, str]) -> Provider:
    """The agent picks its default model by the key that it finds, so it is given one."""
    if spec.api_base:
        return providers.owner(spec.api_base) or providers.named("openai")
    known = list(map(providers.named, CHOICES))
    listed = [one for one in known if {spec.api_key_env, *spec.env} & set(one.keys)]
    in_its_settings = [one for one in known if any(map(stored.get, one.keys))]
    exported = [one for one in known if any(map(variables.get, one.keys))]
    return [*listed, *in_its_settings, *exported, providers.named("openai")][0]


def _for_provider(spec: ModelSpec, provider: Provider, stored: Mapping[str, str]) -> Credentials:
    stored_base = next(filter(None, map(stored.get, provider.bases)), None)
    allowed = access.resolve(provider, spec.api_base or stored_base, spec.api_key_env)
    stored_keys = _stored_keys(spec, provider, stored, stored_base)
    lent = matching(rf"{re.escape(provider.names[0].upper())}_API_VERSION")
    if allowed.base:
        lent |= dict.fromkeys(provider.bases, allowed.base)
    lent |= stored_keys if stored_keys and not allowed.named else _key_variables(allowed)
    hosts = hosts_of(allowed.base) or tuple(f"{host}:443" for host in provider.hosts)
    found = Credentials(variables=lent, hosts=hosts, key_advice="" if stored_keys else allowed.advice(spec.at))
    if allowed.foreign or allowed.named:
        return found
    return found | _cloud(provider, allowed.base, stored)


def _stored_keys(spec: ModelSpec, provider: Provider, stored: Mapping[str, str], base: str | None) -> dict[str, str]:
    """The provider's keys in the agent's own settings, unless `api_base` would take them where they never went."""
    if spec.api_base and not (provider.owns(spec.api_base) or access.same_origin(spec.api_base, base or "")):
        return {}
    return {name: value for name, value in stored.items() if name in provider.keys and value}


def _key_variables(allowed: KeyAccess) -> dict[str, str]:
    if allowed.litellm_arguments:
        return dict.fromkeys(allowed.provider.keys[:1], allowed.key or NO_KEY)
    return {allowed.variable: allowed.key} if allowed.variable and allowed.key else {}


def _cloud(provider: Provider, base: str | None, stored: Mapping[str, str]) -> Credentials:
    if "bedrock" in provider.names:
        return clouds.bedrock({**stored, **matching(clouds.AWS_VARIABLES)}, base)
    if "vertex_ai" in provider.names:
        given = matching(clouds.GOOGLE_VARIABLES)
        return Credentials(variables=given) | clouds.vertex({**stored, **given}, base)
    return Credentials()
