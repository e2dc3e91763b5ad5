"""All that a layer can ask for. It gets only those that its parameters name."""

import inspect
from dataclasses import dataclass
from typing import Self

from tdr.languages.change import Change
from tdr.languages.diff import read_diff
from tdr.verify.check_scripts import with_their_roles
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport
from tdr.verify.policy import Policy
from tdr.verify.runner import Runner
from tdr.verify.runs import TestRuns
from tdr.workspace.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Needs:
    change: Change
    policy: Policy
    runs: TestRuns
    workspace: Workspace

    @classmethod
    async def open(cls, base: str, candidate: str, policy: Policy, workspace: Workspace) -> Self:
        change = await read_change(base, candidate, policy, workspace)
        touched = [file.path for file in change.files]
        runner = await Runner.open(policy, workspace, base, candidate, touched=touched)
        return cls(change=change, policy=policy, runs=TestRuns(change, runner), workspace=workspace)

    @property
    def context(self) -> Context:
        return Context(self.runs)

    async def give_to(self, layer: Layer) -> LayerReport:
        wanted = inspect.signature(layer.check).parameters
        return await layer.check(**{name: getattr(self, name) for name in wanted})


async def read_change(base: str, candidate: str, policy: Policy, workspace: Workspace) -> Change:
    mirror = workspace.mirror
    files = await with_their_roles(await read_diff(mirror, base, candidate), mirror, base, policy.settings)
    return Change(mirror=mirror, base=base, candidate=candidate, files=files, unprotect=policy.unprotect)
