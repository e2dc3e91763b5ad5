"""Clearing away what finished and killed runs leave behind."""

import asyncio

from tdr.errors import SettingsNotUsable
from tdr.queue import trust, upkeep
from tdr.sandbox import scratch
from tdr.service.open_home import OpenHome


async def tidy_machine() -> None:
    """Remove the trees of killed runs, and what has long lain unused in the cache."""
    from tdr.languages.environments.store import prune_environments  # an idle tick does without these
    from tdr.workspace import cache

    await asyncio.to_thread(scratch.sweep_scratch_folders)
    await asyncio.to_thread(cache.prune_cache)
    await prune_environments(cache.KEPT_DAYS)


async def tidy(opened: OpenHome) -> None:
    """Tidy the machine, and then the home's own logs and state."""
    await tidy_machine()
    try:
        await asyncio.to_thread(trust.require_trusted, opened.home)
    except SettingsNotUsable:  # a pull may have brought a mirror of its own
        return
    await asyncio.to_thread(opened.store.protect, again=True)
    await upkeep.tidy_home(opened.home, await asyncio.to_thread(opened.store.snapshot))


async def tidy_if_due(opened: OpenHome) -> None:
    if upkeep.is_due(opened.home):
        await tidy(opened)
