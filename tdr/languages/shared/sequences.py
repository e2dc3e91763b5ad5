"""Comparing an old sequence with a new one."""

from collections.abc import Iterable


def is_subsequence(few: Iterable[object], many: Iterable[object]) -> bool:
    """Whether all of `few` are among `many`, in the same order."""
    remaining = iter(many)
    return all(item in remaining for item in few)
