"""The project's checks beyond the main test run, on the tree that a merge would give."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from tdr.errors import EnvironmentFault
from tdr.verify import Evidence, LayerStatus, Policy, Verdict, verify_only
from tdr.workspace.workspace import Workspace


@dataclass(frozen=True)
class MergedChecks:
    policy: Policy
    workspace: Workspace
    frozen: dict[str, str] = field(default_factory=dict)  # the tasks' frozen tests, whose lint findings are only notes

    async def faults(self, merged: str, own: str) -> dict[str, str]:
        """What the merge breaks, by layer. EnvironmentFault if a check cannot tell."""
        # Apart, since a run of tests would take the frozen ones for tests that must pass.
        faults = await self._faults(merged, own, ("types", "lint"), self.frozen)
        faults |= await self._faults(merged, own, ("own_command",), {})
        faults |= await self._command_faults(merged, own)
        return faults

    async def _command_faults(self, merged: str, own: str) -> dict[str, str]:
        """Of `smoke` and the user's own layers. Those judge one tree alone, so the user's commit is tried too."""
        settings = self.policy.settings
        if not (settings.smoke or settings.layers):
            return {}
        faults = await self._faults(merged, own, ("smoke",), {}, own_layers=True)
        old = await self._faults(own, merged, ("smoke",), {}, own_layers=True) if faults else {}
        return {name: reason for name, reason in faults.items() if name not in old}

    async def require_a_runner(self, merged: str, own: str) -> None:
        """EnvironmentFault if the merge brings source that no test runs."""
        await self._faults(merged, own, ("runners",), {})

    async def _faults(
        self, merged: str, own: str, layers: Collection[str], frozen: dict[str, str], own_layers: bool = False
    ) -> dict[str, str]:
        if not await self.workspace.mirror.changes(own, merged):
            return {}
        settings = self.policy.settings
        if not own_layers:
            settings = replace(settings, layers={})
        everything = ("**",)  # what needed approval had it before it landed
        policy = replace(self.policy, settings=settings, unprotect=everything, frozen=frozen)
        return _faults_in(await verify_only(layers, own, merged, policy, self.workspace))


def _faults_in(evidence: Evidence) -> dict[str, str]:
    if evidence.verdict is Verdict.INCONCLUSIVE:
        raise EnvironmentFault(" ".join(reason.message for reason in evidence.reasons))
    if evidence.verdict is not Verdict.REJECTED:
        return {}
    faults = {}
    for layer in evidence.layers:
        if layer.status is LayerStatus.FAILED:
            faults[layer.name] = " ".join(reason.message for reason in evidence.reasons if reason.layer == layer.name)
    return faults
