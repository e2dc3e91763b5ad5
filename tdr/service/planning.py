"""`tdr plan`: rating a piece of work, saving that plan, and queueing it once a person has confirmed it."""

import asyncio
import secrets
from pathlib import Path
from statistics import fmean
from typing import Literal

import msgspec

from tdr.atomic import write_atomic
from tdr.documents import read_json, write_json
from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.file_locks import locked
from tdr.home import Home
from tdr.models import prices
from tdr.models.config import Models
from tdr.roles.plan import PRIORITIES, Recommendation, Tokens
from tdr.service import adding
from tdr.service.adding import TaskOptions
from tdr.service.open_home import OpenHome
from tdr.service.working_home import WorkingHome
from tdr.task import Flow, Status, TaskFile
from tdr.text import one_line
from tdr.workspace.git import Git

_LARGEST_PLAN = 8 * 1024 * 1024  # bytes


class SavedPlan(Recommendation, frozen=True, kw_only=True):
    """A recommendation with its estimates, as it is shown and saved."""

    version: Literal[1] = 1
    plan_id: str
    text: str
    priority: str  # P0 to P3
    minutes: dict[Flow, int]
    tokens: dict[Flow, Tokens]
    cost_usd: dict[Flow, float | None]  # None where a model or its price is unknown
    queued_as: str | msgspec.UnsetType = msgspec.UNSET  # the stem of its task, once it is confirmed


async def plan(opened: WorkingHome, text: str) -> SavedPlan:
    """Rate the work, recommend a flow, and save that as the last plan."""
    plan_id = f"plan-{secrets.token_hex(4)}"
    recommendation = await asyncio.to_thread(adding.rate_by_rules, text)
    models = await asyncio.to_thread(opened.models, detect=False)
    await asyncio.to_thread(opened.home.create)
    if models.chain("planner"):
        from tdr.service.model_planning import refine_plan  # slow to import, and most plans need no model

        recommendation = await refine_plan(opened, recommendation, text, plan_id)
    return await asyncio.to_thread(_save, opened.home, plan_id, text, recommendation, models)


def confirm(opened: OpenHome, plan_id: str | None, options: TaskOptions, *, deferred: bool = False) -> TaskFile:
    """Queue a saved plan, by default the last, once. No daemon takes a `deferred` task, so the caller can run it."""
    file = _file_of(opened.home, plan_id)
    with locked(file.parent):
        saved = _load(file)
        if saved.queued_as:
            stem = saved.queued_as
            raise InputError(f"That plan is already queued as {stem}. To change its flow: tdr run {stem} --flow F")
        keys = {"status": Status.DEFERRED} if deferred else {}
        task = adding.add(opened, saved.text, options, rating=saved, keys=keys)
        write_json(file, msgspec.to_builtins(msgspec.structs.replace(saved, queued_as=task.stem)))
    return task


async def count_uncommitted(opened: WorkingHome) -> int:
    """How many changes in the checkout a task would not see."""
    branch = await opened.branch()
    changes = await Git(branch.checkout)("status", "--porcelain")
    return len(changes.splitlines())


def _estimate_cost(tokens: Tokens, flow: Flow, models: Models) -> float | None:
    """The flow's tokens at the mean price of its roles' models. The Executor counts twice, as it uses about half."""
    roles = ["executor"] if flow == Flow.SIMPLIFIED else ["reviewer", "executor", "executor", "auditor"]
    estimates = []
    for role in roles:
        chain = models.chain(role, flow)
        schedule = prices.known(chain[0]) if chain else None
        if not schedule:
            return None
        estimates.append(schedule.estimate(tokens.input, tokens.output))
    return round(fmean(estimates), 2)


def _folder(home: Home) -> Path:
    return home.state / "plans"


def _save(home: Home, plan_id: str, text: str, rating: Recommendation, models: Models) -> SavedPlan:
    tokens = rating.estimate_tokens()
    saved = SavedPlan(
        **msgspec.structs.asdict(rating),
        plan_id=plan_id,
        text=text.strip(),
        priority=PRIORITIES[rating.urgency],
        minutes=rating.estimate_minutes(),
        tokens=tokens,
        cost_usd={flow: _estimate_cost(tokens[flow], flow, models) for flow in Flow},
    )
    write_json(_folder(home) / f"{plan_id}.json", msgspec.to_builtins(saved))
    write_atomic(_folder(home) / "last", plan_id)
    return saved


def _file_of(home: Home, plan_id: str | None) -> Path:
    """The id is looked up among the saved plans, and never joined to a path."""
    last = _folder(home) / "last"
    if plan_id is None and last.exists():
        plan_id = read_text(last)
    for file in _folder(home).glob("plan-*.json"):
        if file.stem == plan_id:
            return file
    which = f'"{one_line(plan_id)}"' if plan_id else "to confirm"
    raise InputError(f'There is no plan {which}. Make one with: tdr plan "TEXT"')


def _load(file: Path) -> SavedPlan:
    try:
        return msgspec.convert(read_json(file, _LARGEST_PLAN), SavedPlan)
    except msgspec.ValidationError as error:
        raise InputError(f'The saved plan cannot be read ({error}). Make it again: tdr plan "TEXT"') from None
