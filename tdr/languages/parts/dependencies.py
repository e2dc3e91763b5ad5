"""Reads manifests and lock files."""

from typing import Protocol


class Dependencies(Protocol):
    pass
