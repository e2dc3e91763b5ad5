"""Giving a run its network, for as long as it lasts."""

import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from tdr.hosts import EVERYTHING
from tdr.sandbox.network import proxy, upstream
from tdr.sandbox.network.acceptor import Acceptor
from tdr.sandbox.network.gate import Gate
from tdr.sandbox.network.link import NetworkLink, users_proxy_variables
from tdr.sandbox.network.policy import Network
from tdr.sandbox.network.private import PROXY, RESOLVER, PrivateNetwork
from tdr.sandbox.network.refusals import RefusalLog


@asynccontextmanager
async def connect_network(network: Network, log: RefusalLog, *, private: bool) -> AsyncIterator[NetworkLink]:
    """With `private`, the run is held to the policy. Without, it has the machine's network, but no proxy's login."""
    users = users_proxy_variables()
    refused = RefusalLog(log.add)
    if private:
        gate = Gate(network, refused, users)
        async with PrivateNetwork.open(gate) as inside:
            own_servers = f"localhost,.localhost,127.0.0.1,127.0.0.0/8,::1,0.0.0.0,{os.uname().nodename}"
            variables = _variables("http://{}:{}".format(*PROXY), own_servers)
            files = {"resolv.conf": f"nameserver {RESOLVER[0]}\n", "nsswitch.conf": "hosts: files dns\n"}
            yield NetworkLink(
                variables, files=files, attach=inside.attach, refused=refused.found, unreachable=gate.unreachable
            )
    elif any("@" in value for value in users.values()):
        gate = Gate(Network((EVERYTHING,)), refused, users)
        async with _proxy_that_keeps_the_login(gate) as url:
            no_proxy = users.get("no_proxy") or users.get("NO_PROXY", "")
            yield NetworkLink(_variables(url, no_proxy), shared=True, unreachable=gate.unreachable)
    else:
        yield NetworkLink(users, shared=True)


@asynccontextmanager
async def _proxy_that_keeps_the_login(gate: Gate) -> AsyncIterator[str]:
    """In the machine's network. Other users can connect there, so it has a password, which ends with the run."""
    password = secrets.token_hex(16)
    acceptor = Acceptor()
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        login = upstream.basic_login(b"tdr", password.encode())
        acceptor.listen(listener, partial(proxy.serve_proxy, gate, login=login))
        try:
            yield f"http://tdr:{password}@127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await acceptor.stop()


def _variables(url: str, no_proxy: str) -> dict[str, str]:
    """pip, uv, npm, pnpm, cargo, Go, git and curl read these. Java and newer Yarn read none, and connect directly."""
    lower = {"http_proxy": url, "https_proxy": url, "no_proxy": no_proxy}
    return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}
