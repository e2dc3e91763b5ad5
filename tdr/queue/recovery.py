"""Going on after the mirror was deleted or damaged: mending it, and saving what can be saved of a task's work."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import TdrError
from tdr.flow.checkpoint import Checkpoint
from tdr.home import Home
from tdr.queue import damage, records
from tdr.workspace import maintenance
from tdr.workspace.workspace import Workspace

_MISSING = "It is made again from the repository. Landed work is safe; the code of unlanded tasks is written again."


async def mend_mirror(home: Home) -> None:
    """Afterwards it is whole, or missing and left for `Mirror.open` to make."""
    if not home.mirror.exists():
        if await asyncio.to_thread(_has_work, home):
            await finish_in_thread(damage.report, home, f"state/mirror.git was missing. {_MISSING}", again=True)
        return
    found = await maintenance.mend(home.mirror)
    if found:
        await finish_in_thread(_report_mended, home, found.fault, found.kept)


def _report_mended(home: Home, fault: str, kept: Path) -> None:
    where = os.path.relpath(kept, home.root)
    damage.report(home, f"state/mirror.git {fault}. It is mended, and what was damaged is kept in {where}.")


async def mirror_problem(home: Home) -> str:
    """What `mend_mirror` would find. Changes nothing."""
    if not home.mirror.exists():
        has_work = await asyncio.to_thread(_has_work, home)
        return f"state/mirror.git is missing. {_MISSING}" if has_work else ""
    fault = await maintenance.examine(home.mirror)
    return fault and f"state/mirror.git {fault}. It is mended when the next task runs."


def _has_work(home: Home) -> bool:
    return any(records.checkpoint_files(home, stem) for stem in records.stems(home))


async def usable(home: Home, stem: str, checkpoint: Checkpoint, workspace: Workspace) -> Checkpoint:
    """The checkpoint, taken back as far as it must be for the mirror to hold all that it names."""
    mirror = workspace.mirror
    missing = await maintenance.missing(mirror.git, [checkpoint.base, *checkpoint.commits])
    if missing and workspace.checkout:
        for commit in missing:  # the repository has the base, and work that has landed
            with suppress(TdrError):
                await mirror.fetch(workspace.checkout, commit)
        missing = await maintenance.missing(mirror.git, missing)
    if not missing:
        return checkpoint
    if checkpoint.loses_work(missing):
        lost = (
            f"The code and tests of {stem} (commit {checkpoint.head[:12]}) were lost with the mirror, "
            "and are written again. Its SPEC, approvals and spend are kept."
        )
        await finish_in_thread(damage.report, home, lost, stem=stem)
    return checkpoint.without(missing, await mirror.empty_commit())
