"""Learning where an installer goes: an index often keeps its files on another host than its pages.

The index's own client fetches a package, and runs none of its code. What the sandbox refuses it is where it was led.
"""

import os
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr import hosts
from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.languages.environments.store import cached
from tdr.sandbox import NO_NETWORK, Network, ProcessLimits, ProcessResult, RefusedConnection, Sandbox, allowlist
from tdr.sandbox.network import refusals
from tdr.sandbox.scratch import async_scratch_folder

OWN_INTERPRETER = Path(os.path.realpath(sys.executable))
MOST_PACKAGES = 40  # that one probe asks for
_MOST_HOPS = 3
_KEPT_SECONDS = 7 * 86400


@dataclass(frozen=True)
class FoundHosts:
    hosts: list[str]


@dataclass(frozen=True)
class HostProbe:
    program: Path
    script: str  # in which the program is $0
    env: Mapping[str, str] = field(default_factory=dict)
    read: Sequence[Path] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # of its folder

    async def run(self, sandbox: Sandbox, network: Network = NO_NETWORK) -> ProcessResult:
        argv: list[str | Path] = ["/bin/sh", "-c", self.script, self.program]
        read = [*self.read, *allowlist.installation(self.program), *allowlist.installation(OWN_INTERPRETER)]
        limits = ProcessLimits(60, network=network)
        async with async_scratch_folder() as folder:
            for name, text in self.files.items():
                await finish_in_thread((folder / name).write_text, text, "utf-8")
            with refusals.reported_to(_nobody):
                return await sandbox.run(argv, folder, limits, env=self.env, read=read, split=True)

    async def follow(self, sandbox: Sandbox, start: Network, *, trusted: bool) -> Network:
        """The further hosts that it is led to. Only a `trusted` index can lead into a private range."""
        key = ("led to", vars(self), start.hosts, start.sources, trusted, time.time() // _KEPT_SECONDS)
        try:
            found = await cached("probe", key, lambda _: self._hop(sandbox, start, trusted), FoundHosts)
        except EnvironmentFault:
            return Network()
        return _allowing(found.record.hosts, trusted)

    async def _hop(self, sandbox: Sandbox, start: Network, trusted: bool) -> FoundHosts:
        found: list[str] = []
        for _ in range(_MOST_HOPS):
            result = await self.run(sandbox, start | _allowing(found, trusted))
            if not (found or result.refused or result.ok):
                raise EnvironmentFault("The index did not answer.")  # and so it is asked again the next time
            refused = [str(refusal.endpoint) for refusal in filter(_is_name, result.refused)]
            new = [host for host in refused if host not in found]
            if not new:
                break
            found += new
        return FoundHosts(found)


def _allowing(found: Sequence[str], trusted: bool) -> Network:
    if trusted:
        return Network(tuple(found))
    return Network(if_public=tuple(found))


async def _nobody(refusal: RefusedConnection) -> None:
    """These refusals are the answer, and no news to the user."""


def _is_name(refusal: RefusedConnection) -> bool:
    """No index opens this machine, or a bare address."""
    host = refusal.endpoint.host
    return not (hosts.address_of(host) or hosts.is_loopback(host))
