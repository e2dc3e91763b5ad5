"""Running the layers, and turning their findings into a verdict."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from tdr.concurrency import task_group
from tdr.errors import EnvironmentFault, InputError
from tdr.findings import Finding, NotApplicable, NotRun, Unavailable
from tdr.redaction import redact
from tdr.sandbox.kills import again
from tdr.text import one_line, shell_word
from tdr.verify.context import Context
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus, Reason, Verdict
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers.commands import run_own
from tdr.verify.needs import Needs
from tdr.verify.policy import Policy
from tdr.verify.registry import LAYERS

if TYPE_CHECKING:
    from tdr.workspace.workspace import Workspace

MAX_REASONS = 12  # of one layer

Watch = Callable[[str], AbstractContextManager[object]]  # entered with a layer's name for as long as that runs


@dataclass(frozen=True)
class _Result:
    layer: LayerResult
    report: LayerReport = LayerReport()  # noqa: RUF009
    excused: bool = False  # unavailable, but that does not make the verdict inconclusive

    @property
    def rejects(self) -> bool:
        return any(not finding.approvable for finding in self.report.findings)


async def verify(
    base: str, candidate: str, policy: Policy, workspace: Workspace, watch: Watch = nullcontext
) -> Evidence:
    """Judge the change between two commits of the workspace's mirror."""
    return await again(partial(_verify, base, candidate, policy, workspace, watch))


async def _verify(base: str, candidate: str, policy: Policy, workspace: Workspace, watch: Watch) -> Evidence:
    needs = await Needs.open(base, candidate, policy, workspace)
    plan = dict(LAYERS)
    for name, command in policy.settings.layers.items():
        plan[f"own {name}" if name in LAYERS else name] = Layer(
            tier=1, stage=Stage.STRESSING, check=partial(run_own, command)
        )
    if unknown := sorted(set(policy.waive).difference(plan)):
        raise InputError(f'There is no layer "{one_line(unknown[0])}" to waive. The layers are: {", ".join(plan)}.')
    done: dict[str, _Result] = {}
    try:
        for stage in Stage:
            stop = not needs.change.files or (policy.stop_early and any(result.rejects for result in done.values()))
            async with task_group() as group:
                tasks = {
                    name: group.create_task(
                        _attempt(
                            name, replace(layer, check=_stopped) if stop and name != "boundary" else layer, needs, watch
                        )
                    )
                    for name, layer in plan.items()
                    if layer.stage == stage
                }
            done |= {name: task.result() for name, task in tasks.items()}
    finally:
        await needs.runs.close()
    return _evidence(needs.context, await workspace.mirror.tree_id(candidate), [done[name] for name in plan])


async def _stopped() -> LayerReport:
    raise NotRun("not run, as the change was already rejected")


async def _attempt(name: str, what: Layer, needs: Needs, watch: Watch) -> _Result:
    policy, started, tier = needs.policy, time.monotonic(), what.tier
    try:
        if tier > policy.tier:
            raise NotApplicable(f"it runs from tier {tier}")
        if name in policy.waive:
            raise NotApplicable("waived by the approved SPEC")
        with watch(name):
            report = await needs.give_to(what)
    except NotApplicable as why:
        return _Result(LayerResult(name=name, status=LayerStatus.NOT_APPLICABLE, reason=str(why)))
    except (Unavailable, EnvironmentFault, InputError, RecursionError) as why:
        waived = name in policy.settings.waive
        reason = redact(f"{why} (waived in the settings)" if waived else str(why))
        layer = LayerResult(name=name, status=LayerStatus.UNAVAILABLE, reason=reason, details={"waived": waived})
        return _Result(layer, excused=isinstance(why, NotRun))
    cleared = [finding for finding in report.findings if _is_cleared(finding, policy)]
    report = replace(report, findings=[finding for finding in report.findings if finding not in cleared])
    layer = LayerResult(
        name=name,
        status=_status(report),
        command=report.command,
        figures=report.figures,
        seconds=round(time.monotonic() - started, 3),
        notes=[redact(note) for note in [*report.notes, *(f"Cleared on review: {f.message}" for f in cleared)]],
        details=report.details,
    )
    return _Result(layer, report)


def _is_cleared(finding: Finding, policy: Policy) -> bool:
    """A person copies the message as it was shown, without its secrets."""
    return bool(finding.suspicion) and (finding.message in policy.cleared or redact(finding.message) in policy.cleared)


def _status(report: LayerReport) -> LayerStatus:
    if report.findings:
        return LayerStatus.FAILED
    return LayerStatus.PASSED if report.decides else LayerStatus.REPORTED


def _evidence(context: Context, tree: str, results: list[_Result]) -> Evidence:
    findings = [finding for result in results for finding in result.report.findings]
    missing = [r for r in results if r.layer.status is LayerStatus.UNAVAILABLE and not r.layer.details["waived"]]
    causes = [result for result in missing if not result.excused] or ([] if findings else missing)
    if any(result.rejects for result in results):
        verdict = Verdict.REJECTED
    else:
        verdict = Verdict.INCONCLUSIVE if causes else Verdict.NEEDS_APPROVAL if findings else Verdict.ACCEPTED
    reasons = [reason for result in results for reason in _reasons(result.layer.name, result.report.findings)]
    reasons += {r.layer.reason: Reason(r.layer.name, r.layer.reason) for r in reversed(causes)}.values()
    return Evidence(
        verdict=verdict,
        base=context.base,
        candidate=context.candidate,
        tree=tree,
        tier=context.policy.tier,
        reasons=reasons,
        layers=[result.layer for result in results],
        protected=sorted({path for finding in findings for path in finding.protected}),
        dependencies=sorted({finding.dependency for finding in findings if finding.dependency}),
        suspicions=[redact(finding.message) for finding in findings if finding.suspicion],
        tests=next(result.layer.details.get("tests", {}) for result in results if result.layer.name == "suite"),
        tools={name: version for result in results for name, version in result.report.tools.items()},
        sandbox=context.workspace.sandbox.description,
        reproduce=reproduce(context.base, context.candidate, context.policy),
    ).redacted()


def _reasons(layer: str, findings: list[Finding]) -> list[Reason]:
    """The faults that reject come first."""
    messages = [redact(finding.message) for finding in sorted(findings, key=lambda finding: finding.approvable)]
    more = [f"And {len(messages) - MAX_REASONS} more."] if len(messages) > MAX_REASONS else []
    return [Reason(layer, message) for message in messages[:MAX_REASONS] + more]


def reproduce(base: str, candidate: str, policy: Policy) -> str:
    """The command that judges the same change by the same policy."""
    options = {
        "kind": [policy.kind or ""],
        "allow": policy.allow,
        "unprotect": policy.unprotect,
        "python": [python] if (python := policy.settings.python or "").startswith("/") else [],
        "host": policy.settings.hosts,
        "narrow": policy.narrow,
        "frozen": [f"{blob}:{path}" for path, blob in policy.frozen.items()],
        "require": policy.required,
        "holdout": [policy.holdout_file if policy.holdout else ""],
        "dependency": policy.dependencies,
        "waive": policy.waive,
        "equivalent": [f"{mutant}={reason}" for mutant, reason in policy.equivalent.items()],
        "cleared": policy.cleared,
    }
    words = ["tdr", *(["--home", policy.home] if policy.home else []), "verify", "--base", base]
    words += ["--candidate", candidate, "--tier", str(policy.tier), *(["--network"] if policy.network else [])]
    words += [word for name, values in options.items() for value in values if value for word in (f"--{name}", value)]
    return " ".join(map(shell_word, words))
