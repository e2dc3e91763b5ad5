"""No confinement. It is used only when the user asks for it by name."""

from contextlib import AbstractContextManager

from tdr.sandbox.backends.backend import Capabilities, RunScript, SandboxLayout, SandboxProcess
from tdr.sandbox.backends.launching import with_launcher


class Unconfined:
    level = "none"
    description = "none: commands ran unconfined, with time and memory limits and without TDR's variables"
    capabilities = Capabilities()

    async def probe(self, run: RunScript) -> str:
        return ""  # it depends on nothing that a machine could lack

    def prepare(self, layout: SandboxLayout) -> AbstractContextManager[SandboxProcess]:
        return with_launcher(layout, landlock=False, namespaces=False)
