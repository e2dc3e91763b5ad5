"""The workspace: one repository's mirror, with the sandbox and the environments in which its code runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.settings import Settings
from tdr.workspace.environment import Environment
from tdr.workspace.environment.installer import Installer
from tdr.workspace.environment.manifests import MANIFEST, Manifests
from tdr.workspace.mirror import Mirror
from tdr.workspace.sandbox import Sandbox


@dataclass(frozen=True)
class Workspace:
    mirror: Mirror
    sandbox: Sandbox
    checkout: Path | None  # the user's, only ever read; None on a cluster worker

    async def environment(self, commit: str, settings: Settings, dependencies: Sequence[str] = ()) -> Environment:
        """The environment for a commit's manifests and further approved requirements; `npm:` marks one as npm's.

        Cached, and safe to ask for from many tasks and processes at once. Raises EnvironmentFault with the cure, or
        InputError for a dependency that is not a plain name and version.
        """
        files = await self.mirror.files(commit)
        manifests = Manifests(await self.mirror.read_many(commit, filter(MANIFEST.fullmatch, files)))
        checkout = self.checkout.resolve() if self.checkout else None
        installer = Installer(self.sandbox, self.mirror, checkout, commit, settings, files, manifests)
        return await Environment.build(installer, dependencies)
