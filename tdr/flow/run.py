"""What the steps of one job share."""

import asyncio
import json
import posixpath
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import msgspec

from tdr.documents import Json
from tdr.events import timestamp
from tdr.flow import network
from tdr.flow.decisions import Decision
from tdr.flow.definition import definition as definition
from tdr.flow.definition import flow_of as flow_of
from tdr.flow.job import Checkpoint, Failed, Host, Job, NeedsPerson, Outcome, Step, digest
from tdr.languages.environments.building import environment_of
from tdr.languages.paths import role_of
from tdr.models.caller import Caller
from tdr.models.config import Models
from tdr.redaction import redact, redact_data
from tdr.roles.desk import Desk, brief_of
from tdr.roles.planner_rules import rate
from tdr.roles.prompts import Prompts
from tdr.roles.shell import Shell
from tdr.roles.spec import Spec
from tdr.roles.turn import Turn
from tdr.settings import Settings
from tdr.task import Flow, Kind, TaskFile
from tdr.text import clip
from tdr.verify import settings_at, test_command
from tdr.verify.policy import Policy
from tdr.workspace.mirror import FileChange, Mirror, TreeEntry
from tdr.workspace.workspace import Workspace

MAX_REWORKS = 3  # times that a moved tip may send accepted work back
_PROSE = ("feedback", "advice", "doubts", "dispute", "summary", "audit", "probe")  # the rest must stay exact


class Stop(Exception):
    """Ends the job, from any depth, with this outcome."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass
class JobRun:
    job: Job
    host: Host
    task: TaskFile
    flow: Flow
    settings: Settings
    models: Models
    state: Checkpoint
    turns_begun: int = 0  # in this run of the step

    @classmethod
    async def open(cls, job: Job, host: Host) -> Self:
        job = replace(job, decisions=msgspec.convert(msgspec.to_builtins(job.decisions), list[Decision]))
        task = TaskFile.parse(job.task, job.stem)
        flow, asked, state = flow_of(task), definition(task), await host.latest()
        if not state or state.definition != asked:
            first: Step = "specify" if flow.tier > 1 else "tests" if task.test_files or task.test_names else "code"
            kept = ("history", "calls", "transcripts", "notes", "decided") if state else ()
            past: Json = {key: getattr(state, key) for key in kept}
            state = Checkpoint(step=first, definition=asked, base=job.base, head=job.base, **past)
        settings = Settings.parse(job.settings).over(await settings_at(host.workspace.mirror, job.base))
        settings = network.with_hosts(settings, [task])
        return cls(job, host, task, flow, settings, Models.parse(job.models, "config/models.json"), state)

    @property
    def workspace(self) -> Workspace:
        return self.host.workspace

    @property
    def mirror(self) -> Mirror:
        return self.workspace.mirror

    @cached_property
    def kind(self) -> Kind:
        """A task that brings tests is defined by them, so a guess that would forbid what they ask is not made."""
        guess = rate(self.task.text).kind
        return self.task.kind or (Kind.CHORE if self.own_tests and guess not in (Kind.FEATURE, Kind.FIX) else guess)

    @property
    def spec(self) -> Spec:
        return Spec.parse(self.state.spec)

    @property
    def dependencies(self) -> tuple[str, ...]:
        return tuple(self.state.granted.get("dependencies", ()))

    @property
    def holdout(self) -> dict[str, str]:
        return self.state.holdout | dict(self.task.holdout)

    @property
    def own_tests(self) -> list[str]:
        return [*self.task.test_files, *self.task.test_names]

    @property
    def rules(self) -> str:
        task = self.task
        return digest(json.dumps((task.allow, task.unprotect, task.holdout, self.kind, self.settings.data)))

    async def emit(self, event: str, **fields: Any) -> None:
        await self.host.emit(event, **fields)

    async def save(self) -> None:
        for name in _PROSE:
            setattr(self.state, name, redact_data(getattr(self.state, name)))
        await asyncio.shield(self.host.save(self.state))

    async def changes(self) -> list[FileChange]:
        return await self.mirror.changes(self.state.base, self.state.head)

    async def the_change(self) -> tuple[str, list[str]]:
        """The diff, with the code before the frozen tests; and the code's paths."""
        state = self.state
        code = [change.path for change in await self.changes() if change.path not in state.frozen]
        parts = [await self.mirror.diff(state.base, state.head, paths=paths) for paths in (code, state.frozen) if paths]
        return "".join(parts), code

    async def policy(self) -> Policy:
        state, task, spec, holdout = self.state, self.task, self.spec, self.holdout
        # Leave to alter a protected file holds only for the very content that a person supplied or saw.
        approved = state.granted.get("protected", ())
        seen = [
            change.path
            for change in await self.changes()
            if version_of(change) in approved
            or (change.path in task.test_files and _reaches_further(change))
            or _is_asked_for(change, task.text)
        ]
        return Policy(
            settings=self.settings,
            tier=self.flow.tier,
            kind=self.kind,
            allow=task.allow,
            narrow=spec.allow,
            unprotect=(*task.unprotect, *(f"/{_literal(path)}" for path in seen)),
            frozen=state.frozen,
            required=(*task.test_names, *runnable(state.frozen)),
            holdout=holdout,
            dependencies=self.dependencies,
            network=task.network,
            waive=spec.waive,
            equivalent=state.equivalent,
            cleared=tuple(state.granted.get("suspicions", ())),
            home=self.job.home,
            holdout_file=f"{self.job.home}/logs/{self.job.stem}/holdout.json" if holdout and self.job.home else "",
            stop_early=True,
        )

    @asynccontextmanager
    async def desk(self, role: str, commit: str) -> AsyncIterator[Desk]:
        """A fresh context for a role, on a tree of that commit. Its transcript is published afterwards."""
        state, task = self.state, self.task
        environment = await environment_of(self.workspace, state.base, self.settings, self.dependencies)
        caller = Caller(role, self.flow, self.models, self.host, task.id, lambda call: state.calls.append(asdict(call)))
        in_repository = await self.mirror.read_many(state.base, task.reference_files)
        references = dict.fromkeys(task.reference_files, "(missing)") | self.job.references
        references |= {path: content.decode(errors="replace") for path, content in in_repository.items()}
        brief = brief_of(
            task.text,
            self.kind,
            spec="" if state.step == "specify" else state.spec,
            scenarios=self.spec.scenarios,
            notes=state.notes,
            skills=self.job.skills,
            references=references,
            dependencies=self.dependencies,
            test_command=await test_command(self.mirror, commit, self.settings),
        )
        async with environment.tree(commit) as tree:
            approved = state.granted.get("commands", ())
            shell = Shell(environment, tree, self.host, self.workspace.sandbox.isolates, task.network, approved)
            turn = await self._turn(role, commit)
            shell.asked = turn.asked
            desk = Desk(caller, Prompts(self.job.prompts, state.prompts), shell, brief, turn, self.save)
            try:
                yield desk
            finally:
                if turn.transcript:
                    turn.page = turn.page or state.transcripts + 1
                    state.transcripts = max(state.transcripts, turn.page)
                    page = "\n".join([f"# {role.title()}: {state.step}\n", *turn.transcript])
                    await self.host.publish(f"{turn.page:02}-{state.step}.md", redact(page))

    async def _turn(self, role: str, commit: str) -> Turn:
        """The step's next turn: the saved one, if that was asked the same about the same files."""
        state, number = self.state, self.turns_begun
        self.turns_begun += 1
        files = "" if role == "executor" else await self.mirror.tree_id(commit)  # the Executor's own edits move it
        asked = (role, files, state.base, state.spec, state.subtask, state.rejected, state.feedback, state.advice)
        turn = Turn(digest(json.dumps((*asked, state.dispute))), state.step, notes=len(state.notes))
        saved = self.turns_of(state.step)
        if number < len(saved) and saved[number].get("key") == turn.key:
            kept = Turn(**{name: value for name, value in saved[number].items() if name in vars(turn)})
            turn = kept if kept.words is None or kept.notes == turn.notes else turn
        later = saved[number + 1 :] if turn.words is not None else []
        self.drop_turns(state.step)
        state.turns += [*saved[:number], vars(turn), *later]  # the turn's own dict, so each save has it as it is
        return turn

    def turns_of(self, step: Step) -> list[Json]:
        return [turn for turn in self.state.turns if turn.get("step") == step]

    def drop_turns(self, step: Step) -> None:
        self.state.turns = [turn for turn in self.state.turns if turn.get("step") != step]

    async def freeze(self, files: Mapping[str, bytes | str | None], message: str) -> None:
        """Commit tests on the work so far. From here on they may not change."""
        state = self.state
        state.head = await self.mirror.amend(state.head, files, message)
        entries = await self.mirror.files(state.head)
        state.frozen = {path: entries[path].id for path in (*state.frozen, *files) if path in entries}
        if added := [path for path in files if path in entries]:
            await self.emit("tests_frozen", paths=added)

    async def put_back(self, paths: Sequence[str], *, thaw: bool = False) -> None:
        """Undo the work on these paths: back to the frozen test, or with `thaw` or none, to the base."""
        state, base = self.state, await self.mirror.files(self.state.base)
        state.frozen = {path: blob for path, blob in state.frozen.items() if not (thaw and path in paths)}
        originals = {p: TreeEntry("100644", state.frozen[p]) if p in state.frozen else base.get(p) for p in paths}
        state.head = await self.mirror.amend(state.head, originals, "Put back")

    def another(self, detour: str, most: int) -> bool:
        """Count one more use of a bounded detour, if one is left."""
        used = self.state.rounds.get(detour, 0)
        self.state.rounds[detour] = min(used + 1, most)
        return used < most

    def record(self, outcome: str, by: str, reason: str = "") -> None:
        commit = self.state.candidate or self.state.head
        entry = {"outcome": outcome, "by": by, "commit": commit, "reason": redact(clip(reason, 2000))}
        self.state.history.append({"at": timestamp(), **entry})

    async def send_back(self, by: str, reason: str, to: Step = "code") -> Step:
        """Return the work to the Executor. That spends an attempt, unless only a moved tip broke it."""
        state = self.state
        free, state.rebased = state.rebased and by != "Auditor", False
        self.record("reworked" if free else "rejected", by, reason)
        opening = "Other work landed first, and yours no longer fits" if free else f"The {by} rejected the last attempt"
        state.feedback = f"{opening}:\n{redact(clip(reason, 12_000))}"
        state.step, state.audit, state.doubts = to, {}, []
        state.rejected += not free
        await self.emit("attempt_rejected", by=by, reason=reason, spent=not free)
        if not free:
            self.stop_if_spent()
        elif not self.another("rework", MAX_REWORKS):
            raise Stop(NeedsPerson(f"It was redone {MAX_REWORKS} times as other work landed first. {state.feedback}"))
        return to

    def stop_if_spent(self) -> None:
        if (spent := self.state.rejected) >= self.task.max_iterations:
            raise Stop(Failed(f"No attempt is left ({spent} spent). {self.state.feedback}"))


def runnable(paths: Mapping[str, object]) -> list[str]:
    """Those of these files that hold tests, as against their helpers and data."""
    names = {path: path.rpartition("/")[2].lower() for path in paths}
    code = [path for path, name in names.items() if name.endswith((".py", "js", ".ts", ".jsx", ".tsx", ".mts"))]
    code = [path for path in code if names[path] not in ("conftest.py", "__init__.py")]
    return [path for path in code if "test" in names[path] or "spec" in names[path]] or code


def version_of(change: FileChange) -> str:
    return f"{change.path} {change.new.id if change.new else 'deleted'}"


def _reaches_further(change: FileChange) -> bool:
    """Whether a test file that the task supplies would count as protected: it replaces one, or sets up others."""
    return change.old is not None or change.path.endswith("conftest.py")


def _is_asked_for(change: FileChange, request: str) -> bool:
    """Whether it adds a file that the request names, which may then be large or binary."""
    is_new_content = change.old is None and role_of(change.path) in ("source", "docs")
    return is_new_content and posixpath.basename(change.path) in re.findall(r"[\w.+-]*\w", request)


def _literal(path: str) -> str:
    return "".join(f"\\{character}" if character in "*?[]\\" else character for character in path)
