"""Says which changed lines the tests must run."""

from typing import Protocol


class CoverageRules(Protocol):
    pass
