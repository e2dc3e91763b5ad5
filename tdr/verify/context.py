"""`Change`, `TestRuns`, the policy and the workspace under one name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tdr.verify.runs import TestRuns


@dataclass
class Context:
    runs: TestRuns

    @property
    def workspace(self) -> Any:
        return self.runs._commits.workspace

    async def once(self, name: str, work: Any) -> Any:
        done = vars(self.runs).setdefault("_named", {})
        return await self.runs.shared(done.setdefault(name, lambda runs: work()))

    def __getattr__(self, name: str) -> Any:
        change = self.runs.change
        if name == "diff":
            return change.files
        return getattr(change if hasattr(change, name) else self.runs, name)
