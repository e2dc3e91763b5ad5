"""Installs what the tests need."""

from typing import Protocol


class EnvironmentBuilder(Protocol):
    pass
