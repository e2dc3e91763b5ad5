"""What a task adds to the verifier's evidence: the key "task" of evidence.json."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from tdr.digests import digest
from tdr.documents import Json
from tdr.flow import scenario_results
from tdr.flow.decisions import Decision
from tdr.flow.progress import Attempt, HostilePass
from tdr.flow.run import JobRun
from tdr.models.meter import Call, total_cost
from tdr.roles.verdicts import AuditVerdict
from tdr.task import Flow, Kind, TaskId
from tdr.verify import Evidence


@dataclass(frozen=True, kw_only=True)
class SpecHashes:
    sha256: str
    commit: str


@dataclass(frozen=True, kw_only=True)
class ModelTotals:
    """One role's use of one model."""

    role: str
    model: str
    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    seconds: float
    cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class TaskEvidence:
    task_id: TaskId
    title: str
    run: str
    flow: Flow
    kind: Kind
    spec: SpecHashes | None
    scenarios: dict[str, list[str]]  # each one's passing tests
    approvals: list[Decision]
    audit: AuditVerdict | None
    hostile_pass: HostilePass | None
    models: list[ModelTotals]
    cost_usd: float | None
    attempts: list[Attempt]
    prompts: dict[str, str]  # name to hash
    skills: dict[str, str]  # name to hash
    how_to_run: str
    summary: str

    def as_json(self) -> Json:
        """The documented format has an empty object for an audit or a hostile pass that did not take place."""
        data: Json = msgspec.to_builtins(self)
        return data | {key: data[key] or {} for key in ("audit", "hostile_pass")}


async def gather(run: JobRun, evidence: Evidence) -> TaskEvidence:
    checkpoint, hostile_pass = run.checkpoint, run.audits.hostile_pass
    spec = SpecHashes(sha256=digest(checkpoint.spec), commit=checkpoint.spec_commit)
    return TaskEvidence(
        task_id=run.task.id,
        title=run.task.title,
        run=run.job.run_id,
        flow=run.flow,
        kind=run.kind,
        spec=spec if checkpoint.spec else None,
        scenarios=await scenario_results.passing_tests(run, evidence),
        approvals=[decision for decision in run.job.decisions if decision.action == "approve"],
        audit=run.audits.verdict,
        hostile_pass=hostile_pass if hostile_pass and hostile_pass.tree == evidence.tree else None,
        models=_totals(checkpoint.model_calls),
        cost_usd=checkpoint.cost_usd,
        attempts=checkpoint.attempts,
        prompts=checkpoint.usage.prompts,
        skills={name: digest(text) for name, text in run.job.skills.items()},
        how_to_run=run.spec.run,
        summary=run.work.summary,
    )


def _totals(calls: Sequence[Call]) -> list[ModelTotals]:
    groups = defaultdict(list)
    for call in calls:
        groups[call.role, call.model].append(call)
    return [_total(group) for group in groups.values()]


def _total(calls: Sequence[Call]) -> ModelTotals:
    return ModelTotals(
        role=calls[0].role,
        model=calls[0].model,
        calls=len(calls),
        input_tokens=sum(call.input_tokens for call in calls),
        cached_tokens=sum(call.cached_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        seconds=round(sum(call.seconds for call in calls), 6),
        cost_usd=total_cost(call.cost_usd for call in calls),
    )
