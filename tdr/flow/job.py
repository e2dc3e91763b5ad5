"""The seam between a task's flow and whoever runs it: what goes in, what it may ask for, what comes out.

Jobs, checkpoints and outcomes hold JSON values only, so `asdict` and `cls(**data)` carry them anywhere.
"""

from dataclasses import dataclass, field
from typing import Literal, Protocol, TypedDict

from tdr.digests import digest as digest
from tdr.documents import Json
from tdr.flow import decisions as typed
from tdr.flow.checkpoint import Checkpoint as Checkpoint
from tdr.flow.checkpoint import Step as Step
from tdr.models.meter import Meter
from tdr.verify.evidence import Evidence
from tdr.workspace.workspace import Workspace


class ApprovalRequest(TypedDict):
    kind: str
    text: str


class Decision(TypedDict):
    action: Literal["approve", "reject", "retry"]
    kind: str
    hash: str
    note: str
    by: str
    via: str
    at: str


@dataclass(frozen=True, kw_only=True)
class Job:
    run_id: str
    stem: str
    task: Json  # the task file as read
    base: str  # the commit to build on; if the checkpoint has another, the work is rebased
    settings: Json = field(default_factory=dict)
    models: Json = field(default_factory=dict)
    decisions: list[typed.Decision] = field(default_factory=list)
    spec: str = ""  # SPEC.md as it stands, which a person may have edited
    references: dict[str, str] = field(default_factory=dict)  # files from outside the repository
    skills: dict[str, str] = field(default_factory=dict)
    prompts: dict[str, str] = field(default_factory=dict)  # templates that replace the built-in ones, by name
    contract: str = ""  # for an eval case: a shell command that is the gate in place of the verifier
    home: str = ""  # only to name it in the command that reproduces the evidence
    attended: bool = False  # a person is there, so every SPEC is shown
    verify_only: bool = False  # after a rebase: fail with the cause "rebase" in place of calling the Executor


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
    evidence: Evidence


@dataclass(frozen=True)
class Failed:
    reason: str
    cause: Literal["attempts", "model", "outage", "rebase", "refused"] = "attempts"  # an outage would fail any task


@dataclass(frozen=True)
class NeedsPerson:
    reason: str
    request: typed.ApprovalRequest | None = None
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
