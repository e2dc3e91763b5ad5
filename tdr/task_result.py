"""The `result` in a task's file, which TDR writes as the task runs and ends."""

from dataclasses import dataclass
from typing import Self

from tdr.documents import Json

_MOST_USD = 1e12


@dataclass(frozen=True, kw_only=True)
class TaskResult:
    written: Json  # as the file has it, unknown keys included
    commit: str  # that landed
    run_id: str  # of the run that landed it
    reason: str  # why it failed or was cancelled
    cost_usd: float | None  # None if it is unknown

    @classmethod
    def read(cls, value: object, *, completed: bool) -> Self:
        """A person or a script may have written anything there. One odd key does not void the others."""
        written = value if isinstance(value, dict) else {}
        cost = written.get("cost_usd", None if completed else 0)
        return cls(
            written=written,
            commit=str(written.get("commit") or ""),
            run_id=str(written.get("run") or ""),
            reason=str(written.get("reason") or ""),
            cost_usd=_as_cost(cost),
        )


def _as_cost(value: object) -> float | None:
    if isinstance(value, int | float) and 0 <= value < _MOST_USD:
        return float(value)
    return None
