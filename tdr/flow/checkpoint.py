"""All that a job needs to go on, and the questions that other rooms may ask of it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, Self

from tdr.documents import Json
from tdr.models.meter import Call, total_cost
from tdr.task import Status
from tdr.verify.evidence import Evidence


@dataclass(frozen=True, kw_only=True)
class Attempt:
    at: str
    outcome: str
    by: str
    commit: str
    reason: str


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
    history: list[Json] = field(default_factory=list)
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

    @classmethod
    def start(cls, definition: str, base: str) -> Self:
        return cls(step="code", definition=definition, base=base, head=base)

    @property
    def is_verified(self) -> bool:
        return self.step == "done"

    @property
    def is_asking(self) -> bool:
        return bool(self.asked)

    @property
    def latest_commit(self) -> str:
        return self.candidate if self.is_verified and self.candidate else self.head

    @property
    def last_evidence(self) -> Evidence | None:
        return Evidence.from_json(self.evidence) if self.evidence else None

    @property
    def attempts(self) -> list[Attempt]:
        return [Attempt(**entry) for entry in self.history]

    @property
    def attempts_spent(self) -> int:
        return self.rejected

    @property
    def decisions_taken(self) -> int:
        return self.decided

    @property
    def model_calls(self) -> list[Call]:
        return [Call(**call) for call in self.calls]

    @property
    def frozen_tests(self) -> Mapping[str, str]:
        return self.frozen

    @property
    def holdout_tests(self) -> Mapping[str, str]:
        return self.holdout

    @property
    def approved_dependencies(self) -> tuple[str, ...]:
        return tuple(self.granted.get("dependencies", ()))

    def commits_to_keep(self, *, with_attempts: bool) -> set[str]:
        kept = {self.base, self.candidate, self.spec_commit}
        if with_attempts:
            kept |= {self.head, *(attempt.commit for attempt in self.attempts)}
        return kept - {""}

    def with_calls(self, calls: Iterable[Call]) -> Self:
        return replace(self, calls=[asdict(call) for call in calls])

    def unverified(self) -> Self:
        return replace(self, step="verify") if self.is_verified else self

    def loses_work(self, missing: Collection[str]) -> bool:
        has_work = self.head != self.base or bool(self.candidate)
        return has_work and self.head in missing and (not self.candidate or self.candidate in missing)

    def without(self, missing: Collection[str], empty_commit: str) -> "Checkpoint":
        if self.loses_work(missing):
            kept = ("spec", "rejected", "granted", "notes", "decided", "history", "calls", "prompts", "transcripts")
            past: Json = {name: getattr(self, name) for name in kept}
            definition = self.definition if self.spec else ""
            return Checkpoint(step="approve", definition=definition, base=empty_commit, head=empty_commit, **past)
        left = replace(self, spec_commit="") if self.spec_commit in missing else self
        if self.candidate and self.candidate not in missing:
            return replace(left, head=self.candidate)
        if self.head == self.base and self.base in missing:
            return replace(left, base=empty_commit, head=empty_commit)
        return left
