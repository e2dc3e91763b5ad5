"""Tells an edit that only adds to a test from one that changes what it demands."""

from typing import Protocol


class OldTests(Protocol):
    pass
