"""Going on after the mirror was deleted or damaged: mending it, and saving what can be saved of a task's work."""

import os
from contextlib import suppress
from dataclasses import replace

from tdr.errors import TdrError
from tdr.flow.job import Checkpoint
from tdr.home import Home
from tdr.queue import damage, records
from tdr.workspace import repair
from tdr.workspace.workspace import Workspace

_MISSING = "It is made again from the repository. Landed work is safe; the code of unlanded tasks is written again."


async def mend_mirror(home: Home) -> None:
    """Afterwards it is whole, or missing and left for `Mirror.open` to make."""
    if not home.mirror.exists():
        if _has_work(home):
            damage.tell(home, f"state/mirror.git was missing. {_MISSING}", again=True)
        return
    found = await repair.mend(home.mirror)
    if found:
        kept = os.path.relpath(found.kept, home.root)
        damage.tell(home, f"state/mirror.git {found.fault}. It is mended, and what was damaged is kept in {kept}.")


async def mirror_problem(home: Home) -> str:
    """What `mend_mirror` would find. Changes nothing."""
    if not home.mirror.exists():
        return f"state/mirror.git is missing. {_MISSING}" if _has_work(home) else ""
    fault = await repair.examine(home.mirror)
    return fault and f"state/mirror.git {fault}. It is mended when the next task runs."


def _has_work(home: Home) -> bool:
    return any(records.checkpoint_files(home, stem) for stem in records.stems(home))


async def usable(home: Home, stem: str, checkpoint: Checkpoint, workspace: Workspace) -> Checkpoint:
    """The checkpoint, taken back as far as it must be for the mirror to hold all that it names."""
    mirror = workspace.mirror
    missing = await repair.missing(mirror.git, [checkpoint.base, *checkpoint.commits])
    if missing and workspace.checkout:
        for commit in missing:  # the repository has the base, and work that has landed
            with suppress(TdrError):
                await mirror.fetch(workspace.checkout, commit)
        missing = await repair.missing(mirror.git, missing)
    if not missing:
        return checkpoint
    if checkpoint.spec_commit in missing:
        checkpoint = replace(checkpoint, spec_commit="")
    if checkpoint.candidate and checkpoint.candidate not in missing:  # the same files, as one commit
        return replace(checkpoint, head=checkpoint.candidate)
    if checkpoint.head == checkpoint.base and not checkpoint.candidate:
        start = checkpoint.base if checkpoint.base not in missing else await mirror.empty_commit()
        return replace(checkpoint, base=start, head=start)
    if checkpoint.head not in missing:
        return checkpoint
    lost = f"The code and tests of {stem} (commit {checkpoint.head[:12]}) were lost with the mirror"
    damage.tell(home, f"{lost}, and are written again. Its SPEC, approvals and spend are kept.", stem=stem)
    return _without_work(checkpoint, await mirror.empty_commit())


def _without_work(old: Checkpoint, start: str) -> Checkpoint:
    """A job moves a checkpoint that has no work to its own base, and starts one with no definition from the top."""
    return Checkpoint(
        step="approve",
        definition=old.definition if old.spec else "",
        base=start,
        head=start,
        spec=old.spec,
        rejected=old.rejected,
        granted=old.granted,
        notes=old.notes,
        decided=old.decided,
        history=old.history,
        calls=old.calls,
        prompts=old.prompts,
        transcripts=old.transcripts,
    )
