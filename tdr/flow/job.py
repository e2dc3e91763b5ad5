"""The seam between a task's flow and whoever runs it: what goes in, what it may ask for, what comes out.

Jobs, checkpoints and outcomes hold JSON values only, so `asdict` and `cls(**data)` carry them anywhere.
"""

import hashlib
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypedDict

from tdr.documents import Json
from tdr.models.meter import Meter, total_cost
from tdr.task import Status
from tdr.workspace.workspace import Workspace


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class ApprovalRequest(TypedDict):
    """What a person is asked to approve. An approval covers this `text` and nothing else."""

    kind: str  # spec, flow, budget, dependencies, protected, commands, suspicions, equivalent or findings
    text: str


class Decision(TypedDict):
    """A person's word. Only the front doors make one."""

    action: Literal["approve", "reject", "retry"]
    kind: str  # of the request that it answers, if any
    hash: str  # of that request's text
    note: str
    by: str
    via: str  # terminal, command, web, relayed or --yes
    at: str


class Attempt(TypedDict):
    at: str
    outcome: str  # rejected, reworked, revised, strengthened, skipped, left out or put back
    by: str  # who said so
    commit: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Job:
    run_id: str
    stem: str
    task: Json  # the task file as read
    base: str  # the commit to build on; if the checkpoint has another, the work is rebased
    settings: Json = field(default_factory=dict)
    models: Json = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    spec: str = ""  # SPEC.md as it stands, which a person may have edited
    references: dict[str, str] = field(default_factory=dict)  # files from outside the repository
    skills: dict[str, str] = field(default_factory=dict)
    prompts: dict[str, str] = field(default_factory=dict)  # templates that replace the built-in ones, by name
    contract: str = ""  # for an eval case: a shell command that is the gate in place of the verifier
    home: str = ""  # only to name it in the command that reproduces the evidence
    attended: bool = False  # a person is there, so every SPEC is shown
    verify_only: bool = False  # after a rebase: fail with the cause "rebase" in place of calling the Executor


Step = Literal["specify", "approve", "tests", "code", "verify", "strengthen", "audit", "probe", "done"]

_STATUS = {"code": Status.EXECUTING, "audit": Status.AUDITING, "probe": Status.AUDITING}
_STATUS |= dict.fromkeys(("verify", "done"), Status.VERIFYING)


@dataclass(kw_only=True)
class Checkpoint:
    """All that a job needs to go on. `head`, `candidate` and `spec_commit` are commits in the mirror."""

    version: int = 1
    step: Step
    definition: str  # a hash of what the task asks; when it changes, the work starts again
    base: str
    head: str  # the work so far
    candidate: str = ""  # that work as the one commit that would land
    subtask: int = 0
    rejected: int = 0  # attempts spent
    rounds: dict[str, int] = field(default_factory=dict)  # uses of each bounded detour
    rebased: bool = False  # accepted before, so a rejection now spends no attempt
    feedback: str = ""  # why the last try was turned down
    advice: str = ""  # the same, for whoever writes tests
    doubts: list[str] = field(default_factory=list)  # added tests that failed on the code, for the Auditor
    dispute: str = ""  # the Executor's case against a frozen test
    summary: str = ""  # the Executor's last words
    notes: list[str] = field(default_factory=list)  # from people
    new_note: bool = False  # the last of them came with a retry, and no verdict has been given since
    decided: int = 0  # how many of the job's decisions have been taken in
    spec: str = ""
    spec_commit: str = ""
    frozen: dict[str, str] = field(default_factory=dict)  # path to blob id
    holdout: dict[str, str] = field(default_factory=dict)  # the Reviewer's; never in the mirror
    equivalent: dict[str, str] = field(default_factory=dict)
    asked: Json = field(default_factory=dict)  # the open request's `hash`, and what approving it `grants`
    granted: dict[str, list[str]] = field(default_factory=dict)  # by kind of request
    evidence: Json = field(default_factory=dict)
    judged_by: str = ""  # a hash of the rules that the evidence was made under
    audit: Json = field(default_factory=dict)
    probe: Json = field(default_factory=dict)
    history: list[Attempt] = field(default_factory=list)
    calls: list[Json] = field(default_factory=list)  # a copy of the ledger's lines for this run
    turns: list[Json] = field(default_factory=list)  # of steps that are not finished; each is a roles.turn.Turn
    prompts: dict[str, str] = field(default_factory=dict)  # the hash of each template used
    transcripts: int = 0

    @property
    def status(self) -> Status:
        simplified = self.step == "tests" and not self.spec
        return Status.EXECUTING if simplified else _STATUS.get(self.step, Status.REVIEWING)

    @property
    def place(self) -> str:
        """Differs whenever the work has moved on."""
        return f"{self.step} {self.subtask} {len(self.history)} {[turn.get('steps') for turn in self.turns]}"

    @property
    def commits(self) -> list[str]:
        """What must be stored with the checkpoint."""
        return list(dict.fromkeys(filter(None, (self.head, self.candidate, self.spec_commit))))

    @property
    def cost_usd(self) -> float | None:
        """None if any call had no known price."""
        return total_cost(call["cost_usd"] for call in self.calls)


class Host(Meter, Protocol):
    """All that a job knows of the outside, beside the Meter's `emit`, `reserve` and `settle`."""

    @property
    def workspace(self) -> Workspace:
        """Its mirror holds the job's base and the latest checkpoint's commits."""

    async def save(self, checkpoint: Checkpoint) -> None:
        """Store it and its commits durably."""

    async def latest(self) -> Checkpoint | None: ...

    async def publish(self, name: str, text: str) -> None:
        """Store a page for people to read: SPEC.md, EVIDENCE.md, evidence.json or a transcript."""


@dataclass(frozen=True)
class Accepted:
    commit: str  # one commit on `base`, ready to land
    base: str
    evidence: Json


@dataclass(frozen=True)
class Failed:
    reason: str
    cause: Literal["attempts", "model", "outage", "rebase", "refused"] = "attempts"  # an outage would fail any task


@dataclass(frozen=True)
class NeedsPerson:
    reason: str
    request: ApprovalRequest | None = None
    shared: bool = False  # of the machine, so that the next task may meet it too
    fault: bool = False  # of the machine or the input, not of the work


@dataclass(frozen=True)
class Paused:
    reason: str
    until: float  # Unix time
    down: list[str] = field(default_factory=list)  # in an outage, the models; the queue then chooses how long to wait
    since: float = 0  # Unix time by which they were failing
    alone: bool = False  # only this task waits


Outcome = Accepted | Failed | NeedsPerson | Paused
