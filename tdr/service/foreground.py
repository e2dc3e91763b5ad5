"""Running one task now, and seeing first to what that needs."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from tdr.concurrency import entered_in_thread, finish_in_thread
from tdr.errors import InputError
from tdr.flow.job import Failed, NeedsPerson, Paused
from tdr.landing.merge_queue import Landed
from tdr.models import detect, local
from tdr.queue import decisions
from tdr.queue.endings import TaskEnd
from tdr.queue.started_flow import read_keeping_flow
from tdr.queue.worker import TaskWorker
from tdr.sandbox import Sandbox
from tdr.service import housekeeping
from tdr.service.open_home import OpenHome, TaskRef
from tdr.service.working_home import WorkingHome
from tdr.task import Flow, Status


class Ending(Enum):
    LANDED = auto()
    FAILED = auto()
    NEEDS_PERSON = auto()
    PAUSED = auto()


@dataclass(frozen=True)
class RunResult:
    ending: Ending
    reason: str = ""  # why it did not land
    commit: str = ""  # the one that landed
    approval: str = ""  # the kind of request that it waits to have approved, if any
    until: float | None = None  # the Unix time at which its pause ends


async def run(opened: WorkingHome, stem: str, *, flow: Flow | None = None, attended: bool = False) -> RunResult:
    """Work one task to its end, whatever its status. `attended` says that a person is there to read each SPEC."""
    store = opened.store
    await finish_in_thread(opened.create)
    async with entered_in_thread(decisions.holding(store, stem)) as task:
        if task.status == Status.COMPLETED:
            return RunResult(Ending.LANDED, commit=task.result.commit)
        if task.schedule:
            raise InputError(f'{task.id} is a template with a "schedule". The daemon and tdr tick make tasks from it.')
        snapshot = await finish_in_thread(store.snapshot)
        waiting = snapshot.why_waiting(snapshot.find(task.id))
        if waiting:
            return RunResult(Ending.NEEDS_PERSON, f"It {waiting}.")
        if flow:
            await finish_in_thread(store.update, stem, {"flow": flow})
        task = await finish_in_thread(read_keeping_flow, store, stem)
        models = await finish_in_thread(opened.models_for, task)
        worker = TaskWorker(store, task, attended)
        outcome = await worker.claim_and_work(partial(opened.job_setup, models))
    await housekeeping.tidy_if_due(opened)
    return _result_of(outcome)


def _result_of(outcome: TaskEnd) -> RunResult:
    match outcome:
        case Landed():
            return RunResult(Ending.LANDED, commit=outcome.commit)
        case Failed():
            return RunResult(Ending.FAILED, outcome.reason)
        case Paused():
            return RunResult(Ending.PAUSED, outcome.reason, until=outcome.until)
        case NeedsPerson():
            approval = outcome.request.kind if outcome.request else ""
            return RunResult(Ending.NEEDS_PERSON, outcome.reason, approval=approval)


def has_work_to_do(opened: OpenHome, task: TaskRef) -> bool:
    """False for a task that has landed or waits for another, which needs neither a model nor a sandbox."""
    snapshot = opened.store.snapshot()
    row = snapshot.find(task.id)
    return row.status != Status.COMPLETED and not snapshot.unmet(row)


def model_warnings(opened: WorkingHome) -> list[str]:
    """Choose models if none is set, and return the warnings about the settings. Raises NoModels."""
    return [*opened.settings.warnings, *opened.models().warnings]


def use_embedded_model(opened: WorkingHome) -> None:
    """Download it if need be, and give it every role."""
    local.fetch_model(local.DEFAULT)
    why = f"Using {local.DEFAULT}. Real work needs a stronger model."
    opened.choose_models(detect.everywhere(local.DEFAULT), why)


async def require_sandbox(opened: OpenHome) -> None:
    """Raises EnvironmentFault if this machine must run the code and its sandbox does not work."""
    if not opened.settings.cluster:
        await Sandbox.open(opened.settings.sandbox)
