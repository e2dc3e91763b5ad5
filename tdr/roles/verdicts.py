"""What the Auditor concludes. It has a module of its own so that reading a checkpoint loads no model's code."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class AuditVerdict:
    verdict: Literal["pass", "fail", "skipped"]
    feedback: str = ""
    issues: list[str] = field(default_factory=list)
