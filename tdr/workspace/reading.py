"""Commits' contents and diffs as people read them: a file with a filter is shown as the checkout has it."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import decode
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace import objects
from tdr.workspace.conversions import Converter
from tdr.workspace.objects import GITLINK, MAX_FILE_BYTES, TreeEntry

_DIFF = ("-c", f"core.bigFileThreshold={MAX_FILE_BYTES}", "diff", "--no-renames", "--no-ext-diff")


async def read_contents(converter: Converter, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
    """See `Mirror.read_many`."""
    files = await converter.files(commit)
    wanted = {path: files[path] for path in paths if path in files and files[path].mode != GITLINK}
    if not wanted:
        return {}
    sizes = await objects.sizes(converter.mirror, wanted)
    small = [path for path in wanted if sizes.get(path, 0) <= MAX_FILE_BYTES]
    filtered = await converter.readable(commit, small)
    stored = await objects.contents(converter.mirror, {path: files[path] for path in small if path not in filtered})
    stand_ins = {path: f"\0{entry.id}".encode() for path, entry in wanted.items()}
    return stand_ins | stored | filtered


async def diff(
    converter: Converter,
    commits: tuple[str, str],
    changed: Collection[str],
    options: Sequence[str],
    paths: Iterable[str],
) -> str:
    """What a filter hides must never enter the mirror, so the readable files go to an object folder of their own."""
    mirror = converter.mirror
    async with async_scratch_folder() as folder:
        await finish_in_thread(_make_object_folder, folder / "objects", mirror.objects)
        env = {"GIT_OBJECT_DIRECTORY": str(folder / "objects"), "GIT_INDEX_FILE": str(folder / "index")}
        sides = [await _readable_tree(converter, commit, changed, env) for commit in commits]
        _, output = await mirror.raw(*_DIFF, *options, *sides, "--", *paths, env=env)
    return decode(output)


def _make_object_folder(folder: Path, alternate: Path) -> None:
    """An empty one, in which git also finds the objects of `alternate`."""
    (folder / "info").mkdir(parents=True)
    (folder / "info/alternates").write_bytes(os.fsencode(alternate))


async def _readable_tree(converter: Converter, commit: str, paths: Collection[str], env: Mapping[str, str]) -> str:
    files = await converter.files(commit)
    filtered = await converter.filtered(commit, [path for path in paths if path in files])
    if not filtered:
        return commit
    entries = {}
    for path, content in (await read_contents(converter, commit, filtered)).items():
        id_ = await converter.mirror("hash-object", "-w", "--stdin", stdin=content, env=env)
        entries[path] = TreeEntry(files[path].mode, id_)
    return await objects.tree_with(converter.mirror, commit, entries, env)
