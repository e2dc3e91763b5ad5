"""What a job asks a person to approve, and what the person decides."""

from dataclasses import dataclass
from typing import Literal

from tdr.digests import digest

Action = Literal["approve", "reject", "retry"]
RequestKind = Literal[
    "flow",  # the advanced flow, which the planner recommends
    "budget",  # a large budget
    "spec",  # the SPEC
    "commands",  # commands that the scan held back
    "protected",  # a change to protected files
    "dependencies",  # new dependencies
    "suspicions",  # code that the verifier suspects of cheating
    "equivalent",  # mutants that the Reviewer says no test could notice
    "findings",  # a change that has no clean hostile pass
]


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """A question for a person.

    `subject` is a hash of what is asked, without TDR's wording, so an approval outlives a change of that wording.
    It is empty where the text itself is what is approved, as for a SPEC.
    """

    kind: RequestKind
    text: str
    subject: str = ""

    @property
    def hash(self) -> str:
        """Names the text, so that a front door can tell that the person saw this version of it."""
        return digest(self.text)


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A person's answer. `kind`, `hash` and `subject` are those of the request, and are empty for a retry."""

    action: Action
    kind: RequestKind | Literal[""] = ""
    hash: str = ""
    subject: str = ""
    note: str = ""
    by: str
    via: str  # terminal, command, web, relayed or --yes
    at: str
