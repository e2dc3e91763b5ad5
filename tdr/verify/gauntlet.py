"""Running the layers on a change, stage by stage, and gathering what they found as evidence."""

import time
from dataclasses import replace
from functools import partial

import msgspec

from tdr.activities import doing
from tdr.concurrency import task_group
from tdr.errors import EnvironmentFault, InputError
from tdr.findings import NotApplicable, NotRun, Unavailable
from tdr.languages.change import Change
from tdr.redaction import redact
from tdr.sandbox.kills import retry_if_killed
from tdr.text import one_line
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers.commands import run_own
from tdr.verify.needs import Needs
from tdr.verify.policy import Policy
from tdr.verify.registry import LAYERS
from tdr.verify.reproduce import reproduce
from tdr.verify.submodules import with_empty_submodules
from tdr.verify.suspicions import ids_of_texts, suspicion_id
from tdr.verify.verdict import LayerOutcome, reasons_of, verdict_of
from tdr.workspace.workspace import Workspace


async def verify(base: str, candidate: str, policy: Policy, workspace: Workspace) -> Evidence:
    """Judge the change between two commits of the workspace's mirror."""
    return await retry_if_killed(partial(_verify, base, candidate, policy, workspace))


async def _verify(base: str, candidate: str, policy: Policy, workspace: Workspace) -> Evidence:
    layers = _layers_for(policy)
    needs = await Needs.open(base, candidate, policy, workspace)
    done: dict[str, LayerOutcome] = {}
    try:
        for stage in Stage:
            due = {name: layer for name, layer in layers.items() if layer.stage == stage}
            rejected = any(outcome.rejects for outcome in done.values())
            if not needs.change.files or (policy.stop_early and rejected):
                due |= {name: replace(due[name], check=_already_rejected) for name in due if name != "boundary"}
            done |= await _run_together(due, needs)
    finally:
        await needs.runs.close()
    return await _evidence(needs, [done[name] for name in layers])


def _layers_for(policy: Policy) -> dict[str, Layer]:
    """TDR's layers, and after them the commands that the settings list as layers."""
    layers = dict(LAYERS)
    for name, command in policy.settings.layers.items():
        free_name = f"own {name}" if name in LAYERS else name
        layers[free_name] = Layer(tier=1, stage=Stage.STRESSING, check=partial(run_own, command))
    unknown = sorted(set(policy.waive).difference(layers))
    if unknown:
        raise InputError(f'There is no layer "{one_line(unknown[0])}" to waive. The layers are: {", ".join(layers)}.')
    return layers


async def _already_rejected() -> LayerReport:
    raise NotRun("not run, as the change was already rejected")


async def _run_together(layers: dict[str, Layer], needs: Needs) -> dict[str, LayerOutcome]:
    async with task_group() as group:
        tasks = {name: group.create_task(_run(name, layer, needs)) for name, layer in layers.items()}
    return {name: task.result() for name, task in tasks.items()}


async def _run(name: str, layer: Layer, needs: Needs) -> LayerOutcome:
    policy = needs.policy
    started = time.monotonic()
    try:
        if layer.tier > policy.tier:
            raise NotApplicable(f"it runs from tier {layer.tier}")
        if name in policy.waive:
            raise NotApplicable("waived by the approved SPEC")
        with doing(f"checking {name}"):
            report = await needs.give_to(layer)
    except NotApplicable as why:
        return LayerOutcome(LayerResult(name=name, status=LayerStatus.NOT_APPLICABLE, reason=str(why)))
    except (Unavailable, EnvironmentFault, InputError, RecursionError) as why:
        return _unavailable(name, why, waived=name in policy.settings.waive)
    report, suspicion_ids = await _clear_suspicions(report, needs.change, policy)
    result = LayerResult(
        name=name,
        status=_status(report),
        command=report.command,
        figures=report.figures,
        seconds=round(time.monotonic() - started, 3),
        notes=[redact(note) for note in report.notes],
        details=msgspec.to_builtins(report.details),
    )
    return LayerOutcome(result, report.findings, suspicion_ids, report.tools)


def _unavailable(name: str, why: Exception, waived: bool) -> LayerOutcome:
    reason = f"{why} (waived in the settings)" if waived else str(why)
    result = LayerResult(name=name, status=LayerStatus.UNAVAILABLE, reason=redact(reason), details={"waived": waived})
    return LayerOutcome(result, waived=waived, blocked=isinstance(why, NotRun))


async def _clear_suspicions(report: LayerReport, change: Change, policy: Policy) -> tuple[LayerReport, list[str]]:
    """The report with a note in place of each suspicion that is cleared, and the ids of those that are not."""
    suspicions = [finding for finding in report.findings if finding.suspicion]
    paths = sorted({finding.path for finding in suspicions if finding.path})
    contents = await change.mirror.read_many(change.candidate, paths) if paths else {}
    ids = {finding: suspicion_id(finding, contents.get(finding.path, b"")) for finding in suspicions}
    cleared = {*policy.cleared, *ids_of_texts(policy.cleared, ids)}
    standing, notes, open_ids = [], list(report.notes), []
    for finding in report.findings:
        if finding.suspicion:
            if ids[finding] in cleared:
                notes.append(f"Cleared on review: {finding.message}")
                continue
            open_ids.append(ids[finding])
        standing.append(finding)
    return replace(report, findings=standing, notes=notes), open_ids


def _status(report: LayerReport) -> LayerStatus:
    if report.findings:
        return LayerStatus.FAILED
    return LayerStatus.PASSED if report.decides else LayerStatus.REPORTED


async def _evidence(needs: Needs, outcomes: list[LayerOutcome]) -> Evidence:
    change = needs.change
    findings, suspicion_ids, tools = [], [], {}
    for outcome in outcomes:
        findings += outcome.findings
        suspicion_ids += outcome.suspicion_ids
        tools.update(outcome.tools)
    suite_ran = any(outcome.result.name == "suite" and outcome.result.ran for outcome in outcomes)
    evidence = Evidence(
        verdict=verdict_of(outcomes),
        base=change.base,
        candidate=change.candidate,
        tree=await change.mirror.tree_id(change.candidate),
        tier=needs.policy.tier,
        reasons=await with_empty_submodules(reasons_of(outcomes), change),
        layers=[outcome.result for outcome in outcomes],
        protected=sorted({path for finding in findings for path in finding.protected}),
        dependencies=sorted({finding.dependency for finding in findings if finding.dependency}),
        suspicions=[redact(finding.message) for finding in findings if finding.suspicion],
        suspicion_ids=suspicion_ids,
        projects=[row._replace(ran=row.ran and suite_ran) for row in needs.projects],
        tools=tools,
        sandbox=needs.workspace.sandbox.description,
        reproduce=reproduce(change.base, change.candidate, needs.policy),
    )
    return replace(evidence, tests=evidence.suite.tests).redacted()
