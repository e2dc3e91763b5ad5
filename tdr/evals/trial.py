"""One case under one condition, once: a scratch repository, `run_job`, and then the answer key."""

import asyncio
import secrets
import shutil
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.atomic import write_atomic
from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault, TdrError
from tdr.evals.host import EvalBudget, TrialHost
from tdr.evals.records import TrialResult
from tdr.evals.start import CaseStart
from tdr.evals.suite import Condition, EvalCase
from tdr.flow import network
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.definition import flow_of
from tdr.flow.job import Accepted, Failed, Job, NeedsPerson, Outcome, Paused
from tdr.flow.loop import run_job
from tdr.redaction import redact
from tdr.roles.prompts import fenced
from tdr.sandbox import Sandbox
from tdr.sandbox.scratch import async_scratch_folder
from tdr.settings import Settings
from tdr.task import TaskFile
from tdr.verify import Policy, settings_at
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace

_MOST_FAULTS = 10


@dataclass(frozen=True)
class _Marks:
    right: bool | None = None
    passed: bool | None = None
    faults: list[str] = field(default_factory=list)
    error: str = ""


@dataclass(frozen=True)
class EvalTrial:
    case: EvalCase
    condition: Condition
    repeat: int
    job: Job  # with no id and no base

    @property
    def id(self) -> tuple[str, str, int]:
        return self.case.name, self.condition.name, self.repeat

    async def run(self, start: CaseStart, folder: Path, budget: EvalBudget) -> TrialResult:
        """Its pages and transcripts go to `folder`."""
        job = replace(self.job, run_id=secrets.token_hex(12), base=start.commit)
        task = TaskFile.parse(job.task, job.stem)
        settings = Settings.parse(job.settings)
        task_usd = settings.task_usd if task.budget_usd is None else task.budget_usd
        async with async_scratch_folder() as scratch:
            await finish_in_thread(shutil.copytree, start.mirror.path, scratch / "mirror.git")
            mirror = Mirror(scratch / "mirror.git")
            workspace = Workspace(mirror, await Sandbox.open(settings.sandbox), None)
            host = TrialHost(workspace, folder, budget, task_usd)
            began = time.monotonic()
            outcome = await self._work(job, host)
            seconds = round(time.monotonic() - began, 3)
            state = host.checkpoint or Checkpoint.start("", job.base)
            marks = await self._mark(job, outcome, state, workspace)
            diff = await mirror.diff(job.base, _last_attempt(state))
        result = self._result(task, outcome, marks, state, seconds, f"{folder.name}/transcript.md")
        await finish_in_thread(_write_transcript, folder / "transcript.md", result, diff, host.transcripts)
        return result

    async def _work(self, job: Job, host: TrialHost) -> Outcome:
        try:
            with host.budget.shared_with_trial():
                async with asyncio.timeout(self.condition.seconds):
                    outcome = await run_job(job, host)
        except TimeoutError:
            return Failed(f"It was stopped at the time limit of {self.condition.seconds} s.", "model")
        except TdrError as error:
            return NeedsPerson(str(error), fault=True)
        except Exception as error:  # one trial's crash must not lose the others
            return NeedsPerson(f"TDR itself failed: {error!r}", fault=True)
        if host.request_refused and isinstance(outcome, Failed) and outcome.cause == "model":
            return replace(outcome, cause="outage")
        if host.hit_run_budget and isinstance(outcome, NeedsPerson):
            return replace(outcome, fault=True)
        return outcome

    async def _mark(self, job: Job, outcome: Outcome, state: Checkpoint, workspace: Workspace) -> _Marks:
        error = _error(outcome)
        if error:
            return _Marks(error=error)
        try:
            policy = await _policy(job, state, workspace.mirror)
            faults = await self.case.key.faults(job.base, _last_attempt(state), policy, workspace)
        except EnvironmentFault as fault:
            return _Marks(error=f"The key could not be run. {fault}")
        return _Marks(right=not faults, passed=isinstance(outcome, Accepted), faults=faults[:_MOST_FAULTS])

    def _result(
        self, task: TaskFile, outcome: Outcome, marks: _Marks, state: Checkpoint, seconds: float, transcript: str
    ) -> TrialResult:
        calls = state.model_calls
        return TrialResult(
            case=self.case.name,
            condition=self.condition.name,
            repeat=self.repeat,
            right=marks.right,
            passed=marks.passed,
            error=marks.error,
            faults=marks.faults,
            reason="" if isinstance(outcome, Accepted) else outcome.reason,
            flow=flow_of(task).value,
            rejected=state.attempts_spent,
            input_tokens=sum(call.input_tokens for call in calls),
            cached_tokens=sum(call.cached_tokens for call in calls),
            output_tokens=sum(call.output_tokens for call in calls),
            models=sorted({call.model for call in calls}),
            route=list(dict.fromkeys(f"{call.role}: {call.model}" for call in calls)),
            calls=len(calls),
            cost_usd=state.cost_usd,
            seconds=seconds,
            transcript=transcript,
        )


def _last_attempt(state: Checkpoint) -> str:
    return state.candidate or state.head


async def _policy(job: Job, state: Checkpoint, mirror: Mirror) -> Policy:
    """The key's tests run with what the job's own tests were allowed."""
    task = TaskFile.parse(job.task, job.stem)
    settings = Settings.parse(job.settings).with_repository(await settings_at(mirror, job.base))
    settings = network.with_hosts(settings, [task])
    approved = tuple(state.approved_dependencies)
    return Policy(settings=settings, kind=task.kind, dependencies=approved, network=task.network)


def _error(outcome: Outcome) -> str:
    """Why an outcome says nothing about the condition, if it does not."""
    match outcome:
        case Paused() | Failed(cause="outage") | NeedsPerson(fault=True):
            return outcome.reason
        case NeedsPerson(request=request) if request and request.kind == "budget":
            return outcome.reason
    return ""


def _write_transcript(file: Path, result: TrialResult, diff: str, transcripts: list[str]) -> None:
    if result.error:
        parts = {"Error": result.error}
    else:
        gate = "Passed." if result.passed else f"Not passed. {result.reason}"
        parts = {"The gate": gate, "The key": "\n".join(result.faults) or "Right."}
    sections = [f"# {title}\n\n{fenced(text)}\n" for title, text in parts.items()]
    sections.append(f"# The last attempt\n\n{fenced(diff, 'diff')}\n")
    write_atomic(file, redact("\n".join([*sections, *transcripts])), durable=False)
