"""One case under one condition, once: a scratch repository, `run_job`, and then the key."""

import asyncio
import os
import secrets
import shutil
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tdr import events
from tdr.documents import Json, write_atomic
from tdr.errors import EnvironmentFault, InputError, OverBudget, TdrError
from tdr.evals.suite import LITTER, Condition, EvalCase, Suite, read_text
from tdr.flow import network
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.decisions import ApprovalRequest
from tdr.flow.job import Accepted, Failed, Job, NeedsPerson, Outcome, Paused
from tdr.flow.loop import run_job
from tdr.languages.paths import is_test_path
from tdr.languages.results import file_of
from tdr.models.meter import Allowance, Call, CostRange, Purse
from tdr.redaction import redact
from tdr.roles.prompts import fenced
from tdr.sandbox import Sandbox
from tdr.sandbox.scratch import scratch_folder
from tdr.settings import Settings
from tdr.task import TaskFile
from tdr.verify import Policy, settings_at
from tdr.workspace.mirror import Mirror
from tdr.workspace.tree import Tree
from tdr.workspace.workspace import Workspace

TOKENS = ("input_tokens", "cached_tokens", "output_tokens")
_SEARCHED_BYTES = 2_000_000


@dataclass(frozen=True)
class Start:
    """A case's folder as the only files of a mirror: no history, and nothing that gives a key away."""

    mirror: Mirror
    commit: str
    warnings: list[str]  # of files that hold the key's tests

    @staticmethod
    async def make(suite: Suite, case: EvalCase, place: Path) -> "Start":
        mirror, warnings, root = await Mirror.open(place), [], case.folder or place
        named = set(map(file_of, case.task.test_names))
        beside = set(map(os.path.dirname, case.key.test_files))

        def left_out(file: Path) -> bool:
            if file.name in LITTER or suite.hides(file) or not (file.is_symlink() or file.is_dir() or file.is_file()):
                return True
            path = file.relative_to(root).as_posix()
            if not file.is_file() or file.stat().st_size > _SEARCHED_BYTES or not case.key.shows_in(read_text(file)):
                return False
            # Without one of its own tests, the start would be another case.
            visible = path in named or (is_test_path(path) and os.path.dirname(path) in beside)
            ending = "The roles can see it." if visible else "It was left out of the start."
            warnings.append(f'{path} holds tests of the key of "{case.name}". {ending}')
            return not visible

        def ignore(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if left_out(Path(folder, name))]

        async with mirror.tree(await mirror.empty_commit()) as tree:
            if case.folder:
                shutil.copytree(case.folder, tree.path, symlinks=True, ignore=ignore, dirs_exist_ok=True)
            commit = await tree.snapshot("Start")
            if case.key.file and await _is_ignored(tree, case.key.file):
                raise InputError(
                    f'{suite.path}, case "{case.name}": git ignores {case.key.file} there, so no result could hold it. '
                    "Take it out of the folder's .gitignore, or ask for another file."
                )
            return Start(mirror, commit, warnings)


async def _is_ignored(tree: Tree, path: str) -> bool:
    """Leaves that file in the tree."""
    (file := tree.locate(path)).parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    return path not in await tree.paths()


@dataclass
class Budget:
    """The whole evaluation's money. It is held before each call, so parallel runs cannot overspend together."""

    limit: float
    spent: float
    holds: dict[str, float] = field(default_factory=dict)
    refusal: str = ""  # of the last hold that was asked for
    running: int = 0  # trials

    async def reserve(self, need: CostRange, task_usd: float, task_spent: float) -> tuple[str, Allowance]:
        if need.least > round(task_usd - task_spent, 8):
            raise OverBudget("The task's own budget is spent.")
        while True:
            if need.least > round(self.limit - self.spent, 8):
                self.refusal = (
                    f"${self.spent:.2f} of the budget of ${self.limit:.2f} is spent, and the next call may cost "
                    f"${need.least:.2f}. Give a larger --budget."
                )
                raise OverBudget(self.refusal, until=time.time())
            held, workers = sum(self.holds.values()), max(self.running, 1)
            grant = Purse(task_usd, task_spent, self.limit, self.spent, time.time(), held, workers).grant(need)
            if grant:
                break
            await asyncio.sleep(0.05)
        reservation = secrets.token_hex(8)
        self.holds[reservation], self.refusal = grant.usd, ""
        return reservation, grant


@dataclass
class _Host:
    workspace: Workspace
    folder: Path
    budget: Budget
    task_usd: float
    spent_usd: float = 0
    advance_usd: float = 0  # what the log has for the call under way
    stinted: bool = False  # the evaluation's budget gave it less than it asked for
    turned_away: bool = False  # the provider refused the last request, so no model answered it
    state: Checkpoint | None = None
    pages: list[str] = field(default_factory=list)

    async def emit(self, event: str, **fields: Any) -> None:
        if event in ("model_called", "model_failed"):
            self.turned_away = fields.get("fault") == "rejected" and bool(fields["http_status"])
        events.append(self.folder.parent / "events.log", event, **{"trial": self.folder.name} | fields)

    async def reserve(self, need: CostRange) -> tuple[str, Allowance]:
        """The log has a call from its start, so that one which is killed counts when the evaluation is resumed."""
        try:
            reservation, grant = await self.budget.reserve(need, self.task_usd, self.spent_usd)
        except OverBudget as over:
            self.stinted |= bool(over.until)
            raise
        self.advance_usd = min(need.if_killed.charged_usd, grant.usd)
        if self.advance_usd:
            await self.emit("spent", usd=self.advance_usd)
        return reservation, grant

    async def settle(self, reservation: str, call: Call | None) -> None:
        usd = call.charged_usd if call else 0
        del self.budget.holds[reservation]
        self.budget.spent += usd
        self.spent_usd += usd
        if usd != self.advance_usd:
            await self.emit("spent", usd=usd - self.advance_usd)

    async def save(self, checkpoint: Checkpoint) -> None:
        self.state = checkpoint

    async def latest(self) -> Checkpoint | None:
        return self.state

    async def publish(self, name: str, text: str) -> None:
        text = text if name.endswith(".json") else redact(text)
        write_atomic(self.folder / os.path.basename(name), text, durable=False)
        self.pages += [text] if name[0].isdecimal() else []


@dataclass(frozen=True)
class Trial:
    case: EvalCase
    condition: Condition
    repeat: int
    job: Job

    async def run(self, start: Start, folder: Path, budget: Budget) -> Json:
        """The result. With an `error` it has no scores. Transcripts go to `folder`."""
        job = replace(self.job, run_id=secrets.token_hex(12), base=start.commit)
        task, settings = TaskFile.parse(job.task, job.stem), Settings.parse(job.settings)
        with scratch_folder() as scratch:
            mirror = Mirror(shutil.copytree(start.mirror.path, scratch / "mirror.git"))
            workspace = Workspace(mirror, await Sandbox.open(settings.sandbox), None)
            host = _Host(workspace, folder, budget, settings.task_usd if task.budget_usd is None else task.budget_usd)
            began = time.monotonic()
            outcome = await self._work(job, host)
            seconds = round(time.monotonic() - began, 3)
            state = host.state or Checkpoint.start("", job.base)
            last = state.candidate or state.head
            scores: Json = {"right": None, "passed": None, "error": _error(outcome), "faults": []}
            try:
                if not scores["error"]:
                    settings = network.with_hosts(settings.over(await settings_at(mirror, job.base)), [task])
                    approved = tuple(state.approved_dependencies)
                    policy = Policy(settings=settings, kind=task.kind, dependencies=approved, network=task.network)
                    faults = await self.case.key.faults(job.base, last, policy, workspace)
                    scores |= {"right": not faults, "passed": isinstance(outcome, Accepted), "faults": faults[:10]}
            except EnvironmentFault as fault:
                scores["error"] = f"The key could not be run. {fault}"
            diff = await mirror.diff(job.base, last)
        result = {"case": self.case.name, "condition": self.condition.name, "repeat": self.repeat} | scores
        result |= {"reason": getattr(outcome, "reason", ""), "flow": task.flow, "rejected": state.attempts_spent}
        result |= _usage(state) | {"seconds": seconds, "transcript": f"{folder.name}/transcript.md"}
        write_atomic(folder / "transcript.md", redact(_transcript(result, diff, host.pages)), durable=False)
        return result

    async def _work(self, job: Job, host: _Host) -> Outcome:
        host.budget.running += 1
        try:
            async with asyncio.timeout(self.condition.seconds):
                outcome = await run_job(job, host)
            if host.turned_away and isinstance(outcome, Failed) and outcome.cause == "model":
                return replace(outcome, cause="outage")
            return replace(outcome, fault=True) if host.stinted and isinstance(outcome, NeedsPerson) else outcome
        except TimeoutError:
            return Failed(f"It was stopped at the time limit of {self.condition.seconds} s.", "model")
        except Exception as error:  # one run's crash must not lose the others
            cause = str(error) if isinstance(error, TdrError) else f"TDR itself failed: {error!r}"
            return NeedsPerson(cause, fault=True)
        finally:
            host.budget.running -= 1


def _error(outcome: Outcome) -> str:
    """Why an outcome says nothing of the condition, if it does not."""
    match outcome:
        case (
            Paused()
            | Failed(cause="outage")
            | NeedsPerson(fault=True)
            | NeedsPerson(request=ApprovalRequest(kind="budget"))
        ):
            return outcome.reason
    return ""


def _usage(state: Checkpoint) -> Json:
    return {name: sum(getattr(call, name) for call in state.model_calls) for name in TOKENS} | {
        "models": sorted({call.model for call in state.model_calls}),
        "route": list(dict.fromkeys(f"{call.role}: {call.model}" for call in state.model_calls)),
        "calls": len(state.model_calls),
        "cost_usd": state.cost_usd,
    }


def _transcript(result: Json, diff: str, pages: list[str]) -> str:
    gate = "Passed." if result["passed"] else f"Not passed. {result['reason']}"
    parts = {"The gate": gate, "The key": "\n".join(result["faults"]) or "Right."}
    parts = {"Error": result["error"]} if result["error"] else parts
    head = [f"# {title}\n\n{fenced(text)}\n" for title, text in parts.items()]
    return "\n".join([*head, f"# The last attempt\n\n{fenced(diff, 'diff')}\n", *pages])
