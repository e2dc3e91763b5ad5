"""`tdr merge`: the one command that touches the user's checkout."""

import asyncio
import subprocess
from collections.abc import Callable
from pathlib import Path

from tdr.errors import TdrError
from tdr.queue import repository
from tdr.queue.repository import BRANCH
from tdr.service.project import Project
from tdr.service.reports import unmerged
from tdr.text import clip
from tdr.workspace.git import Git


async def merge(project: Project, slow: Callable[[], object]) -> tuple[int, Path]:
    """Merge into the current branch, and say how many commits that brought. A conflict changes nothing.

    `slow` is called if the branch is not free within two seconds, as while a landing task is verified again.
    """
    checkout = repository.locate(project.home, project.settings)
    if not await unmerged(project):
        return 0, checkout
    notice = asyncio.get_running_loop().call_later(2, slow)
    await (await project.branch()).tip()
    notice.cancel()
    git, count = Git(checkout), await unmerged(project)
    if await git.resolve("MERGE_HEAD"):
        raise TdrError(f"A merge is under way in {checkout}. Finish it, or run: git merge --abort")
    nameless, _ = await git.raw("config", "user.email", ok=(0, 1))
    identity = ["-c", "user.name=TDR", "-c", "user.email=tdr@localhost"] if nameless else []
    # This is the user's own merge, so it runs with their identity, hooks and signing.
    argv = ["git", "-C", str(checkout), *identity, "merge", "--no-edit", "--ff", f"refs/heads/{BRANCH}"]
    done = await asyncio.to_thread(subprocess.run, argv, capture_output=True, text=True, errors="replace")
    if done.returncode:
        if await git.resolve("MERGE_HEAD"):
            await git("merge", "--abort")
        said = clip(done.stdout + done.stderr, 2000).strip()
        raise TdrError(
            f"Nothing was merged. Git said:\n{said}\nMend that and run tdr merge, or run: git merge {BRANCH}"
        )
    project.store.emit("merged", commits=count)
    return count, checkout
