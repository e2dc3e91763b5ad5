"""Runs the repository's linters and formatters."""

from typing import Protocol


class Linter(Protocol):
    pass
