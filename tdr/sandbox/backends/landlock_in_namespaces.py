"""Confinement by Landlock inside namespaces that TDR sets up itself. It needs nothing installed."""

from contextlib import AbstractContextManager

from tdr.sandbox.backends.backend import Capabilities, SandboxLayout, SandboxProcess
from tdr.sandbox.backends.landlock import Landlock
from tdr.sandbox.backends.launching import with_launcher


class LandlockInNamespaces(Landlock):
    description = "Landlock in namespaces: writes, reads, network and processes confined"
    capabilities = Capabilities(confined_files=True, private_network=True, hidden_processes=True, mounts=True)

    def prepare(self, layout: SandboxLayout) -> AbstractContextManager[SandboxProcess]:
        return with_launcher(layout, landlock=True, namespaces=True)
