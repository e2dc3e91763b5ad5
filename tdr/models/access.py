"""Which key goes to which host. Every model call, agent and check asks here.

A provider's key goes to that provider's hosts, and to an address that the user set beside it in the environment, as
OPENAI_BASE_URL is set beside OPENAI_API_KEY. Any other address gets the key that `api_key_env` names, or none.
"""

from dataclasses import dataclass, field

from tdr import hosts
from tdr.documents import Json
from tdr.models import providers, variables
from tdr.models.providers import Provider

NO_KEY = "none"  # given nothing, a client looks for a key by itself, or refuses to call a server that needs none


@dataclass(frozen=True)
class KeyAccess:
    """Where a model's calls go, and the key that may go with them."""

    provider: Provider
    base: str | None  # where the calls go; None for the provider's usual address
    foreign: bool = False  # that address is not the provider's, so none of its credentials may go there
    variable: str | None = None  # the one that holds the key
    key: str | None = field(default=None, repr=False)
    named: bool = False  # by "api_key_env"

    @property
    def litellm_arguments(self) -> Json:
        """The `api_key` to give litellm. None is given where it finds the same key: it knows how each is sent."""
        if self.key:
            is_in_usual_variable = self.variable in self.provider.keys and self.key == variables.get(
                self.variable or ""
            )
            if is_in_usual_variable and not self.named:
                return {}
            return {"api_key": self.key}
        if self.foreign or (self.base and not self.provider.cloud):
            return {"api_key": NO_KEY}
        return {}

    def advice(self, at: str) -> str:
        """What to tell a user whose server wants a key that it was not given; empty if it was given one."""
        if self.key or not self.foreign:
            return ""
        usual = self.provider.variable_with_key()
        where = hosts.of_url(self.base or "")
        if not usual:
            return f'No key was sent to {where}. If it needs one, name its variable in "api_key_env" of "{at}".'
        return (
            f"No key was sent: {usual} goes only to its own provider. "
            f'To send it to {where}, add "api_key_env": "{usual}" to "{at}" in config/models.json.'
        )


def resolve_access(provider: Provider, base: str | None, named: str | None) -> KeyAccess:
    """For a client that speaks to `provider`, given the address and the variable that the settings name, if any."""
    base = base or _address_by_default(provider)
    keys, foreign = _keys_at(provider, base)
    if named:
        return KeyAccess(provider, base, foreign, named, variables.get(named) or None, named=True)
    for variable, key in keys.items():
        if key:
            return KeyAccess(provider, base, foreign, variable, key)
    return KeyAccess(provider, base, foreign)


def _address_by_default(provider: Provider) -> str | None:
    for variable in provider.bases:
        if variables.get(variable):
            return variables.get(variable)
    return provider.server or None


def _keys_at(provider: Provider, base: str | None) -> tuple[dict[str, str], bool]:
    """The keys that may go to this address, by variable, and whether it is foreign to the provider."""
    if base is None:
        return {name: variables.get(name) for name in provider.keys}, False
    if not is_at(provider, base):
        owner = providers.owner(base)
        if owner is None:
            return {}, True
        return keys_for(owner, base), owner is not provider
    keys = keys_for(provider, base)
    is_withheld = any(map(variables.get, provider.keys)) and not any(keys.values())
    return keys, is_withheld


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
