"""Finds code that is written to pass its tests, and not to work."""

from typing import Protocol


class GamingRules(Protocol):
    pass
