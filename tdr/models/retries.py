"""When a model that failed is asked again: at once, after a wait, or after a pause of the queue."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from tdr.models.faults import ModelFailed, UnreadableReply

T = TypeVar("T")

# Seconds
PAUSES = (0.25, 1.0)  # before the second try and the third
WAIT_BEFORE_FALLBACK = 10  # a fallback starts with a cold cache, so a wait as short as this costs less
BACKOFF = (2, 4, 8, 16)  # between rounds in which no model of the role answers
LONGEST_WAIT = 59  # for resets that servers name; a later one pauses the queue


async def sleep(seconds: float) -> None:
    """Up to a quarter longer, so that workers which failed together do not come back together."""
    await asyncio.sleep(seconds * random.uniform(1, 1.25))


def complaint(faults: list[ModelFailed]) -> str:
    """What to tell a model whose last reply could not be used. Empty if there was none."""
    unreadable = [fault for fault in faults if fault.kind == "unreadable"]
    return f"Your last reply was not usable: {unreadable[-1]}" if unreadable else ""


def is_last_try(faults: list[ModelFailed]) -> bool:
    return len(faults) == len(PAUSES)


@dataclass
class Tries:
    """The quick tries of one request to one model."""

    report: Callable[[ModelFailed], Awaitable[None]]
    has_fallback: bool
    is_agent: bool  # it has tried again by itself, and another run starts from the top
    was_down: bool = False  # in the last round, so one such fault shows that it still is
    make_room: Callable[[ModelFailed], bool] = lambda fault: False  # mends a request that is too large, if it can

    async def run(self, ask: Callable[[list[ModelFailed]], Awaitable[T]]) -> T:
        """`ask` is given the faults so far."""
        faults: list[ModelFailed] = []
        while True:
            try:
                return await ask(faults)
            except UnreadableReply as why:
                fault = ModelFailed("unreadable", str(why))
            except ModelFailed as failure:
                fault = failure
            await self.report(fault)
            if self.make_room(fault):
                continue
            seconds = self._wait(fault, faults)
            if seconds is None:
                raise fault
            await sleep(seconds)
            faults.append(fault)

    def _wait(self, fault: ModelFailed, earlier: list[ModelFailed]) -> float | None:
        """Seconds until the next try, or None if there is to be none."""
        if is_last_try(earlier):
            return None
        if fault.kind == "unreadable":
            return 0
        if fault.kind == "refused":
            return None if self.has_fallback else 0
        if fault.kind in ("transient", "limited") and not self.was_down:
            return self._wait_for_server(fault, PAUSES[len(earlier)])
        return None

    def _wait_for_server(self, fault: ModelFailed, pause: float) -> float | None:
        if fault.named_time:
            asked = fault.named_time - time.time()
            return max(pause, asked) if asked <= WAIT_BEFORE_FALLBACK else None
        has_no_alternative = not (self.has_fallback or self.is_agent)
        if fault.kind == "transient" or (fault.brief and has_no_alternative):
            return pause
        return None


@dataclass
class Rounds:
    """How long a role waits, in rounds over its models, before it lets the queue pause."""

    faults: dict[int, ModelFailed] = field(default_factory=dict)  # each model's latest, by its place in the chain
    began: float = 0  # Unix time at which the first round had failed
    _count: int = 0

    def record(self, place: int, fault: ModelFailed, had_answered: bool) -> None:
        """A model that had answered before it failed shows that this is a new outage."""
        self.faults[place] = fault
        if had_answered:
            self.began = self._count = 0

    def next_wait(self) -> float | None:
        """Seconds until one of the models may answer. None if that is too far off."""
        now = time.time()
        self.began = self.began or now
        if self._count >= len(BACKOFF):
            return None
        backoff = BACKOFF[self._count]
        self._count += 1
        waits = []
        for fault in self.faults.values():
            if fault.is_temporary and fault.named_time:
                waits.append(max(fault.named_time - now, backoff))
            elif fault.down:
                waits.append(backoff)
        if not waits or now - self.began + min(waits) > LONGEST_WAIT:
            return None
        return min(waits)

    def due_within(self, seconds: float) -> list[int]:
        """The places of the models that may answer by then."""
        then = time.time() + seconds + 1
        return [place for place, fault in self.faults.items() if fault.is_temporary and (fault.until or 0) <= then]
