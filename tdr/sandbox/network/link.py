"""What a run is given so that it has the network of its policy."""

import os
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field

from tdr.hosts import Endpoint
from tdr.sandbox.network.policy import Network
from tdr.sandbox.network.refusals import Refusals, RefusedConnection

PROXY_VARIABLES = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)


@dataclass(frozen=True)
class Link:
    """By default, no network."""

    variables: Mapping[str, str] = field(default_factory=dict)
    shared: bool = False  # it is in the machine's network
    files: Mapping[str, str] = field(default_factory=dict)  # of /etc
    attach: Callable[[int], Awaitable[None]] | None = None  # to call with a process of the sandbox, before the command
    refused: Sequence[RefusedConnection] = ()
    unreachable: Collection[Endpoint] = ()

    def with_variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """A caller may name a proxy of its own. The user's is reached through TDR's, which holds its login."""
        users = {name for name in given if PROXY_VARIABLES.fullmatch(name) and given[name] == os.environ.get(name)}
        own = {name: value for name, value in given.items() if name not in users}
        replaced = {name.lower() for name in own}
        return {name: value for name, value in self.variables.items() if name.lower() not in replaced} | own


def open_link(network: Network, listener: Refusals, *, confined: bool) -> AbstractAsyncContextManager[Link]:
    """An empty list that a setting could add to gets a proxy too, so that the user hears what it refused."""
    if not network and not (confined and network.setting):
        return nullcontext(Link())
    from tdr.sandbox.network.serving import connect

    return connect(network, listener, private=confined and not network.is_shared)
