"""Keeping a home small over months. Evidence, events and all unlanded work stay."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from tdr import events
from tdr.errors import TdrError
from tdr.home import Home
from tdr.queue import records
from tdr.queue.snapshot import QueueSnapshot
from tdr.sandbox.scratch import locked
from tdr.sandbox.threads import finish_in_thread
from tdr.workspace import cache, lfs, repair
from tdr.workspace.mirror import Mirror


def is_due(home: Home) -> bool:
    mark = home.state / "upkeep"
    return not mark.exists() or cache.age_in_days(mark) >= 1


async def tidy(home: Home, snapshot: QueueSnapshot) -> None:
    """What cannot be done now, as on a full disk or while another process does it, is left for the next time."""
    turn = home.state / "upkeep"
    with suppress(OSError, TdrError):
        turn.mkdir(exist_ok=True)
        with locked(turn, wait=False):
            turn.touch()
            await finish_in_thread(_tidy_logs, home)
            await finish_in_thread(_drop_old_spares, home)
            mirror = Mirror(home.mirror)
            if home.mirror.exists() and await repair.is_untidy(mirror):
                wanted = await finish_in_thread(_release_old_attempts, home, snapshot)
                await repair.collect(mirror, wanted)


def _tidy_logs(home: Home) -> None:
    events.compress(home.events)
    for name in ("cron.log", "daemon.log"):
        _rotate(home.logs / name)


def _drop_old_spares(home: Home) -> None:
    for spare in (home.mirror / lfs.SPARES).glob("*"):
        if cache.age_in_days(spare) >= cache.KEPT_DAYS:
            shutil.rmtree(spare)


def _rotate(log: Path) -> None:
    """Cron or launchd holds it open, so it is copied and emptied. The copy before is dropped."""
    if log.is_file() and log.stat().st_size > events.ROTATE_BYTES:
        with log.open("rb+") as file, log.with_name(f"{log.name}.1").open("wb") as copy:
            file.seek(-events.ROTATE_BYTES, os.SEEK_END)
            shutil.copyfileobj(file, copy)
            file.truncate(0)


def _release_old_attempts(home: Home, snapshot: QueueSnapshot) -> set[str]:
    """Let go of the attempts of tasks that landed long ago. Returns the commits that must stay."""
    long_ago = time.time() - cache.KEPT_DAYS * 86400
    settled = {row.stem for row in snapshot.tasks.values() if row.status == "completed" and row.updated < long_ago}
    wanted = set()
    for stem in records.stems(home):
        for file in records.checkpoint_files(home, stem):
            checkpoint = records.load_checkpoint(home, stem, file.stem)
            if not checkpoint:
                continue
            is_over = stem in settled and checkpoint.is_verified
            wanted |= checkpoint.commits_to_keep(with_attempts=not is_over)
            if is_over:
                (home.mirror / "refs/tdr" / file.stem).unlink(missing_ok=True)
    return wanted
