"""Reads source without running it."""

from typing import Protocol


class Syntax(Protocol):
    pass
