"""`Change`, `TestRuns`, the policy and the workspace under one name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tdr.verify.runs import TestRuns


@dataclass
class Context:
    runs: TestRuns

    def __getattr__(self, name: str) -> Any:
        change = self.runs.change
        if name == "diff":
            return change.files
        if name == "workspace":
            return self.runs.runner.workspace
        if name == "adapter_for":
            return lambda file: self.runs.runner_for(file.typed_path)
        return getattr(change if hasattr(change, name) else self.runs, name)
