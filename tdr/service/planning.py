"""From a sentence to a task in the queue."""

import asyncio
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from tdr.documents import Json, read_json, write_atomic, write_json
from tdr.errors import InputError, TdrError
from tdr.languages.environments.building import environment_of
from tdr.models.meter import Allowance, Call, CostRange
from tdr.queue import clock
from tdr.queue.ledger import Ledger, Payer
from tdr.roles.plan import Recommendation
from tdr.roles.planner_rules import rate
from tdr.sandbox.scratch import locked
from tdr.service.project import OpenHome
from tdr.task import Flow, Status, TaskFile, TaskId
from tdr.text import one_line
from tdr.workspace.git import Git

if TYPE_CHECKING:
    from tdr.models.config import Models

MAX_CHARACTERS = 200_000


def add(
    project: OpenHome,
    text: str,
    *,
    flow: Flow | None = None,
    after: Sequence[TaskId] = (),
    priority: str | None = None,
    schedule: str | None = None,
    planned: Json | None = None,
    **fields: Any,
) -> TaskFile:
    """Queue a task. `fields` are further keys of its file, and replace what the plan, or the rules, would set."""
    rating = planned or rated(text).as_json()
    undecided = not flow and rating["flow"] == Flow.ADVANCED  # that recommendation waits for a person
    board = project.store.snapshot() if after else None
    needs = [board.find(task_id) for task_id in after] if board else []
    if schedule:
        clock.check_cron(schedule, "--schedule")
    waits = any(row.status != Status.COMPLETED for row in needs)
    data = {
        "title": rating["title"],
        "description": text.strip(),
        "status": Status.SCHEDULED if schedule else Status.QUEUED if waits else Status.PENDING,
        "priority": priority.upper() if priority and priority[1:].isdigit() else priority or rating["priority"],
        "flow": None if undecided else flow or rating["flow"],
        "recommended": Flow.ADVANCED if undecided else None,
        "kind": rating["kind"],
        "depends_on": [row.id for row in needs],
        "subtasks": rating["subtasks"],
        "schedule": schedule,
    }
    data = {key: value for key, value in (data | fields).items() if value is not None}
    TaskFile.parse(data, "new", "The new task")
    project.create()
    return project.store.add(data)


def rated(text: str) -> Recommendation:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text is over the limit of {MAX_CHARACTERS:,} characters. Put it in reference_files.")
    return rate(text)


async def plan(project: OpenHome, text: str) -> Json:
    """Rate the work, recommend a flow, and save that as the last plan."""
    rating, models, plan_id = rated(text), project.models(detect=False), f"plan-{secrets.token_hex(4)}"
    project.home.create()
    if models.chain("planner"):
        rating = await _refined(project, rating, text, plan_id)
    costs = {flow.value: _cost(rating, flow, models) for flow in Flow}
    data = {"plan_id": plan_id} | rating.as_json() | {"cost_usd": costs, "text": text.strip()}
    write_json(project.home.state / "plans" / f"{plan_id}.json", data)
    write_atomic(project.home.state / "plans/last", plan_id)
    return data


def confirm(project: OpenHome, flow: Flow | None, plan_id: str | None = None, **fields: Any) -> TaskFile:
    """Queue a saved plan, by default the last, once. With no flow, the recommendation is left to the queue."""
    folder = project.home.state / "plans"
    if plan_id is None and (folder / "last").exists():
        plan_id = (folder / "last").read_text(encoding="ascii", errors="replace")
    file = folder / f"{plan_id}.json"
    if not (plan_id and re.fullmatch(r"plan-[0-9a-f]{8}", plan_id) and file.exists()):
        which = f'"{one_line(plan_id)}"' if plan_id else "to confirm"
        raise InputError(f'There is no plan {which}. Make one with: tdr plan "TEXT"')
    with locked(folder):
        data = read_json(file, 8 * 1024 * 1024)
        if stem := data.get("queued_as"):
            raise InputError(f"That plan is already queued as {stem}. To change its flow: tdr run {stem} --flow F")
        task = add(project, data["text"], flow=flow, planned=Recommendation.from_json(data).as_json(), **fields)
        write_json(file, data | {"queued_as": task.stem})
    return task


async def uncommitted(project: OpenHome) -> int:
    """How many changes in the checkout a task would not see."""
    return len((await Git((await project.branch()).checkout)("status", "--porcelain")).splitlines())


def _cost(rating: Recommendation, flow: Flow, models: "Models") -> float | None:
    from tdr.models import prices

    roles = ("executor",) if flow == Flow.SIMPLIFIED else ("reviewer", "executor", "executor", "auditor")
    tariffs = [prices.known(chain[0]) if (chain := models.chain(role, flow)) else None for role in roles]
    known = [tariff.estimate(*rating.tokens[flow]) for tariff in tariffs if tariff]
    return round(fmean(known), 2) if len(known) == len(roles) else None


@dataclass(frozen=True)
class Errand:
    """The Meter for model calls that belong to no task. They count against the day's budget."""

    project: OpenHome
    name: str
    _nonce: str = field(default_factory=lambda: secrets.token_hex(4))  # each errand has a task's budget of its own

    async def emit(self, event: str, **fields: Any) -> None:
        self.project.store.emit(event, **fields)

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        settings = self.project.settings
        payer = Payer(f"{self.name}-{self._nonce}", settings.task_usd)
        return await Ledger(self.project.home).reserve(need, payer, settings)

    async def settle(self, reservation: str, call: Call | None) -> None:
        Ledger(self.project.home).settle(reservation, call)


async def _refined(project: OpenHome, rating: Recommendation, text: str, plan_id: str) -> Recommendation:
    """Whatever goes wrong with the model, the rules' plan stands."""
    from tdr.models.caller import AllLimited, Caller, NoModelLeft, preload
    from tdr.roles import planner
    from tdr.roles.agent import Exhausted
    from tdr.roles.desk import Desk, brief_of
    from tdr.roles.prompts import Prompts
    from tdr.roles.replies import Blocked
    from tdr.roles.shell import Shell

    meter = Errand(project, plan_id)
    try:
        workspace, _ = await asyncio.gather(project.workspace(), preload())
        tip = await (await project.branch()).peek()
        environment = await environment_of(workspace, tip, project.settings)
        async with environment.tree(tip) as tree:
            caller = Caller("planner", None, project.models(), meter, plan_id, patient=False)
            shell = Shell(environment, tree, meter, workspace.sandbox.full)
            return await planner.refine(Desk(caller, Prompts({}, {}), shell, brief_of(text, rating.kind)), rating)
    except (TdrError, AllLimited, NoModelLeft, Blocked, Exhausted) as error:
        return replace(rating, reasons=(*rating.reasons, f"Rated by rules alone. {one_line(str(error), 300)}"))
