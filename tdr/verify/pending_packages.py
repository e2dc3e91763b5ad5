"""A change's packages are installed only once they are approved. What fails before then may be no fault."""

from collections.abc import Sequence
from dataclasses import replace

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.manifests import is_lock_file
from tdr.text import one_line
from tdr.verify.dependency_approval import review_manifests
from tdr.verify.manifest_edits import may_be_installed
from tdr.verify.policy import Policy
from tdr.verify.suite_findings import MISSING_MODULE

_MOST_QUOTED = 5


async def pending_approval(findings: list[Finding], change: Change, policy: Policy) -> list[Finding]:
    """The findings of a layer that runs the change, less those that the approval may put right."""
    faults = [finding for finding in findings if not finding.approvable]
    manifests = tuple(
        file.path for file in change.files if file.role == "manifest" and not change.unprotected(file.path)
    )
    if not faults or not manifests:
        return findings
    if await _lacks_its_packages(change, policy):
        return [_one_question(faults, manifests), *(finding for finding in findings if finding.approvable)]
    if policy.dependencies:
        return findings
    return [replace(one, protected=manifests) if one.kind == MISSING_MODULE else one for one in findings]


async def _lacks_its_packages(change: Change, policy: Policy) -> bool:
    review = await review_manifests(change, policy.dependencies)
    if any(finding.approvable for finding in review.findings):
        return True
    locks = [file for file in review.files if is_lock_file(file.path) and not may_be_installed(file)]
    return not policy.dependencies and not all(change.unprotected(file.path) for file in locks)


def _one_question(faults: Sequence[Finding], manifests: tuple[str, ...]) -> Finding:
    lead = (
        "This fails with the base's packages, and the change asks for others. "
        f"It is checked again with those once {', '.join(manifests)} is approved."
    )
    quoted = [one_line(fault.message, 300) for fault in faults[:_MOST_QUOTED]]
    if len(faults) > _MOST_QUOTED:
        quoted.append(f"And {len(faults) - _MOST_QUOTED} more.")
    return Finding("\n".join([lead, *quoted]), "pending_packages", manifests[0], protected=manifests)
