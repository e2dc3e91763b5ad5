"""Runs the repository's type checker."""

from typing import Protocol


class TypeChecker(Protocol):
    pass
