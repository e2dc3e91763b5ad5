"""What is lent to an agent that calls its model through litellm: one provider's key and hosts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tdr.models import access, catalog, providers, variables
from tdr.models.access import NO_KEY, KeyAccess
from tdr.models.agents import clouds
from tdr.models.agents.interface import Credentials
from tdr.models.agents.user_settings import exported_variables, hosts_of, option_values, variables_matching
from tdr.models.choices import CHOICES
from tdr.models.providers import Provider
from tdr.models.spec import ModelSpec

_SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "CREDENTIAL", "PASSWORD")
_SHORT_NAMES = {  # how the agents' own names for models begin
    "anthropic": ("sonnet", "opus", "haiku", "claude"),
    "gemini": ("gemini", "flash"),
    "deepseek": ("deepseek", "r1"),
}


def credentials(spec: ModelSpec, configured: Sequence[str], stored: Mapping[str, str]) -> Credentials:
    """`configured` is the models that the agent's own settings name, and `stored` the variables that those set."""
    if spec.llm:
        configured = [spec.llm, *configured[1:]]
    models = [model for model in configured if model]
    if not models:
        return replace(_for_provider(spec, _first_with_a_key(spec, stored), stored), paid=True)
    found = _for_provider(spec, _provider_of(spec, models[0]), stored)
    if not (spec.api_base or spec.api_key_env):
        for helper in models[1:]:
            found = _for_provider(spec, _provider_of(spec, helper), stored) | found
    return replace(found, paid=True, model=models[0])


def model_argument(spec: ModelSpec) -> list[str]:
    return [f"--model={replace(spec, model=spec.llm).route}"] if spec.llm else []


def model_in(arguments: Sequence[str]) -> str | None:
    """The model that the user's `args` choose."""
    chosen = option_values(arguments, "--model", "-m")
    return chosen[-1] if chosen else None


def is_providers(variable: str) -> bool:
    """Whether a variable in the agent's own settings may be some provider's credential or address."""
    name = variable.upper()
    return any(word in name for word in _SECRET_WORDS) or name.endswith(("_API_BASE", "_BASE_URL"))


def _provider_of(spec: ModelSpec, model: str) -> Provider:
    name = catalog.provider(model)
    if not name and not (spec.api_base and spec.llm):
        for maker, beginnings in _SHORT_NAMES.items():
            if model.startswith(beginnings):
                name = maker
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
    stored_base = _stored_base(provider, stored)
    allowed = access.resolve_access(provider, spec.api_base or stored_base, spec.api_key_env)
    stored_keys = _stored_keys(spec, provider, stored, stored_base)
    lent = exported_variables(f"{provider.names[0].upper()}_API_VERSION")
    if allowed.base:
        lent |= dict.fromkeys(provider.bases, allowed.base)
    if stored_keys and not allowed.named:
        lent |= stored_keys
    else:
        lent |= _key_variables(allowed)
    hosts = hosts_of(allowed.base) or tuple(f"{host}:443" for host in provider.hosts)
    found = Credentials(variables=lent, hosts=hosts, key_advice="" if stored_keys else allowed.advice(spec.at))
    if allowed.foreign or allowed.named:
        return found
    return found | _cloud(provider, allowed.base, stored)


def _stored_base(provider: Provider, stored: Mapping[str, str]) -> str | None:
    for name in provider.bases:
        if stored.get(name):
            return stored[name]
    return None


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
        return clouds.bedrock({**stored, **variables_matching(clouds.AWS_VARIABLES)}, base)
    if "vertex_ai" in provider.names:
        given = variables_matching(clouds.GOOGLE_VARIABLES)
        return Credentials(variables=given) | clouds.vertex({**stored, **given}, base)
    return Credentials()
