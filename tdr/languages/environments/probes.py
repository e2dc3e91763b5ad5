"""Learning where an installer goes: an index often keeps its files on another host than its pages.

The index's own client fetches a package, and runs none of its code. What the sandbox refuses it is where it was led.
"""

import os
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr import hosts
from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.languages.environments.store import cached
from tdr.sandbox import NO_NETWORK, Network, ProcessLimits, ProcessResult, RefusedConnection, Sandbox, reach
from tdr.sandbox.network import refusals
from tdr.sandbox.scratch import scratch_folder

_PYTHON = Path(os.path.realpath(sys.executable))
UV_COMPILE = f'"$0" pip compile --no-config --no-cache --no-header --python={shlex.quote(str(_PYTHON))}'
_MOST_HOPS = 3
_MOST_PACKAGES = 40
_AT_ONCE = 8
_KEPT_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Probe:
    program: Path
    script: str  # in which the program is $0
    env: Mapping[str, str] = field(default_factory=dict)
    read: Sequence[Path] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # of its folder

    async def run(self, sandbox: Sandbox, network: Network = NO_NETWORK) -> ProcessResult:
        argv: list[str | Path] = ["/bin/sh", "-c", self.script, self.program]
        read = [*self.read, *reach.installation(self.program), *reach.installation(_PYTHON)]
        with scratch_folder() as folder, refusals.told_to(_nobody):
            for name, text in self.files.items():
                (folder / name).write_text(text, "utf-8")
            return await sandbox.run(
                argv, folder, ProcessLimits(60, network=network), env=self.env, read=read, split=True
            )

    async def follow(self, sandbox: Sandbox, start: Network, *, trusted: bool) -> Network:
        """The further hosts that it is led to. Only a `trusted` index can lead into a private range."""

        def allowing(found: Sequence[str]) -> Network:
            return Network(tuple(found)) if trusted else Network(if_public=tuple(found))

        async def ask(_: Path) -> Json:
            found: list[str] = []
            for _hop in range(_MOST_HOPS):
                result = await self.run(sandbox, start | allowing(found))
                if not (found or result.refused or result.ok):
                    raise EnvironmentFault("The index did not answer.")  # and so it is asked again the next time
                new = [str(r.endpoint) for r in result.refused if _is_name(r) and str(r.endpoint) not in found]
                if not new:
                    break
                found += new
            return {"hosts": found}

        key = ("led to", vars(self), start.hosts, start.sources, trusted, time.time() // _KEPT_SECONDS)
        try:
            return allowing((await cached("probe", key, ask)).facts["hosts"])
        except EnvironmentFault:
            return Network()


async def _nobody(refusal: RefusedConnection) -> None:
    """These refusals are the answer, and no news to the user."""


def _is_name(refusal: RefusedConnection) -> bool:
    """No index opens this machine, or a bare address."""
    host = refusal.endpoint.host
    return not (hosts.address_of(host) or hosts.is_loopback(host))


def of_python_index(uv: Path, index: str, packages: Sequence[str]) -> Probe:
    """Each package is asked for alone, since the index may lack some."""
    ask = f'echo "$1" | {UV_COMPILE} --only-binary=:all: -'
    names = shlex.join(packages[:_MOST_PACKAGES])
    script = f'printf "%s\\n" {names} | xargs -n 1 -P {_AT_ONCE} sh -c {shlex.quote(ask)} "$0"'
    env = {"UV_DEFAULT_INDEX": index, "UV_SYSTEM_CERTS": "true", "UV_HTTP_TIMEOUT": "10", "UV_HTTP_RETRIES": "0"}
    return Probe(uv, script, env)


def of_npm_registries(npm: Path, npmrc: str, env: Mapping[str, str], packages: Sequence[str]) -> Probe:
    """One package of each scope, since a scope may have a registry of its own."""
    by_scope = {name.rpartition("/")[0]: name for name in packages}
    names = shlex.join(list(by_scope.values())[:_MOST_PACKAGES])
    script = f'for name in {names}; do "$0" cache add --ignore-scripts --fetch-retries=0 -- "$name"; done'
    return Probe(npm, script, {**env, "npm_config_update_notifier": "false"}, files={".npmrc": npmrc})
