"""Which key goes to which host. Every model call, agent and check asks here.

A provider's key goes to that provider's hosts, and to an address that the user set beside it in the environment, as
OPENAI_BASE_URL is set beside OPENAI_API_KEY. Any other address gets the key that `api_key_env` names, or none.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tdr import hosts
from tdr.documents import Json
from tdr.models import catalog, providers, variables
from tdr.models.providers import Provider

if TYPE_CHECKING:
    from tdr.models.config import ModelSpec

NO_KEY = "none"  # given nothing, a client looks for a key by itself, or refuses to call a server that needs none


@dataclass(frozen=True)
class KeyAccess:
    provider: Provider
    base: str | None  # where the calls go; None for the provider's usual address
    foreign: bool = False  # that address is not the provider's, so none of its credentials may go there
    variable: str | None = None  # the one that holds the key
    key: str | None = field(default=None, repr=False)
    named: bool = False  # by "api_key_env"

    @property
    def litellm_arguments(self) -> Json:
        """Nothing where litellm finds the same key itself, since it knows how each variable's value is sent."""
        usual = self.variable in self.provider.keys and self.key == variables.get(self.variable or "")
        if self.key:
            return {} if usual and not self.named else {"api_key": self.key}
        return {"api_key": NO_KEY} if self.foreign or (self.base and not self.provider.cloud) else {}

    def advice(self, at: str) -> str:
        """What to tell a user whose server wants a key that it was not given; empty if it was given one."""
        if self.key or not self.foreign:
            return ""
        usual = next(filter(variables.get, self.provider.keys), None)
        where = hosts.of_url(self.base or "")
        if not usual:
            return f'No key was sent to {where}. If it needs one, name its variable in "api_key_env" of "{at}".'
        return (
            f"No key was sent: {usual} goes only to its own provider. "
            f'To send it to {where}, add "api_key_env": "{usual}" to "{at}" in config/models.json.'
        )


def of_model(spec: "ModelSpec") -> KeyAccess:
    """For a litellm name. What `options` say of the provider and the address wins, as it does in litellm."""
    options = {name: value for name, value in spec.options.items() if value and isinstance(value, str)}
    name = options.get("custom_llm_provider") or catalog.provider(options.get("model", spec.route)) or "openai"
    base = options.get("base_url") or options.get("api_base") or spec.api_base
    return resolve(providers.named(name), base or options.get("aws_bedrock_runtime_endpoint"), spec.api_key_env)


def resolve(provider: Provider, base: str | None, named: str | None) -> KeyAccess:
    """For a client that speaks to `provider`, given the address and the variable that the settings name, if any."""
    base = base or next(filter(None, map(variables.get, provider.bases)), None) or provider.server or None
    if base is None:
        keys, foreign = {name: variables.get(name) for name in provider.keys}, False
    else:
        owner = provider if is_at(provider, base) else providers.owner(base)
        keys = keys_for(owner, base) if owner else {}
        foreign = owner is not provider or (not any(keys.values()) and any(map(variables.get, provider.keys)))
    if named:
        keys = {named: variables.get(named)}
    variable = next((name for name, value in keys.items() if value), named)
    return KeyAccess(provider, base, foreign, variable, keys.get(variable or "") or None, bool(named))


def is_at(provider: Provider, url: str) -> bool:
    """Whether this is the provider's address: its own, or the one that the user's environment gives it."""
    given = [provider.server or "", *map(variables.get, provider.bases)]
    return provider.owns(url) or any(same_origin(url, other) for other in given)


def keys_for(provider: Provider, url: str) -> dict[str, str]:
    """The provider's keys that may go to this URL, by variable."""
    if provider.owns(url) or same_origin(url, provider.server or ""):
        return {name: variables.get(name) for name in provider.keys}
    for base in provider.bases:
        if same_origin(url, variables.get(base)):
            return {name: variables.beside(name, base) for name in provider.keys}
    return {}


def same_origin(first: str, second: str) -> bool:
    endpoint = hosts.of_url(first)
    schemes = {url.partition(":")[0].lower() for url in (first, second)}
    return endpoint is not None and endpoint == hosts.of_url(second) and len(schemes) == 1 and "\\" not in first
