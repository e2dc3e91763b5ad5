"""All that a job needs to go on, and the questions that other rooms may ask of it."""

from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Self

from tdr.flow.progress import AcceptanceTests, Approvals, Attempt, Audits, ModelUse, TaskHistory, WorkSoFar
from tdr.flow.steps import ApproveSpec, Done, Judged, Step, Verify, WriteCode
from tdr.models.meter import Call, total_cost
from tdr.roles.turn import Turn
from tdr.task import Status
from tdr.verify.evidence import Evidence


@dataclass(kw_only=True)
class Checkpoint:
    """The next step, and the records that last across steps. Other rooms do not reach into those records."""

    definition: str  # a hash of what the task asks; when that changes, the work starts again
    step: Step
    work: WorkSoFar
    spec: str = ""  # the page
    spec_commit: str = ""  # holds that page, once it is approved
    tests: AcceptanceTests = field(default_factory=AcceptanceTests)
    approvals: Approvals = field(default_factory=Approvals)
    audits: Audits = field(default_factory=Audits)
    history: TaskHistory = field(default_factory=TaskHistory)
    usage: ModelUse = field(default_factory=ModelUse)
    turns: list[Turn] = field(default_factory=list)  # of steps that were interrupted

    @classmethod
    def start(cls, definition: str, base: str) -> Self:
        return cls(definition=definition, step=WriteCode(), work=WorkSoFar(base=base, head=base))

    # Where the job stands

    @property
    def status(self) -> Status:
        if self.step.stage == "tests" and not self.spec:  # the simplified flow has no review
            return Status.EXECUTING
        return self.step.status

    @property
    def place(self) -> str:
        """Differs whenever the work has moved on."""
        replies = [turn.steps for turn in self.turns]
        return f"{self.step.stage} {self.subtask} {len(self.attempts)} {replies}"

    @property
    def is_verified(self) -> bool:
        return isinstance(self.step, Done)

    @property
    def is_asking(self) -> bool:
        return self.approvals.pending is not None

    @property
    def last_evidence(self) -> Evidence | None:
        """The verdict on the work as it stands, if there is one."""
        return self.step.evidence if isinstance(self.step, Judged) else None

    @property
    def subtask(self) -> int:
        return self.work.subtask

    # Its commits

    @property
    def base(self) -> str:
        return self.work.base

    @property
    def head(self) -> str:
        return self.work.head

    @property
    def candidate(self) -> str:
        return self.work.candidate

    @property
    def latest_commit(self) -> str:
        """The commit to show. Of verified work it is the candidate, which the mirror keeps for ever."""
        return self.candidate if self.is_verified and self.candidate else self.head

    @property
    def commits(self) -> list[str]:
        """What must be stored with the checkpoint."""
        named = dict.fromkeys([self.head, self.candidate, self.spec_commit])
        return [commit for commit in named if commit]

    def commits_to_keep(self, *, with_attempts: bool) -> set[str]:
        kept = {self.base, self.candidate, self.spec_commit}
        if with_attempts:
            kept |= {self.head, *(attempt.commit for attempt in self.attempts)}
        return kept - {""}

    # Its tests, approvals and history

    @property
    def frozen_tests(self) -> Mapping[str, str]:
        return self.tests.frozen

    @property
    def holdout_tests(self) -> Mapping[str, str]:
        return self.tests.holdout

    @property
    def approved_dependencies(self) -> tuple[str, ...]:
        return tuple(self.approvals.granted.dependencies)

    @property
    def decisions_taken(self) -> int:
        return self.approvals.decisions_taken

    @property
    def attempts(self) -> list[Attempt]:
        return self.history.attempts

    @property
    def attempts_spent(self) -> int:
        return self.history.spent

    @property
    def model_calls(self) -> list[Call]:
        return self.usage.calls

    @property
    def cost_usd(self) -> float | None:
        """None if any call had no known price."""
        return total_cost(call.cost_usd for call in self.model_calls)

    # Copies. Each shares the records that it leaves unchanged.

    def restore_point(self) -> Self:
        """One with its own copy of each record that a step may leave half changed."""
        work, tests, audits, history = deepcopy((self.work, self.tests, self.audits, self.history))
        return replace(self, work=work, tests=tests, audits=audits, history=history)

    def with_calls(self, calls: Iterable[Call]) -> Self:
        return replace(self, usage=replace(self.usage, calls=list(calls)))

    def unverified(self) -> Self:
        """One whose work must be verified again."""
        return replace(self, step=Verify()) if self.is_verified else self

    def loses_work(self, missing: Collection[str]) -> bool:
        """Whether its code and tests are gone, now that the mirror lacks these commits."""
        if self.candidate:
            return self.head in missing and self.candidate in missing
        return self.head in missing and self.head != self.base

    def without(self, missing: Collection[str], empty_commit: str) -> "Checkpoint":
        """One that is taken back far enough to do without these commits."""
        if self.loses_work(missing):
            return self._without_work(empty_commit)
        spec_commit = "" if self.spec_commit in missing else self.spec_commit
        step, work = self.step, self.work
        if work.candidate and work.candidate in missing:  # the head has the same files, which are verified again
            step = Verify() if isinstance(step, Judged) else step
            work = replace(work, candidate="")
        elif work.candidate:
            work = replace(work, head=work.candidate)
        elif work.head == work.base and work.base in missing:
            work = replace(work, base=empty_commit, head=empty_commit)
        return replace(self, step=step, spec_commit=spec_commit, work=work)

    def _without_work(self, empty_commit: str) -> "Checkpoint":
        """A job moves a checkpoint that has no work to its own base, and starts one with no definition from the top."""
        return Checkpoint(
            definition=self.definition if self.spec else "",
            step=ApproveSpec(),
            work=WorkSoFar(base=empty_commit, head=empty_commit),
            spec=self.spec,
            approvals=replace(self.approvals, pending=None),
            history=replace(self.history, detours={}),
            usage=self.usage,
        )
