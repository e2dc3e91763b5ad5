"""Letting go of what the mirror holds for tasks that landed long ago."""

import shutil
import time

from tdr.concurrency import finish_in_thread
from tdr.home import Home
from tdr.queue import records
from tdr.queue.snapshot import QueueSnapshot
from tdr.workspace import cache, lfs, maintenance
from tdr.workspace.mirror import Mirror


async def tidy_mirror(home: Home, snapshot: QueueSnapshot) -> None:
    await finish_in_thread(_drop_old_lfs_copies, home)
    mirror = Mirror(home.mirror)
    if home.mirror.exists() and await maintenance.is_untidy(mirror):
        wanted = await finish_in_thread(_release_old_attempts, home, snapshot)
        await maintenance.collect(mirror, wanted)


def _drop_old_lfs_copies(home: Home) -> None:
    for copy in (home.mirror / lfs.SPARES).glob("*"):
        if cache.age_in_days(copy) >= cache.KEPT_DAYS:
            shutil.rmtree(copy)


def _release_old_attempts(home: Home, snapshot: QueueSnapshot) -> set[str]:
    """Let go of the attempts of tasks that landed long ago. Returns the commits that must stay."""
    long_ago = time.time() - cache.KEPT_DAYS * 86400
    settled = {row.stem for row in snapshot.tasks.values() if row.status == "completed" and row.updated < long_ago}
    wanted = set()
    for stem in records.stems(home):
        for file in records.checkpoint_files(home, stem):
            checkpoint = records.read_checkpoint(home, stem, file.stem)
            if not checkpoint:
                continue
            is_over = stem in settled and checkpoint.is_verified
            wanted |= checkpoint.commits_to_keep(with_attempts=not is_over)
            if is_over:
                (home.mirror / "refs/tdr" / file.stem).unlink(missing_ok=True)
    return wanted
