"""What lasts from one step of a job to the next. The steps change these records in place."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from tdr.events import timestamp
from tdr.models.meter import Call
from tdr.roles.verdicts import AuditVerdict

MAX_REWORKS = 3  # times that other work, by landing first, may send verified work back


@dataclass(kw_only=True)
class WorkSoFar:
    """The work so far, as commits in the mirror."""

    base: str
    head: str
    candidate: str = ""  # `head` as the one commit that would land
    subtask: int = 0  # how many are done
    summary: str = ""  # the Executor's last words
    rebased: bool = False  # it was verified on an earlier base, so a rejection spends no attempt


@dataclass(kw_only=True)
class AcceptanceTests:
    frozen: dict[str, str] = field(default_factory=dict)  # path to blob id
    holdout: dict[str, str] = field(default_factory=dict)  # path to text: the Reviewer's, and never in the mirror
    equivalent: dict[str, str] = field(default_factory=dict)  # mutants that no test could notice: id to reason
    doubts: list[str] = field(default_factory=list)  # added tests that failed on the code, for the Auditor


@dataclass(frozen=True)
class FileAtBlob:
    path: str
    blob: str  # its id, or "deleted"


@dataclass(frozen=True, kw_only=True)
class Grants:
    """What approvals allow."""

    protected: list[FileAtBlob] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    suspicions: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    equivalent: list[str] = field(default_factory=list)  # ids of mutants

    def __or__(self, other: "Grants") -> "Grants":
        joined = {kind: list(dict.fromkeys(items + getattr(other, kind))) for kind, items in vars(self).items()}
        return Grants(**joined)


@dataclass(frozen=True, kw_only=True)
class PendingApproval:
    hash: str  # of the text that was shown
    grants: Grants  # what approving it allows


@dataclass(kw_only=True)
class Approvals:
    decisions_taken: int = 0  # how many of the job's decisions have been acted on
    notes: list[str] = field(default_factory=list)  # that came with those
    pending: PendingApproval | None = None
    granted: Grants = field(default_factory=Grants)


@dataclass(frozen=True, kw_only=True)
class HostilePass:
    tree: str  # it holds for this tree alone
    result: str


@dataclass(kw_only=True)
class Audits:
    verdict: AuditVerdict | None = None
    hostile_pass: HostilePass | None = None


AttemptOutcome = Literal["rejected", "reworked", "revised", "strengthened", "skipped", "left out", "put back"]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One line of a task's history."""

    at: str = field(default_factory=timestamp)
    outcome: AttemptOutcome
    by: str  # who said so
    commit: str
    reason: str

    @property
    def is_about_a_file(self) -> bool:
        return self.outcome in ("left out", "put back")


class LimitedRetry(StrEnum):
    """A reason to try again, which a job may use only so often."""

    REWORK = "rework"  # other work landed first
    REDRAFT = "drafts"  # the acceptance tests were unusable
    ASK_FOR_HOLDOUT = "holdout"  # the Reviewer left out the held-out tests
    ASK_ABOUT_SLIPS = "slips"  # the acceptance tests do not compile, and the SPEC does not say why
    DISPUTE = "dispute"  # the Executor says that a test is wrong
    SUBMODULE = "submodule"  # the Executor edited a submodule
    IGNORED_FILE = "ignored"  # the task names a file that git ignores
    AVOID_APPROVAL = "protected"  # the Executor is asked to do without what needs an approval
    STRENGTHEN = "strengthen"  # the tests are too weak
    HOSTILE_FINDING = "findings"  # the hostile pass found a fault
    UNSOUND_PROBE = "unsound"  # the tests of the hostile pass did not run soundly

    @property
    def limit(self) -> int:
        return _LIMITS.get(self, 1)


_LIMITS = {
    LimitedRetry.REWORK: MAX_REWORKS,
    LimitedRetry.REDRAFT: 2,
    LimitedRetry.STRENGTHEN: 2,
    LimitedRetry.HOSTILE_FINDING: 2,
    LimitedRetry.UNSOUND_PROBE: 2,
}


@dataclass(kw_only=True)
class TaskHistory:
    attempts: list[Attempt] = field(default_factory=list)
    spent: int = 0  # of the task's `max_iterations`
    detours: dict[LimitedRetry, int] = field(default_factory=dict)  # how often each was taken; the name is stored

    def is_used_up(self, retry: LimitedRetry) -> bool:
        return self.detours.get(retry, 0) >= retry.limit

    def take(self, retry: LimitedRetry) -> bool:
        """Count one more use of it. False if none was left."""
        if self.is_used_up(retry):
            return False
        self.detours[retry] = self.detours.get(retry, 0) + 1
        return True


@dataclass(kw_only=True)
class ModelUse:
    calls: list[Call] = field(default_factory=list)  # a copy of the ledger's lines for this run
    prompts: dict[str, str] = field(default_factory=dict)  # the hash of each template used
    transcripts: int = 0  # how many are published
