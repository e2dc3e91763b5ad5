"""Runs what the project's own test command does beyond the runner."""

from typing import Protocol


class OwnCommand(Protocol):
    pass
