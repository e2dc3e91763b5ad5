"""Parts of the verifier by themselves, for those who need less than a whole verdict."""

from collections.abc import Collection
from dataclasses import replace

from tdr.findings import Finding
from tdr.verify.evidence import Evidence
from tdr.verify.gauntlet import verify
from tdr.verify.layers import boundary, supply_chain
from tdr.verify.needs import Needs
from tdr.verify.policy import Policy
from tdr.verify.registry import LAYERS
from tdr.workspace.workspace import Workspace


async def verify_only(
    layers: Collection[str], base: str, candidate: str, policy: Policy, workspace: Workspace
) -> Evidence:
    """The verdict of these layers, whatever the policy's tier and waivers, and of those that its settings add."""
    tier = max(LAYERS[name].tier for name in layers)
    others = tuple(name for name in LAYERS if name not in layers)
    return await verify(base, candidate, replace(policy, tier=tier, waive=others), workspace)


async def boundary_faults(
    base: str, candidate: str, policy: Policy, workspace: Workspace, measured: Collection[str] = ()
) -> list[Finding]:
    """Where the change goes further than it may. None of the repository's code is run.

    `measured` are the files whose edited tests an earlier verdict found free. They are only read.
    """
    needs = await Needs.open(base, candidate, policy, workspace)
    report = await boundary.check_unrun(needs.change, policy, measured)
    return report.findings


async def dependencies_approved(base: str, candidate: str, policy: Policy, workspace: Workspace) -> bool:
    """Whether the changed manifests ask for nothing that lacks approval, so that their tool may fetch it."""
    needs = await Needs.open(base, candidate, policy, workspace)
    return await needs.call(supply_chain.all_approved)
