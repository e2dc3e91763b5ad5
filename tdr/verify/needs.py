"""All that a layer can ask for. It gets only those that its parameters name."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from tdr.languages.change import Change
from tdr.languages.diff import read_diff
from tdr.verify.check_scripts import with_their_roles
from tdr.verify.commit_runs import CommitRuns
from tdr.verify.layer import Layer, LayerReport
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns
from tdr.workspace.workspace import Workspace

T = TypeVar("T")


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
        commits = await CommitRuns.open(policy, workspace, base, candidate, touched=touched)
        return cls(change=change, policy=policy, runs=TestRuns(change, commits), workspace=workspace)

    async def give_to(self, layer: Layer) -> LayerReport:
        return await self.call(layer.check)

    async def call(self, function: Callable[..., Awaitable[T]]) -> T:
        """Call a function with the needs that its parameters name."""
        wanted = inspect.signature(function).parameters
        return await function(**{name: getattr(self, name) for name in wanted})


async def read_change(base: str, candidate: str, policy: Policy, workspace: Workspace) -> Change:
    mirror = workspace.mirror
    files = await with_their_roles(await read_diff(mirror, base, candidate), mirror, base, policy.settings)
    return Change(mirror=mirror, base=base, candidate=candidate, files=files, unprotect=policy.unprotect)
