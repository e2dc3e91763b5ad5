"""From what each layer found to the verdict and its reasons. Nothing here runs anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tdr.findings import Finding, Mender
from tdr.redaction import redact
from tdr.text import one_line
from tdr.verify.evidence import LayerResult, LayerStatus, Reason, Verdict

MAX_REASONS = 12  # of one layer
_MAX_SUBJECT = 300  # characters


@dataclass(frozen=True)
class LayerOutcome:
    """A layer's row in the evidence, with what else the verdict needs from it."""

    result: LayerResult
    findings: list[Finding] = field(default_factory=list)  # less the suspicions that are cleared
    suspicion_ids: list[str] = field(default_factory=list)  # of those among them that are suspicions
    tools: dict[str, str] = field(default_factory=dict)
    waived: bool = False  # the settings let it be unavailable
    blocked: bool = False  # it did not run because of what another layer found

    @property
    def rejects(self) -> bool:
        return any(not finding.approvable for finding in self.findings)


def verdict_of(outcomes: Sequence[LayerOutcome]) -> Verdict:
    if any(outcome.rejects for outcome in outcomes):
        return Verdict.REJECTED
    if _unchecked(outcomes):
        return Verdict.INCONCLUSIVE
    if any(outcome.findings for outcome in outcomes):
        return Verdict.NEEDS_APPROVAL
    return Verdict.ACCEPTED


def reasons_of(outcomes: Sequence[LayerOutcome]) -> list[Reason]:
    """What the verdict rests on comes first. A cause that stopped several layers is given once."""
    found = [reason for outcome in outcomes for reason in _reasons_of_layer(outcome)]
    causes: dict[str, Reason] = {}
    for result in _unchecked(outcomes):
        causes.setdefault(result.reason, Reason(result.name, result.reason, "unavailable", mender=Mender.PERSON))
    if verdict_of(outcomes) is Verdict.INCONCLUSIVE:
        return [*causes.values(), *found]
    return [*found, *causes.values()]


def _unchecked(outcomes: Sequence[LayerOutcome]) -> list[LayerResult]:
    """The layers whose absence stands in the way of a verdict.

    A blocked layer counts only if nothing else explains it, as when the layer that blocked it is waived.
    """
    missing = [one for one in outcomes if one.result.status is LayerStatus.UNAVAILABLE and not one.waived]
    at_fault = [one for one in missing if not one.blocked]
    if at_fault or any(outcome.findings for outcome in outcomes):
        missing = at_fault
    return [one.result for one in missing]


def _reasons_of_layer(outcome: LayerOutcome) -> list[Reason]:
    """The faults that reject come first."""
    layer = outcome.result.name
    findings = sorted(outcome.findings, key=lambda finding: finding.approvable)
    reasons = [_reason(layer, finding) for finding in findings[:MAX_REASONS]]
    left_out = findings[MAX_REASONS:]
    if left_out:
        menders = {finding.mender for finding in left_out}
        mender = Mender.EXECUTOR if Mender.EXECUTOR in menders else left_out[0].mender
        reasons.append(Reason(layer, f"And {len(left_out)} more.", "more", mender=mender))
    return reasons


def _reason(layer: str, finding: Finding) -> Reason:
    return Reason(
        layer=layer,
        message=redact(finding.message),
        kind=finding.kind,
        path=finding.path,
        line=finding.line,
        subject=one_line(redact(finding.subject), _MAX_SUBJECT),
        mender=finding.mender,
    )
