"""What a run is given so that it has the network of its policy."""

import os
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from tdr.hosts import Endpoint
from tdr.sandbox.network.refusals import RefusedConnection

Attach = Callable[[int], Awaitable[None]]  # takes the id of a process in the sandbox
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


def users_proxy_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES}


@dataclass(frozen=True)
class NetworkLink:
    """By default, no network."""

    variables: Mapping[str, str] = field(default_factory=dict)
    shared: bool = False  # it is in the machine's network
    files: Mapping[str, str] = field(default_factory=dict)  # of /etc
    attach: Attach | None = None  # to call once the sandbox stands, before the command
    refused: Sequence[RefusedConnection] = ()
    unreachable: Collection[Endpoint] = ()

    def with_variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """A caller may name a proxy of its own. The user's is reached through TDR's, which holds its login."""
        users = users_proxy_variables()
        own = {name: value for name, value in given.items() if value != users.get(name)}
        replaced = {name.lower() for name in own}
        return {name: value for name, value in self.variables.items() if name.lower() not in replaced} | own
