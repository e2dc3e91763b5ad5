"""Dependencies that lack approval or a declaration, lock files that do not match, and known vulnerabilities."""

from tdr.findings import NotApplicable
from tdr.languages.change import Change
from tdr.verify.advisories import check_advisories
from tdr.verify.dependency_approval import review_manifests
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.lock_checks import lock_findings
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns
from tdr.verify.undeclared_imports import check_imports
from tdr.workspace.workspace import Workspace

_COMMAND = "compare the manifests with the base's, and the new imports with the manifests"


async def check(change: Change, policy: Policy, runs: TestRuns, workspace: Workspace) -> LayerReport:
    review = await review_manifests(change, policy.dependencies)
    figures = {"added": len(review.added), "unapproved": len(review.findings)}
    findings = list(review.findings)
    if review.files and not findings:
        findings = await lock_findings(review.files, change, runs, workspace)
    undeclared, notes = await check_imports(change, policy.dependencies, runs)
    if not (review.files or undeclared or notes):
        raise NotApplicable("no manifest changed")
    findings += undeclared

    if not review.packages:
        return LayerReport(findings=findings, command=_COMMAND, figures=figures, notes=notes)
    if findings or not policy.network or policy.tier < 2:
        notes.append("Known vulnerabilities were not looked up: that takes tier 2 and network.")
        return LayerReport(findings=findings, command=_COMMAND, figures=figures, notes=notes)
    vulnerable, skipped = await check_advisories(review.packages, await runs.environment(), change.candidate)
    audits = " and ".join(part.advisories.command for part in review.packages if part.advisories)
    return LayerReport(
        findings=vulnerable,
        command=f"{_COMMAND}; {audits} on what was added",
        figures={**figures, "vulnerable": len(vulnerable)},
        notes=notes + skipped,
    )


async def all_approved(change: Change, policy: Policy) -> bool:
    """Whether the changed manifests ask for nothing that lacks approval, so that their tool may fetch it."""
    review = await review_manifests(change, policy.dependencies)
    return not review.findings


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check, per_project=True)
