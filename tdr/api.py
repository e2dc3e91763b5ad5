"""The functions that `tdr` exports. Each blocks until it is done, prints nothing, and raises TdrError on bad input."""

import asyncio
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from tdr.errors import InputError, TdrError
from tdr.home import Home
from tdr.redaction import redact
from tdr.service import notify, planning, reports, running, verifying
from tdr.service.project import OpenHome
from tdr.task import Flow, Kind, TaskId
from tdr.verify import Evidence, Policy

__all__ = ["Evidence", "Plan", "Task", "TdrError", "add", "plan", "run", "verify"]

_T = TypeVar("_T")
_Folder = str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A recommendation. Give it to `add` to queue it."""

    plan_id: str
    title: str
    flow: str  # simplified, full or advanced
    kind: str
    reasons: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Task:
    """A task as it stood when the call returned."""

    task_id: TaskId
    title: str
    status: str  # as in its file; `completed` means that it has landed on tdr/accepted
    flow: str | None  # None while an `advanced` recommendation waits for approval
    reason: str = ""  # why a run stopped short of landing
    commit: str | None = None  # the one that landed
    cost_usd: float | None = 0  # None if a model's price is unknown
    evidence: Evidence | None = None  # the verifier's last word, if it ran


def plan(text: str, *, home: _Folder | None = None) -> Plan:
    """Rate a piece of work and recommend a flow, as `tdr plan` does. `home` is found as the command finds it."""
    data = _wait(planning.plan(_project(home), text))
    return Plan(**{key: data[key] for key in ("plan_id", "title", "flow", "kind")}, reasons=tuple(data["reasons"]))


def add(
    text: str | Plan,
    *,
    flow: str | None = None,
    after: Task | TaskId | Iterable[Task | TaskId] = (),
    priority: str | None = None,
    schedule: str | None = None,
    home: _Folder | None = None,
) -> Task:
    """Queue a request or a Plan, to start once the tasks in `after` have landed.

    With no `flow` it takes the recommendation; one of `advanced` waits for a person's approval.
    """
    project, chosen = _project(home), Flow.parse(flow) if flow else None
    needs = [_id(task) for task in ([after] if isinstance(after, Task | TaskId) else after)]
    given: dict[str, Any] = {"after": needs, "priority": priority, "schedule": schedule}
    options = {key: value for key, value in given.items() if value}
    if isinstance(text, Plan):
        task = planning.confirm(project, chosen, text.plan_id, **options)
    else:
        task = planning.add(project, text, flow=chosen, **options)
    title, flow = redact(task.title), task.flow and task.flow.value
    return Task(task_id=task.id, title=title, status=task.status.value, flow=flow)


def run(task: Task | TaskId, *, flow: str | None = None, home: _Folder | None = None) -> Task:
    """Work one task until it lands, fails or needs a person; the result's `status` says which. It approves nothing."""
    project = _project(home)
    stem = project.find(_id(task))
    try:
        outcome = _wait(running.run(project, stem, flow=Flow.parse(flow) if flow else None))
    finally:
        notify.flush()
    detail = _wait(reports.detail(project, stem))
    return Task(
        **{key: detail[key] for key in ("task_id", "status", "flow", "cost_usd")},
        title=redact(detail["title"]),
        reason=redact(getattr(outcome, "reason", "")),
        commit=getattr(outcome, "commit", None) or None,
        evidence=detail["evidence"] and Evidence.from_json(detail["evidence"]),
    )


def verify(
    *,
    repo: _Folder = ".",
    base: str | None = None,
    candidate: str | None = None,
    tier: int = 2,
    kind: str | None = None,
    allow: str | Iterable[str] = (),
    unprotect: str | Iterable[str] = (),
    python: _Folder | None = None,
    out: _Folder | None = None,
) -> Evidence:
    """Judge a change, as `tdr verify` does: by default the working tree against HEAD. A rejection is no error."""
    if tier not in (1, 2, 3) or kind not in (None, *Kind):
        raise InputError(f"verify takes a tier of 1, 2 or 3, and no kind or one of: {', '.join(Kind)}.")
    if not Path(repo).is_dir():
        raise InputError(f"There is no folder {repo}. Give `repo` a git repository.")
    work = verifying.verify_repository(
        Path(repo).absolute(),
        Policy(tier=tier, kind=Kind(kind) if kind else None, allow=_globs(allow), unprotect=_globs(unprotect)),
        base=base,
        candidate=candidate,
        python=str(python) if python else None,
        out=Path(out) if out else None,
    )
    return _wait(work)[0]


def _project(home: _Folder | None) -> OpenHome:
    return OpenHome(Home.find(Path(home) if home else None))


def _globs(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _id(task: Task | TaskId) -> TaskId:
    return task.task_id if isinstance(task, Task) else task


def _wait(work: Coroutine[Any, Any, _T]) -> _T:
    """Also where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)
