"""Doing several things at once, and blocking work that must not be abandoned half-way."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from contextvars import copy_context
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def finish_in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but a caller that is cancelled waits for the work to end before it unwinds.

    So no thread goes on changing a folder that its caller is about to remove or unlock.
    """
    context = copy_context()
    running = asyncio.get_running_loop().run_in_executor(None, lambda: context.run(work, *args, **kwargs))
    return await uninterrupted(running)


async def uninterrupted(work: Awaitable[T]) -> T:
    """A caller that is cancelled waits for the work to end, and only then unwinds. So the work must be short."""
    running = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        while not running.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(running)
        raise


@asynccontextmanager
async def entered_in_thread(manager: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Use a context manager whose start or end blocks, such as one that removes a folder."""
    stack = ExitStack()
    try:
        yield await finish_in_thread(stack.enter_context, manager)
    except BaseException as error:
        if not await finish_in_thread(stack.__exit__, type(error), error, error.__traceback__):
            raise
    else:
        await finish_in_thread(stack.close)


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Raises its first error bare. Unlike `gather`, it leaves no test run going when another task fails."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
