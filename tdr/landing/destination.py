"""Where verified changes go."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol


class Destination(Protocol):
    """A line of commits that grows by one for each task. Every commit that it names as its tip is in the mirror."""

    async def tip(self) -> str:
        """The commit on which new work starts. It may wait for the lock, so do not call it while holding that."""

    def lock(self) -> AbstractAsyncContextManager[None]:
        """The right to move the tip, against all tasks, processes and homes. Waiters get it in order."""

    async def follow_base(self) -> str:
        """Take in the user's new commits, and return the tip. The caller holds the lock."""

    async def advance(self, commit: str) -> None:
        """Make a child of the tip the new tip. The caller has held the lock since `follow_base`."""

    async def landed(self, run_id: str) -> str | None:
        """The commit with which that run of a task has landed, if it has."""
