"""What a check of a change gives back. Code reads a finding's fields, and only people and models read its message."""

from dataclasses import dataclass
from enum import StrEnum


class Mender(StrEnum):
    """Who is asked to put a finding right."""

    EXECUTOR = "executor"  # the code is at fault
    REVIEWER = "reviewer"  # the tests are too weak
    PERSON = "person"  # a check could not run, and no edit of the change is known to help


@dataclass(frozen=True)
class Finding:
    """One fault. It rejects the change, unless one of the last three fields says who may allow it.

    A suspicion stays cleared while its kind, path, subject and the statement at its line stay the same. With no line,
    the whole file must stay the same. So whatever else a suspicion rests on belongs in its subject.
    """

    message: str  # names the test, file or line, and what to do. Lines after the first are shown as a quotation
    kind: str  # a fixed name for the rule that found it, such as "lost_test"
    path: str = ""
    line: int = 0
    subject: str = ""  # what it is about, with no line number: a test's id, a name or a piece of code
    mender: Mender = Mender.EXECUTOR
    protected: tuple[str, ...] = ()  # unprotecting these paths would clear it
    dependency: str = ""  # approving this requirement would clear it
    suspicion: bool = False  # an Auditor or a person may clear it

    def __post_init__(self) -> None:
        if self.suspicion and not (self.path or self.subject):
            raise ValueError(f'A suspicion of kind "{self.kind}" needs a path or a subject, to be told from others.')

    @property
    def approvable(self) -> bool:
        return bool(self.protected or self.dependency or self.suspicion)


class NotApplicable(Exception):
    """There is nothing to check. The message says why."""


class Unavailable(Exception):
    """The check applies but could not run. The message says why, and the cure. EnvironmentFault counts the same."""


class NotRun(Unavailable):
    """Another layer's fault makes this one pointless."""
