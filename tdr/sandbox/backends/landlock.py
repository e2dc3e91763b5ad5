"""Confinement by the kernel's Landlock alone, for machines that allow no namespaces."""

import sys
from contextlib import AbstractContextManager

from tdr.sandbox.backends.backend import Capabilities, RunScript, SandboxLayout, SandboxProcess, probe_with_a_shell
from tdr.sandbox.backends.launching import with_launcher


class Landlock:
    level = "landlock"
    description = (
        "Landlock without namespaces (partial): file contents confined; no network, not even loopback, "
        "but for installs, agents and network tasks, which have the machine's; "
        "other processes, file names and modes, and /dev/shm are not private"
    )
    capabilities = Capabilities(confined_files=True)

    async def probe(self, run: RunScript) -> str:
        if sys.platform != "linux":
            return "landlock is not installed."
        return await probe_with_a_shell(self.level, run)

    def prepare(self, layout: SandboxLayout) -> AbstractContextManager[SandboxProcess]:
        return with_launcher(layout, landlock=True, namespaces=False)
