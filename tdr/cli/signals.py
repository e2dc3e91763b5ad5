"""Running async work so that Ctrl-C stops it in order. Each function imports asyncio, as help does without it."""

import os
import signal
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from tdr.cli.output import say

T = TypeVar("T")

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run it. The first SIGINT or SIGTERM cancels it, so that it saves its work; the second ends the process."""
    import asyncio

    async def main() -> T:
        running = asyncio.ensure_future(work)
        on_signal(running.cancel)
        return await running

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise SystemExit(130) from None


def on_signal(stop: Callable[[], object]) -> None:
    """Call `stop` at the first signal, in place of whatever was to be called."""
    import asyncio

    def first() -> None:
        for number in _SIGNALS:
            signal.signal(number, lambda number, _: os._exit(128 + number))
        say("Stopping; the work so far is being saved. Signal again to stop now.", err=True)
        stop()

    for number in _SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, first)
