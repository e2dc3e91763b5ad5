"""The workspace: one repository's mirror, with the sandbox in which its code runs."""

from dataclasses import dataclass
from pathlib import Path

from tdr.sandbox import Sandbox
from tdr.workspace.mirror import Mirror


@dataclass(frozen=True)
class Workspace:
    mirror: Mirror
    sandbox: Sandbox
    checkout: Path | None  # the user's, only ever read; None on a cluster worker

    def __post_init__(self) -> None:
        object.__setattr__(self, "sandbox", self.sandbox.hiding(self.checkout))
