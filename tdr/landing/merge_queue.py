"""Landing verified changes one at a time, so that the exact tree that lands is one that was verified."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tdr.landing.destination import Destination


@dataclass(frozen=True)
class VerifiedChange:
    commit: str  # in the mirror
    base: str  # its one parent, against which it was verified


@dataclass(frozen=True)
class Landed:
    commit: str


@dataclass(frozen=True)
class NeedsRebase:
    """The tip has moved, so the change must be rebased on it and verified again."""

    tip: str


@dataclass(frozen=True)
class Withdrawn:
    """Its owner no longer wanted it to land."""

    tip: str


LandingResult = Landed | NeedsRebase | Withdrawn


@dataclass(frozen=True)
class LandingTurn:
    """One owner's turn. Nothing else lands during it, so a change that is rebased meanwhile cannot be overtaken."""

    _destination: Destination

    async def land(self, change: VerifiedChange, confirm: Callable[[], Awaitable[bool]]) -> LandingResult:
        """`confirm` is asked just before the tip moves, since the change may have waited for long."""
        tip = await self._destination.follow_base()
        if change.base != tip:
            return NeedsRebase(tip)
        if not await confirm():
            return Withdrawn(tip)
        await self._destination.advance(change.commit)
        return Landed(change.commit)


@dataclass(frozen=True)
class MergeQueue:
    _destination: Destination

    async def tip(self) -> str:
        """The commit on which new work starts."""
        return await self._destination.tip()

    async def landed(self, run_id: str) -> str | None:
        """The commit with which that run of a task has landed, if it has."""
        return await self._destination.landed(run_id)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[LandingTurn]:
        """Wait for those who came earlier."""
        async with self._destination.lock():
            yield LandingTurn(self._destination)
