"""What front doors show. Nothing here changes the home, but to keep and mend what it finds damaged."""

import os
import time
from contextlib import suppress

from tdr.documents import Json, read_json
from tdr.errors import InputError, TdrError
from tdr.landing import BRANCH
from tdr.queue import clock, damage, decisions, locks, records, recovery, repository
from tdr.queue.index import TaskRow
from tdr.queue.ledger import Ledger, Spend
from tdr.queue.pause import Pause
from tdr.queue.records import TaskRecord
from tdr.queue.snapshot import QueueSnapshot
from tdr.service import review
from tdr.service.project import OpenHome
from tdr.task import Status
from tdr.workspace.git import Git
from tdr.workspace.mirror import Mirror

_EVIDENCE_BYTES = 256 * 1024 * 1024


async def overview(project: OpenHome) -> Json:
    """The queue, as `tdr status --json` prints it."""
    home, settings = project.home, project.settings
    spend, unknown = _today(project)  # first, since it enters the calls that were killed
    board = project.store.snapshot()
    problems = [{"file": str(home.tasks / name), "message": message} for name, message in board.problems()]
    problems += [{"file": str(home.settings_file), "message": message} for message in settings.warnings]
    problems += [{"file": str(home.models_file), "message": message} for message in _model_problems(project)]
    day_usd, broken = await project.day_budget()
    problems += [{"file": "tdr.json", "message": broken}] if broken else []
    problems += unknown
    problems += await _state_problems(project, board)
    pause = Pause.load(home)
    paused = pause and board.open and (not pause.until or pause.holds(home, time.time()))
    rows = sorted(board.tasks.values(), key=lambda row: (len(row.key), row.key))
    return {
        "home": str(home.root),
        "tasks": [_summary(project, board, row) for row in rows],
        "problems": problems,
        "paused": {"reason": pause.reason, "until": pause.until or None} if pause and paused else None,
        "within_hours": clock.within_hours(settings, time.time()),
        "spend": {
            "today_usd": spend.charged_usd,
            "unpriced_calls": spend.unpriced,
            "ceiling_usd": round(spend.ceiling_usd, 6),
            "unbudgeted_usd": round(spend.unbudgeted_usd, 6),
            "day_usd": day_usd,
        },
        "unmerged": await unmerged(project),
    }


def _today(project: OpenHome) -> tuple[Spend, list[Json]]:
    """The day's spend, or the problem that hides it."""
    try:
        return Ledger(project.home).today(project.settings), []
    except (TdrError, OSError) as error:
        file = project.home.state / "spend.db"
        return Spend(), [{"file": str(file), "message": f"The day's spend is unknown. {error}"}]


async def _state_problems(project: OpenHome, board: QueueSnapshot) -> list[Json]:
    """Damage to TDR's own files: what is found now, and what was lately mended."""
    home, problems = project.home, []
    unfinished = {row.stem for row in board.tasks.values() if row.status != Status.COMPLETED}
    for stem in sorted(unfinished.intersection(records.stems(home))):
        try:
            records.load_checkpoint(home, stem, TaskRecord.load_or_new(home, stem).run_id)
        except (InputError, OSError) as error:
            problems.append({"file": str(home.state / "tasks" / stem), "message": str(error)})
    with suppress(TdrError):
        if message := await recovery.mirror_problem(home):
            problems.append({"file": str(home.mirror), "message": message})
    return problems + [{"file": str(note), "message": message} for note, message in damage.notes(home)]


def _model_problems(project: OpenHome) -> list[str]:
    try:
        return project.models(detect=False).warnings if project.home.models_file.exists() else []
    except InputError as error:
        return [str(error)]


def _summary(project: OpenHome, board: QueueSnapshot, row: TaskRow) -> Json:
    status, request, verbs = Status(row.status), None, []
    reason = row.reason if status in (Status.BLOCKED, Status.FAILED, Status.CANCELLED) else ""
    waits = bool(row.needs) and status in (Status.PENDING, Status.QUEUED)
    if waits or row.held:
        reason = board.why_waiting(row)
    elif status == Status.BLOCKED:
        with suppress(InputError, OSError):
            request = TaskRecord.load(project.home, row.stem).request
        verbs = ["show", "approve", "reject"] if request else ["show", "retry"]
    elif status == Status.PENDING and os.path.isdir(f"{project.home.root}/state/tasks/{row.stem}"):
        with suppress(InputError, OSError):
            reason = TaskRecord.load(project.home, row.stem).waiting
    elif status == Status.FAILED:
        verbs = ["show", "retry"]
    elif status.running and not locks.is_held(project.store.lock_path(row.stem)):
        reason = "its worker is gone; the next tick resumes it"
    elif status == Status.SCHEDULED:
        reason = f"on the schedule {row.schedule}" if row.schedule else 'it has no "schedule"'
    return {
        "task_id": row.id,
        "title": row.title,
        "status": row.status,
        "flow": row.flow,
        "waiting_for": board.unmet(row) if waits else [],
        "cost_usd": row.cost_usd,
        "file": f"{project.home.root}/tasks/{row.name}",
        "priority": f"P{row.priority}",
        "depends_on": list(row.depends_on),
        "updated": row.updated,
        "reason": reason,
        "approval": request and request["kind"],
        "commands": [decisions.command(verb, row.id) for verb in verbs],
    }


async def unmerged(project: OpenHome) -> int:
    """How many landed commits the checkout's current branch lacks."""
    with suppress(TdrError):
        git = Git(repository.locate(project.home, project.settings))
        if (git.folder / ".git").exists():
            branch, log = f"refs/heads/{BRANCH}", ("rev-list", "--ignore-missing", "--no-commit-header")
            ours = (await git(*log, "--format=%T", "--grep=^TDR-", branch, "^HEAD", "--")).split()
            theirs = set((await git(*log, "--format=%T", "-1000", "HEAD", f"^{branch}", "--")).split() if ours else ())
            return next((newer for newer, tree in enumerate(ours) if tree in theirs), len(ours))  # as after a squash
    return 0


async def detail(project: OpenHome, stem: str) -> Json:
    """One task with its SPEC, open request, diff, evidence, attempts and the names of its transcripts."""
    _today(project)  # a call that was killed enters the task's cost
    home, board, task = project.home, project.store.snapshot(), project.store.read(stem)
    record = TaskRecord.load_or_new(home, stem)
    checkpoint, folder = records.load_checkpoint(home, stem, record.run_id), home.logs / stem
    request = decisions.request_of(project.store, stem) if task.status == Status.BLOCKED else None
    diff, page, evidence = "", folder / "EVIDENCE.md", None
    with suppress(FileNotFoundError, InputError):
        evidence = read_json(folder / "evidence.json", _EVIDENCE_BYTES)
    if checkpoint:
        with suppress(TdrError):
            diff = await Mirror(project.mirror_path).diff(checkpoint.base, records.work_of(checkpoint))
    return _summary(project, board, board.find(task.id)) | {
        "description": task.description,
        "damage": [message for _, message in damage.notes(home, stem=stem)],
        "refusals": record.refusals,
        "result": task.data.get("result"),
        "folder": str(folder),
        "request": request and await review.asked(project, stem, request),
        "spec": records.read_spec(home, stem),
        "diff": diff,
        "evidence_page": page.read_text(encoding="utf-8", errors="replace") if page.exists() else "",
        "evidence": evidence,
        "attempts": checkpoint.history if checkpoint else [],
        "transcripts": sorted(file.name for file in folder.glob("[0-9]*.md")),
    }
