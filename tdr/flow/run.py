"""What every step is given: the job with its files parsed, its host, and its checkpoint."""

import asyncio
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import msgspec

from tdr.flow import network
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.definition import definition_hash, flow_of, kind_of
from tdr.flow.job import Host, Job
from tdr.flow.progress import AcceptanceTests, Approvals, Audits, ModelUse, TaskHistory, WorkSoFar
from tdr.flow.steps import Specify, Step, WriteCode, WriteTests
from tdr.models.config import Models
from tdr.redaction import redact
from tdr.roles.spec import Spec
from tdr.roles.turn import Turn
from tdr.settings import Settings
from tdr.task import Flow, Kind, TaskFile
from tdr.verify import settings_at
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace

S = TypeVar("S", bound=Step)

_PROSE = ("feedback", "first_fault", "advice", "doubt")  # the fields of steps that may quote a secret


@dataclass(kw_only=True)
class JobRun:
    job: Job
    host: Host
    task: TaskFile
    flow: Flow
    kind: Kind
    settings: Settings
    models: Models
    checkpoint: Checkpoint
    turns_begun: int = 0  # since the current step began

    @classmethod
    async def open(cls, job: Job, host: Host) -> Self:
        task = TaskFile.parse(job.task, job.stem)
        flow, kind, asked = await asyncio.to_thread(_rated, task)
        checkpoint = await host.latest()
        if not checkpoint or checkpoint.definition != asked:
            checkpoint = _first_checkpoint(asked, _first_step(task, flow), job.base, earlier=checkpoint)
        settings = Settings.parse(job.settings).with_repository(await settings_at(host.workspace.mirror, job.base))
        return cls(
            job=job,
            host=host,
            task=task,
            flow=flow,
            kind=kind,
            settings=network.with_hosts(settings, [task]),
            models=Models.parse(job.models, "config/models.json"),
            checkpoint=checkpoint,
        )

    # The host

    @property
    def workspace(self) -> Workspace:
        return self.host.workspace

    @property
    def mirror(self) -> Mirror:
        return self.workspace.mirror

    async def emit(self, event: str, **fields: Any) -> None:
        await self.host.emit(event, **fields)

    async def save(self) -> None:
        await asyncio.shield(self.host.save(self.checkpoint))

    # The task

    @property
    def own_tests(self) -> list[str]:
        """The files and names of the tests that the task brings."""
        return [*self.task.test_files, *self.task.test_names]

    @property
    def holdout(self) -> dict[str, str]:
        """The held-out tests: the Reviewer's and the task's own."""
        return self.tests.holdout | dict(self.task.holdout)

    @property
    def spec(self) -> Spec:
        return Spec.parse(self.checkpoint.spec)

    # The checkpoint

    @property
    def work(self) -> WorkSoFar:
        return self.checkpoint.work

    @property
    def tests(self) -> AcceptanceTests:
        return self.checkpoint.tests

    @property
    def approvals(self) -> Approvals:
        return self.checkpoint.approvals

    @property
    def audits(self) -> Audits:
        return self.checkpoint.audits

    @property
    def history(self) -> TaskHistory:
        return self.checkpoint.history

    @property
    def step(self) -> Step:
        return self.checkpoint.step

    def go_to(self, step: Step) -> None:
        """Make it the step that the job goes on from. A step calls this itself only if it may then stop."""
        self.checkpoint.step = _redacted(step)

    def turns_of(self, step: Step) -> list[Turn]:
        return [turn for turn in self.checkpoint.turns if turn.step == step.stage]

    def drop_turns(self, step: Step) -> None:
        self.checkpoint.turns = [turn for turn in self.checkpoint.turns if turn.step != step.stage]


def _rated(task: TaskFile) -> tuple[Flow, Kind, str]:
    """Each of these may have the planner's rules read a long request."""
    return flow_of(task), kind_of(task), definition_hash(task)


def _first_checkpoint(asked: str, step: Step, base: str, earlier: Checkpoint | None) -> Checkpoint:
    """Of the work on an earlier version of the task, only its history, its spend and people's notes are kept."""
    checkpoint = Checkpoint(definition=asked, step=step, work=WorkSoFar(base=base, head=base))
    if earlier:
        checkpoint.history = TaskHistory(attempts=earlier.attempts)
        checkpoint.usage = ModelUse(calls=earlier.usage.calls, transcripts=earlier.usage.transcripts)
        checkpoint.approvals = Approvals(decisions_taken=earlier.decisions_taken, notes=earlier.approvals.notes)
    return checkpoint


def _first_step(task: TaskFile, flow: Flow) -> Step:
    if flow != Flow.SIMPLIFIED:
        return Specify()
    if task.test_files or task.test_names:
        return WriteTests()
    return WriteCode()


def _redacted(step: S) -> S:
    changes: dict[str, object] = {}
    for name, value in msgspec.structs.asdict(step).items():
        if name in _PROSE:
            changes[name] = redact(value)
        elif isinstance(value, WriteCode):
            changes[name] = _redacted(value)
    return msgspec.structs.replace(step, **changes)
