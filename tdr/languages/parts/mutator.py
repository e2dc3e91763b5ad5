"""Puts small faults into the changed lines, and runs the tests on each."""

from typing import Protocol


class Mutator(Protocol):
    pass
