"""Filling the mirror from a partial clone (`git clone --filter`), which `git fetch` cannot read.

The mirror takes the history as far as the clone holds it, and the rest of a commit's files when that commit is used.
"""

import os
from collections.abc import Sequence

from tdr.atomic import write_atomic
from tdr.concurrency import finish_in_thread
from tdr.workspace.git import Git, GitError
from tdr.workspace.objects import as_lines, path_named_in, quoted

_SOURCE_FILE = "partial-source"  # in the mirror: names the clone


def remember_source(mirror: Git, source: Git) -> None:
    write_atomic(mirror.folder / _SOURCE_FILE, os.fsencode(source.folder.absolute()))


def source_of(mirror: Git) -> Git | None:
    """The partial clone from which the mirror is filled, if it is one."""
    folder = path_named_in(mirror.folder / _SOURCE_FILE)
    return Git(folder) if folder else None


async def fetch_history(mirror: Git, source: Git, commits: Sequence[str], *, tags: bool, deepened: bool) -> None:
    """Copy what `source` holds of these commits' history. `deepened` says that it has older ones than last time."""
    wanted = list(commits)
    updates = []
    if tags:
        listing = await source("for-each-ref", "--format=update %(refname) %(objectname)", "refs/tags")
        updates = list(filter(None, listing.split("\n")))
        wanted += [update.rpartition(" ")[2] for update in updates]
    if not deepened:  # what the mirror's refs reach is there already
        wanted += (await mirror("for-each-ref", "--format=^%(objectname)")).split()
    options = ("--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin")
    ids = (await source("rev-list", *options, stdin=as_lines(wanted))).split()
    await _copy(mirror, source, ids)
    await _update_shallow_ends(mirror, source, ids)
    if updates:
        await mirror.raw("update-ref", "--stdin", stdin=as_lines(updates), ok=(0, 128))  # one may be locked


async def _update_shallow_ends(mirror: Git, source: Git, copied: list[str]) -> None:
    """A commit that was copied ends the mirror's history if, and only if, it ends the source's."""
    before = await mirror.shallow_ends()
    ends = before.difference(copied) | (await source.shallow_ends()).intersection(copied)
    if ends == before:
        return
    file = mirror.folder / "shallow"
    if ends:
        await finish_in_thread(write_atomic, file, as_lines(ends))
    else:
        file.unlink(missing_ok=True)


async def complete_commit(mirror: Git, source: Git, commit: str) -> None:
    """Give the mirror all of one commit's files. What the clone lacks too, its git downloads from its remote."""
    options = ("--objects", "--no-walk", "--quiet", "--missing=print")
    while True:  # a missing folder hides the files in it
        listing = await mirror("rev-list", *options, commit, "--")
        missing = listing.replace("?", "").split()
        if not missing:
            return
        try:
            await _copy(mirror, source, missing)
        except GitError as error:
            raise GitError(
                f"{source.folder} is a partial clone, and files of commit {commit[:12]} could not be downloaded. "
                f'Check that "git fetch" works there with no prompt. {error}'
            ) from None


async def _copy(mirror: Git, source: Git, ids: list[str]) -> None:
    """The user's git does it, for their credentials, but stores in the mirror: nothing is written in the clone."""
    ours = mirror.objects
    theirs = quoted(await source.path("objects"))
    env = {"GIT_OBJECT_DIRECTORY": str(ours), "GIT_ALTERNATE_OBJECT_DIRECTORIES": theirs}
    await source("pack-objects", "-q", "--non-empty", "--window=0", ours / "pack/pack", stdin=as_lines(ids), env=env)
