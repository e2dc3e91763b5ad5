"""Merging commits in the mirror."""

from collections.abc import Iterable

from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace.attributes import PlainGit
from tdr.workspace.conversions import NO_CONVERSIONS, Converter
from tdr.workspace.git import Git
from tdr.workspace.objects import split


async def merge_trees(mirror: Git, base: str, ours: str, theirs: str) -> tuple[str, set[str]]:
    """The merged tree, and the paths in conflict. Those are stored with git's markers."""
    async with async_scratch_folder() as folder:
        git = PlainGit(mirror, folder, folder / "tree")
        await git.prepare(NO_CONVERSIONS)
        await git("read-tree", "--reset", "-u", ours)
        status, _ = await mirror.raw("merge-recursive", base, "--", ours, theirs, env=git.variables, ok=(0, 1))
        unmerged = split(await git("ls-files", "-uz")) if status else []
        if unmerged:
            await git("add", "--all")
        tree = await git("write-tree")
    return tree, {row.partition("\t")[2] for row in unmerged}


async def with_another_filter(converter: Converter, written: Iterable[str], theirs: str, merged: str) -> set[str]:
    """Those of the paths that `theirs` wrote whose filter in the merged tree is not the one they were stored for."""
    files = await converter.files(merged)
    paths = [path for path in written if path in files]
    old = await converter.filtered(theirs, paths)
    new = await converter.filtered(merged, paths)
    return {path for path in paths if old.get(path) != new.get(path)}
