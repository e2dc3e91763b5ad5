"""The user's checkout at `tdr merge`: what is under way in it, and which files a merge would destroy."""

import asyncio
import os
import stat
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tdr.encoding import decode
from tdr.errors import TdrError
from tdr.landing import BRANCH
from tdr.sandbox.scratch import async_scratch_folder
from tdr.text import clip
from tdr.workspace.git import Git
from tdr.workspace.mirror import FileChange
from tdr.workspace.tree import GITLINK

# What git keeps while an operation is unfinished, the operation, and the command that gives it up.
_UNFINISHED = (
    ("rebase-apply/applying", "git am", "git am --abort"),
    ("rebase-apply", "rebase", "git rebase --abort"),
    ("rebase-merge", "rebase", "git rebase --abort"),
    ("MERGE_HEAD", "merge", "git merge --abort"),
    ("CHERRY_PICK_HEAD", "cherry-pick", "git cherry-pick --abort"),
    ("REVERT_HEAD", "revert", "git revert --abort"),
    ("sequencer", "cherry-pick or revert of several commits", "git cherry-pick --quit"),
    ("BISECT_START", "bisect", "git bisect reset"),
)
_FRESH_INDEX = ("-c", "core.splitIndex=false", "-c", "core.ignoreStat=false", "-c", "core.sparseCheckout=false")

FileId = tuple[int, int]  # device and inode, which see through a name's case where the file system does


class Position(NamedTuple):
    commit: str | None  # HEAD's; None before the first commit
    branch: bytes  # empty if HEAD is detached


async def position(git: Git) -> Position:
    _, branch = await git.raw("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    return Position(await git.resolve("HEAD"), branch)


async def refuse_if_busy(git: Git) -> None:
    folder = Path(await git("rev-parse", "--absolute-git-dir"))
    for mark, operation, way_out in _UNFINISHED:
        is_ref = mark.endswith("_HEAD")  # which need not be a file
        if (folder / mark).exists() or (is_ref and await git.resolve(mark)):
            raise TdrError(
                f"Nothing was merged: a {operation} is under way in {git.folder}. Finish it, or run: {way_out}"
            )
    if await git("ls-files", "--unmerged"):
        raise TdrError(f"Nothing was merged: {git.folder} has unresolved conflicts. To list them, run: git status")


async def in_the_way(git: Git, changes: Sequence[FileChange]) -> list[str]:
    """The files that applying these changes to HEAD would overwrite or delete, and whose content no commit has.

    Git's own check protects neither an ignored file nor every edit that the index was told to overlook.
    """
    replaced = [change for change in changes if change.old and change.old.mode != GITLINK]
    written = [change for change in changes if change.new]
    found = await _edited(git, replaced)
    found |= await asyncio.to_thread(_untracked, git.folder, replaced, written)
    return sorted(found)


async def _edited(git: Git, changes: Sequence[FileChange]) -> set[str]:
    """Compared through an index of our own, which has no skip-worktree or assume-unchanged marks."""
    rows = "".join(f"{change.old.mode} {change.old.id}\t{change.path}\0" for change in changes if change.old)
    async with async_scratch_folder() as folder:
        env = {"GIT_INDEX_FILE": str(folder / "index")}
        await git(*_FRESH_INDEX, "update-index", "-z", "--index-info", stdin=os.fsencode(rows), env=env)
        await git.raw(*_FRESH_INDEX, "update-index", "-q", "--refresh", env=env, ok=(0, 1))
        listing = await git(*_FRESH_INDEX, "diff-files", "-z", "--name-only", "--diff-filter=MT", env=env)
    return set(listing.split("\0")[:-1])


def _untracked(root: Path, replaced: Sequence[FileChange], written: Sequence[FileChange]) -> set[str]:
    tracked = {_file_id(root / change.path) for change in replaced}
    met: set[Path] = set()
    for change in written:
        met.update(_standing_at(root, change))
    return {path.relative_to(root).as_posix() for path in met if _file_id(path) not in tracked}


def _standing_at(root: Path, change: FileChange) -> Iterator[Path]:
    """Whatever is at the path, is inside a folder there, or is in the place of one of its folders."""
    path = root
    for part in PurePosixPath(change.path).parts:
        path = path / part
        if not os.path.lexists(path):
            return
        if not stat.S_ISDIR(path.lstat().st_mode):
            yield path
            return
    if change.new and change.new.mode != GITLINK:
        yield from _files_under(path)


def _files_under(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if stat.S_ISDIR(path.lstat().st_mode):
            yield from _files_under(path)
        else:
            yield path


def _file_id(path: Path) -> FileId | None:
    if not os.path.lexists(path):
        return None
    about = path.lstat()
    return about.st_dev, about.st_ino


async def merge_into_head(git: Git, commit: str, tree: str, *, fast_forward: bool) -> None:
    """Merge the commit into HEAD so that it has this tree, or change nothing."""
    how = ["--ff-only"] if fast_forward else ["--ff", "--no-edit", "-m", f"Merge branch '{BRANCH}'"]
    options = ["--commit", "--no-squash", "--no-autostash", "--no-overwrite-ignore"]
    done = await _as_the_user(git, "merge", *how, *options, commit)
    if done.returncode:
        if await git.resolve("MERGE_HEAD"):
            await _as_the_user(git, "merge", "--abort")
        said = clip(decode(done.stdout + done.stderr), 2000).strip()
        raise TdrError(f"Nothing was merged. Git said:\n{said}\nMend that and run: tdr merge")
    made_a_commit = not fast_forward and await git.resolve("HEAD^2") == commit
    if made_a_commit and await git("rev-parse", "HEAD^{tree}") != tree:
        await _as_the_user(git, "reset", "--keep", "HEAD^")
        raise TdrError(
            "Git's merge gave other files than those that were checked, so it was taken back. "
            f"To merge without the checks, run: git merge {BRANCH}"
        )


async def _as_the_user(git: Git, *args: str) -> subprocess.CompletedProcess[bytes]:
    """With their identity, hooks and signing."""
    nameless, _ = await git.raw("config", "user.email", ok=(0, 1))
    identity = ["-c", "user.name=TDR", "-c", "user.email=tdr@localhost"] if nameless else []
    argv = ["git", "-C", str(git.folder), *identity, *args]
    return await asyncio.to_thread(subprocess.run, argv, capture_output=True)
