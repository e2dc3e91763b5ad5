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
from tdr.service import adding, details, foreground, notify, planning
from tdr.service.adding import TaskOptions
from tdr.service.verifying import Evidence, VerifyOptions, verify_repository
from tdr.service.working_home import WorkingHome
from tdr.task import Flow, Kind, TaskId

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
    saved = _wait(planning.plan(_open(home), text))
    return Plan(
        plan_id=saved.plan_id,
        title=saved.title,
        flow=saved.flow.value,
        kind=saved.kind.value,
        reasons=tuple(saved.reasons),
    )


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
    opened = _open(home)
    needs = [after] if isinstance(after, Task | TaskId) else after
    options = TaskOptions(flow=_flow(flow), after=list(map(_id, needs)), priority=priority, schedule=schedule or None)
    if isinstance(text, Plan):
        task = planning.confirm(opened, text.plan_id, options)
    else:
        task = adding.add(opened, text, options)
    return Task(task_id=task.id, title=redact(task.title), status=task.status.value, flow=task.flow and task.flow.value)


def run(task: Task | TaskId, *, flow: str | None = None, home: _Folder | None = None) -> Task:
    """Work one task until it lands, fails or needs a person; the result's `status` says which. It approves nothing."""
    opened = _open(home)
    stem = opened.find(_id(task)).stem
    try:
        result = _wait(foreground.run(opened, stem, flow=_flow(flow)))
    finally:
        notify.flush()
    detail = _wait(details.detail(opened, stem))
    return Task(
        task_id=detail.task_id,
        title=redact(detail.title),
        status=detail.status.value,
        flow=detail.flow,
        reason=redact(result.reason),
        commit=result.commit or None,
        cost_usd=detail.cost_usd,
        evidence=detail.verifiers_evidence(),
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
    options = VerifyOptions(
        base=base,
        candidate=candidate,
        tier=tier,
        kind=Kind(kind) if kind else None,
        allow=_globs(allow),
        unprotect=_globs(unprotect),
        python=str(python) if python else None,
        out=_path(out),
    )
    return _wait(verify_repository(Path(repo).absolute(), options)).evidence


def _open(home: _Folder | None) -> WorkingHome:
    return WorkingHome(Home.find(_path(home)))


def _path(folder: _Folder | None) -> Path | None:
    return Path(folder) if folder else None


def _flow(name: str | None) -> Flow | None:
    return Flow.parse(name) if name else None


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
