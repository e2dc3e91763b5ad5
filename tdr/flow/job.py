"""The seam between a task's flow and whoever runs it: what goes in, what it may ask for, and what comes out.

msgspec converts a job and each outcome to JSON's values and back, so they can go to another machine.
"""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from tdr.documents import Json
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.decisions import ApprovalRequest, Decision
from tdr.models.meter import Meter
from tdr.verify.evidence import Evidence
from tdr.workspace.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Job:
    """One task, with all that is needed to work on it.

    `task`, `settings` and `models` are the user's own files, passed on as written. Whoever runs the job parses them.
    """

    run_id: str
    stem: str  # of the task's file
    task: Json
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


class Host(Meter, Protocol):
    """All that a job knows of the outside, beside the Meter's `emit`, `reserve` and `settle`.

    `emit` and `settle` must not wait, since a cancellation there would lose a reply that was paid for.
    """

    @property
    def workspace(self) -> Workspace:
        """Its mirror holds the job's base and the latest checkpoint's commits."""

    async def save(self, checkpoint: Checkpoint) -> None:
        """Store it and its commits durably. The job goes on changing this object, so copy it before any wait."""

    async def latest(self) -> Checkpoint | None:
        """The last that was saved."""

    async def publish(self, name: str, text: str) -> None:
        """Store a page for people to read: SPEC.md, EVIDENCE.md, evidence.json or a transcript."""


@dataclass(frozen=True)
class Accepted:
    """The work is verified."""

    commit: str  # one commit on `base`, ready to land
    base: str
    evidence: Evidence


@dataclass(frozen=True)
class Failed:
    """The work cannot go on without a retry."""

    reason: str
    cause: Literal["attempts", "model", "outage", "rebase", "refused"] = "attempts"  # an outage would fail any task


@dataclass(frozen=True)
class NeedsPerson:
    """The work waits for an approval, an answer or a repair."""

    reason: str
    request: ApprovalRequest | None = None
    shared: bool = False  # of the machine, so that the next task may meet it too
    fault: bool = False  # of the machine or the input, not of the work


PauseCause = Literal["budget", "limit", "outage", "cluster", "machine", "setup"]


@dataclass(frozen=True)
class Paused:
    """The work can go on later, with nobody's help."""

    reason: str
    until: float  # Unix time
    down: list[str] = field(default_factory=list)  # in an outage, the models; the queue then chooses how long to wait
    since: float = 0  # Unix time by which they were failing
    alone: bool = False  # only this task waits
    cause: PauseCause = "machine"


Outcome = Accepted | Failed | NeedsPerson | Paused


class Stop(Exception):
    """Ends the job, from any depth, with this outcome."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
