"""Lock files. TDR reads one only to compare: the tool that owns it checks it, updates it and installs from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from tdr.sandbox import ProcessResult


@dataclass(frozen=True)
class Pin:
    name: str  # as `Environment.version_of` takes it
    version: str
    source: str = ""  # the index, URL or revision, where the lock file gives one
    local: bool = False  # a folder, whose version moves with its code


@dataclass(frozen=True, kw_only=True)
class LockFile:
    """One in a tree, with its tool ready to run there."""

    path: str
    command: str  # with which a person brings it up to date
    check: Callable[[], Awaitable[ProcessResult]]  # fails if it does not match its manifest
    update: Callable[[], Awaitable[ProcessResult]]
