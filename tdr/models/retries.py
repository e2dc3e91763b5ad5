"""When a model that failed is asked again: at once, after a wait, or after a pause of the queue."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from tdr.models.faults import ModelFailed, UnreadableReply

T = TypeVar("T")

# Seconds
PAUSES = (0.25, 1.0)  # before the second try and the third
WAIT_BEFORE_FALLBACK = 10  # a fallback starts with a cold cache, so a wait as short as this is the better buy
BACKOFF = (2, 4, 8, 16)  # between rounds in which no model of the role answers
LONGEST_WAIT = 59  # for resets that servers name; a later one pauses the queue

_ASKED_AGAIN = ("transient", "unreadable", "limited")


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
    probing: bool = False  # the model was down in the last round, so one such fault shows that it still is
    make_room: Callable[[ModelFailed], bool] = lambda fault: False  # mends a request that is too large, if it can

    async def persist(self, ask: Callable[[list[ModelFailed]], Awaitable[T]]) -> T:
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
        if is_last_try(earlier) or (self.probing and fault.kind in ("transient", "limited")):
            return None
        if fault.kind == "unreadable" or (fault.kind == "refused" and not self.has_fallback):
            return 0
        pause = PAUSES[len(earlier)]
        if fault.kind in _ASKED_AGAIN and fault.until and not fault.guessed:
            asked = fault.until - time.time()
            return max(pause, asked) if asked <= WAIT_BEFORE_FALLBACK else None
        if fault.kind == "transient" or (fault.brief and not (self.has_fallback or self.is_agent)):
            return pause
        return None


@dataclass
class Patience:
    """How long a role waits, in rounds over its models, before it lets the queue pause."""

    began: float = 0  # Unix time at which the first round had failed
    rounds: int = 0

    def next_wait(self, faults: Iterable[ModelFailed]) -> float | None:
        """Seconds until one of the models that failed so may answer. None if that is too far off."""
        now, waits = time.time(), []
        self.began = self.began or now
        waited = now - self.began
        if self.rounds >= len(BACKOFF):
            return None
        for fault in faults:
            if fault.until and not fault.guessed:
                waits.append(max(fault.until - now, BACKOFF[self.rounds]))
            elif fault.down:
                waits.append(BACKOFF[self.rounds])
        self.rounds += 1
        return min(waits) if waits and waited + min(waits) <= LONGEST_WAIT else None
