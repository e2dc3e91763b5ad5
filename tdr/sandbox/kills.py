"""Doing work again when one of its processes is killed, as the kernel does for want of memory.

A command that is killed from outside looks the same as one that kills itself. So the sandbox raises Killed while a try
is left, and on the last try gives the result to be judged.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from tdr.errors import Killed, MachineFault

T = TypeVar("T")

TRIES = 3
_will_repeat = ContextVar("will_repeat", default=False)


async def retry_if_killed(work: Callable[[], Awaitable[T]]) -> T:
    """The result of `work`, in at most TRIES tries. It must start afresh each time, with a new tree for tests.

    Calls may be nested. The innermost repeats, and the others do not try again what it has given up.
    """
    for _ in range(TRIES - 1):
        with suppress(Killed):
            return await _try(work, will_repeat=True)
    try:
        return await _try(work, will_repeat=False)
    except Killed as killed:
        raise MachineFault(
            f"{killed}, on the last of {TRIES} tries. The machine may be short of memory: "
            'free some, or lower "workers" in config/tdr.json.'
        ) from None


def will_repeat() -> bool:
    """Whether Killed, raised here, leads to another try."""
    return _will_repeat.get()


async def _try(work: Callable[[], Awaitable[T]], will_repeat: bool) -> T:
    token = _will_repeat.set(will_repeat)
    try:
        return await work()
    finally:
        _will_repeat.reset(token)
