"""Finding and mending damage to a mirror, such as a power cut leaves, and keeping a mirror small."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Collection, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import decode
from tdr.errors import TdrError
from tdr.workspace import archives, cache
from tdr.workspace.git import Git, GitError
from tdr.workspace.mirror import Mirror
from tdr.workspace.objects import as_lines

_MOST_LOOSE_OBJECTS = 2000
_MOST_PACKS = 50
_UNREADABLE = "was no readable repository"
_NOT_CARRIED = ("HEAD", "config", "info", "packed-refs", archives.FOLDER)


@dataclass(frozen=True)
class Mended:
    fault: str  # completes "The mirror ..."
    kept: Path  # holds what was damaged


async def open_cached(path: Path) -> Mirror:
    """A mirror in the cache, mended and marked as used. Those who never run a queue have the cache pruned here."""
    if await asyncio.to_thread(_mark_used, path):
        await mend(path)
    await asyncio.to_thread(cache.prune_cache)
    mirror = await Mirror.open(path)
    with suppress(TdrError):
        if await is_untidy(mirror):
            await collect(mirror, ())
    return mirror


def _mark_used(path: Path) -> bool:
    """False if it does not exist."""
    try:
        os.utime(path)
    except FileNotFoundError:
        return False
    return True


async def missing(git: Git, names: Iterable[str]) -> list[str]:
    """Those of these hashes that name no readable object."""
    names = list(dict.fromkeys(names))
    _, output = await git.raw("cat-file", "--batch-check=%(objectname)", stdin=as_lines(names), ok=(0, 128))
    present = set(output.decode().splitlines())
    return [name for name in names if name not in present]


async def examine(path: Path) -> str:
    """What is wrong with the mirror, to complete "The mirror ...". Empty if nothing is."""
    if not await _is_readable(path):
        return _UNREADABLE
    return _about_refs(path, await _broken_refs(path))


async def mend(path: Path) -> Mended | None:
    """Broken refs are moved out. Where more is wrong, a new mirror takes the old one's place."""
    if not await examine(path):
        return None
    async with _lock(path):
        fault = await examine(path)
        if not fault:  # another process has mended it
            return None
        kept = path.with_name(f"{path.name}.damaged-{secrets.token_hex(4)}")
        if not await _is_readable(path):
            await _start_anew(path, kept)
            await finish_in_thread(_carry_over, kept, path)
        await finish_in_thread(_move_out_damage, path, await _broken_refs(path), kept)
        status, _ = await Git(path, own=True).raw("rev-list", "--quiet", "--all", ok=(0, 1, 128))
        if status:
            await _start_anew(path, kept / "rest")
            fault = "had lost part of its history"
        return Mended(fault, kept)


def _lock(path: Path) -> AbstractAsyncContextManager[object]:
    from filelock import AsyncFileLock  # slow to import, and damage is rare

    return AsyncFileLock(path.with_name(f".{path.name}.mending.lock"), run_in_executor=False)


async def _start_anew(path: Path, kept: Path) -> None:
    await finish_in_thread(path.rename, kept)
    await Mirror.open(path)


def _move_out_damage(path: Path, broken_refs: list[Path], kept: Path) -> None:
    empty_objects = [file for file in path.glob("objects/??/*") if not file.stat().st_size]
    for file in broken_refs + empty_objects:
        target = kept / file.relative_to(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def _about_refs(path: Path, broken: list[Path]) -> str:
    names = ", ".join(str(file.relative_to(path)) for file in broken[:5])
    return names and f"had an empty or broken ref ({names})"


async def _is_readable(path: Path) -> bool:
    """Looking for a ref reads `HEAD`, `config` and `packed-refs`."""
    status, _ = await Git(path, own=True).raw("for-each-ref", "refs/none/", ok=(0, 1, 128))
    return status == 0


async def _broken_refs(path: Path) -> list[Path]:
    targets = await asyncio.to_thread(_ref_targets, path)
    hashes = {target for target in targets.values() if len(target) == 40 and target.isascii() and target.isalnum()}
    sound = hashes.difference(await missing(Git(path, own=True), hashes))
    return sorted(file for file, target in targets.items() if target not in sound)


def _ref_targets(path: Path) -> dict[Path, str]:
    """Git will not list a broken ref, so the files are read."""
    targets = {}
    for file in path.glob("refs/**/[!.]*"):
        with suppress(OSError):  # a folder, or gone
            if file.suffix != ".lock":
                targets[file] = decode(file.read_bytes()[:100]).strip()
    return targets


def _carry_over(old: Path, new: Path) -> None:
    """The objects, which hold the work, with the refs and what is known of their source."""
    for entry in old.glob("*"):
        if entry.name not in _NOT_CARRIED:
            if entry.is_dir():
                shutil.copytree(entry, new / entry.name, dirs_exist_ok=True)
            else:
                shutil.copy2(entry, new)


async def is_untidy(mirror: Mirror) -> bool:
    """Whether `collect` is worth its time: much has been added since the last, or that was long ago."""
    counts = dict(line.split(": ", 1) for line in (await mirror.git("count-objects", "-v")).splitlines())
    crowded = int(counts["count"]) > _MOST_LOOSE_OBJECTS or int(counts["packs"]) > _MOST_PACKS
    mark = mirror.path / "collected"
    if not mark.exists():
        return crowded or cache.age_in_days(mirror.path / "HEAD") > cache.KEPT_DAYS
    return cache.age_in_days(mark) > (1 if crowded else cache.KEPT_DAYS)


async def collect(mirror: Mirror, wanted: Collection[str]) -> None:
    """Pack the objects, and drop old ones that neither a ref nor a `wanted` commit reaches."""
    git = mirror.git
    parents = sorted(set(wanted).difference(await missing(git, wanted)))
    header = [f"tree {await git.empty_tree()}", *(f"parent {commit}" for commit in parents)]
    header += [f"{role} TDR <tdr@localhost> 0 +0000" for role in ("author", "committer")]
    text = "\n".join([*header, "", "Commits that are still needed", ""])
    mirror.keep("wanted", await git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text.encode()))
    expiry = "never" if await _has_submodules(mirror) else f"{cache.KEPT_DAYS}.days.ago"
    options = ("-c", "gc.packRefs=false", "-c", "gc.cruftPacks=true", "-c", "gc.writeCommitGraph=false")
    (mirror.path / "collected").touch()
    await git(*options, "gc", "--quiet", f"--prune={expiry}")


async def _has_submodules(mirror: Mirror) -> bool:
    """No ref reaches a submodule's commits."""
    try:
        return bool(await mirror.git("log", "-1", "--all", "--format=%H", "--", ".gitmodules"))
    except GitError:
        return True
