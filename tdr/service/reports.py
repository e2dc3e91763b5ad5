"""The queue at a glance. Nothing here changes the home, except to set aside a file that it finds damaged."""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from tdr.errors import InputError, TdrError
from tdr.landing import BRANCH
from tdr.queue import clock, damage, locks, records, recovery
from tdr.queue.index import TaskRow
from tdr.queue.ledger import Ledger, Spend
from tdr.queue.pause import Pause
from tdr.queue.records import TaskRecord
from tdr.queue.snapshot import QueueSnapshot
from tdr.service.model_setup import read_models
from tdr.service.open_home import OpenHome
from tdr.service.spending import DaySpend, day_budget
from tdr.task import Status, TaskId
from tdr.wording import command
from tdr.workspace.git import Git


class TaskSummary(msgspec.Struct, frozen=True, kw_only=True):
    task_id: TaskId
    title: str
    status: Status
    flow: str | None
    waiting_for: list[TaskId]  # its dependencies that have not landed
    cost_usd: float | None  # None if a model's price is unknown
    file: str
    priority: str  # P0 to P3
    depends_on: list[TaskId]
    updated: float  # Unix time
    reason: str  # why it has stopped or waits
    approval: str | None  # the kind of request that it waits to have approved
    commands: list[str]  # what a person may run next; the first shows the task


class FileProblem(msgspec.Struct, frozen=True):
    file: str
    message: str


class QueuePause(msgspec.Struct, frozen=True):
    reason: str
    until: float | None  # Unix time; None if a person must mend the cause


class Overview(msgspec.Struct, frozen=True, kw_only=True):
    home: str
    tasks: list[TaskSummary]  # in the order of their ids
    problems: list[FileProblem]
    paused: QueuePause | None
    within_hours: bool
    spend: DaySpend
    unmerged: int  # landed commits that the user's branch lacks


async def overview(opened: OpenHome) -> Overview:
    home = opened.home
    files = await asyncio.to_thread(_read_files, opened)
    budget = await day_budget(opened)
    problems = list(files.problems)
    if budget.problem:
        problems.append(FileProblem("tdr.json", budget.problem))
    with suppress(TdrError):
        mirror_problem = await recovery.mirror_problem(home)
        if mirror_problem:
            problems.append(FileProblem(str(home.mirror), mirror_problem))
    notes = await asyncio.to_thread(damage.notes, home)
    problems += [FileProblem(str(note), message) for note, message in notes]
    spend = DaySpend(
        today_usd=files.spend.charged_usd,
        unpriced_calls=files.spend.unpriced,
        ceiling_usd=round(files.spend.ceiling_usd, 6),
        unbudgeted_usd=round(files.spend.unbudgeted_usd, 6),
        day_usd=budget.usd,
    )
    return Overview(
        home=str(home.root),
        tasks=files.tasks,
        problems=problems,
        paused=files.paused,
        within_hours=clock.within_hours(opened.settings, time.time()),
        spend=spend,
        unmerged=await unmerged(opened),
    )


@dataclass(frozen=True)
class _FromFiles:
    """The part of the overview that needs no git."""

    tasks: list[TaskSummary]
    problems: list[FileProblem]
    paused: QueuePause | None
    spend: Spend


def _read_files(opened: OpenHome) -> _FromFiles:
    home = opened.home
    spend, spend_problems = read_spend(opened)
    snapshot = opened.store.snapshot()
    problems = [FileProblem(str(home.tasks / name), message) for name, message in snapshot.problems()]
    problems += [FileProblem(str(home.settings_file), message) for message in opened.settings.warnings]
    problems += [FileProblem(str(home.models_file), message) for message in _model_problems(opened)]
    problems += spend_problems
    problems += _state_problems(opened, snapshot)
    rows = sorted(snapshot.tasks.values(), key=lambda row: (len(row.key), row.key))
    tasks = [summarise(opened, snapshot, row) for row in rows]
    return _FromFiles(tasks, problems, _pause(opened, snapshot), spend)


def read_spend(opened: OpenHome) -> tuple[Spend, list[FileProblem]]:
    """Today's spend, or the problem that hides it. Call it before reading costs: it enters calls that were killed."""
    try:
        return Ledger(opened.home).today(opened.settings), []
    except (TdrError, OSError) as error:
        return Spend(), [FileProblem(str(opened.home.state / "spend.db"), f"The day's spend is unknown. {error}")]


def _model_problems(opened: OpenHome) -> list[str]:
    if opened.untrusted or not opened.home.models_file.exists():
        return []
    try:
        return read_models(opened).warnings
    except InputError as error:
        return [str(error)]


def _state_problems(opened: OpenHome, snapshot: QueueSnapshot) -> list[FileProblem]:
    """The unfinished tasks whose saved state cannot be read."""
    home = opened.home
    unfinished = {row.stem for row in snapshot.tasks.values() if row.status != Status.COMPLETED}
    problems = []
    for stem in sorted(unfinished.intersection(records.stems(home))):
        try:
            records.read_checkpoint(home, stem, TaskRecord.load_or_new(home, stem).run_id)
        except (InputError, OSError) as error:
            problems.append(FileProblem(str(home.state / "tasks" / stem), str(error)))
    return problems


def _pause(opened: OpenHome, snapshot: QueueSnapshot) -> QueuePause | None:
    pause = Pause.load(opened.home)
    if not pause or not snapshot.open:
        return None
    if pause.until and not pause.holds(opened.home, time.time()):
        return None
    return QueuePause(pause.reason, pause.until or None)


def summarise(opened: OpenHome, snapshot: QueueSnapshot, row: TaskRow) -> TaskSummary:
    status = Status(row.status)
    has_dependencies = bool(row.needs) and status in (Status.PENDING, Status.QUEUED)
    if has_dependencies or row.held:
        reason, approval, verbs = snapshot.why_waiting(row), None, []
    else:
        reason = _reason(opened, row, status)
        approval = _approval(opened, row) if status == Status.BLOCKED else None
        verbs = _next_verbs(status, approval)
    return TaskSummary(
        task_id=row.id,
        title=row.title,
        status=status,
        flow=row.flow,
        waiting_for=snapshot.unmet(row) if has_dependencies else [],
        cost_usd=row.cost_usd,
        file=f"{opened.home.root}/tasks/{row.name}",  # a Path for each of many thousand tasks would be slow
        priority=f"P{row.priority}",
        depends_on=list(row.depends_on),
        updated=row.updated,
        reason=reason,
        approval=approval,
        commands=[command(verb, row.id) for verb in verbs],
    )


def _reason(opened: OpenHome, row: TaskRow, status: Status) -> str:
    if status in (Status.BLOCKED, Status.FAILED, Status.CANCELLED):
        return row.reason
    if status == Status.SCHEDULED:
        return f"on the schedule {row.schedule}" if row.schedule else 'it has no "schedule"'
    if status.running and not locks.is_held(opened.store.lock_path(row.stem)):
        return "its worker is gone; the next tick resumes it"
    if status == Status.PENDING and os.path.isdir(f"{opened.home.root}/state/tasks/{row.stem}"):
        with suppress(InputError, OSError):
            return TaskRecord.load(opened.home, row.stem).waiting
    return ""


def _approval(opened: OpenHome, row: TaskRow) -> str | None:
    try:
        request = TaskRecord.load(opened.home, row.stem).request
    except (InputError, OSError):
        return None
    return request.kind if request else None


def _next_verbs(status: Status, approval: str | None) -> list[str]:
    if approval:
        return ["show", "approve", "reject"]
    if status in (Status.BLOCKED, Status.FAILED):
        return ["show", "retry"]
    return []


async def unmerged(opened: OpenHome) -> int:
    """How many landed commits the checkout's current branch lacks."""
    with suppress(TdrError):
        git = Git(await asyncio.to_thread(opened.checkout))
        if (git.folder / ".git").exists():
            return await _count_unmerged(git)
    return 0


async def _count_unmerged(git: Git) -> int:
    """A commit whose tree the user's branch has, as after a squash, counts as merged, with all before it."""
    branch = f"refs/heads/{BRANCH}"
    landed = await _trees(git, "--grep=^TDR-", branch, "^HEAD")
    if not landed:
        return 0
    users_own = set(await _trees(git, "-1000", "HEAD", f"^{branch}"))
    for newer, tree in enumerate(landed):
        if tree in users_own:
            return newer
    return len(landed)


async def _trees(git: Git, *selection: str) -> list[str]:
    """The trees of the selected commits, newest first."""
    listing = await git("rev-list", "--ignore-missing", "--no-commit-header", "--format=%T", *selection, "--")
    return listing.split()
