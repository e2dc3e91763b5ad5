"""Finding and mending damage to a mirror, such as a power cut leaves, and keeping a mirror small."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.errors import TdrError
from tdr.sandbox.scratch import locked
from tdr.workspace import cache, history
from tdr.workspace.git import Git, GitError
from tdr.workspace.mirror import Mirror

_MOST_LOOSE_OBJECTS = 2000
_MOST_PACKS = 50
_UNREADABLE = "was no readable repository"
_NOT_CARRIED = ("HEAD", "config", "info", "packed-refs", history.FOLDER)


@dataclass(frozen=True)
class Mended:
    fault: str  # completes "The mirror ..."
    kept: Path  # holds what was damaged


async def open_cached(path: Path) -> Mirror:
    """A mirror in the cache, mended and marked as used. Those who never run a queue have the cache pruned here."""
    if path.exists():
        os.utime(path)
        await mend(path)
    await asyncio.to_thread(cache.prune)
    mirror = await Mirror.open(path)
    with suppress(TdrError):
        if await is_untidy(mirror):
            await collect(mirror, ())
    return mirror


async def missing(git: Git, names: Iterable[str]) -> list[str]:
    """Those of these hashes that name no readable object."""
    names = list(dict.fromkeys(names))
    listed = "".join(f"{name}\n" for name in names).encode()
    _, output = await git.raw("cat-file", "--batch-check=%(objectname)", stdin=listed, ok=(0, 128))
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
    async with _alone(path):
        kept = path.with_name(f"{path.name}.damaged-{secrets.token_hex(4)}")
        fault = await examine(path)
        if not fault:  # another process has mended it
            return None
        if not await _is_readable(path):
            path.rename(kept)
            await Mirror.open(path)
            await asyncio.to_thread(_carry_over, kept, path)
        empty_objects = [file for file in path.glob("objects/??/*") if not file.stat().st_size]
        for file in [*await _broken_refs(path), *empty_objects]:
            target = kept / file.relative_to(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
        status, _ = await Git(path, own=True).raw("rev-list", "--quiet", "--all", ok=(0, 1, 128))
        if status:
            path.rename(kept / "rest")
            await Mirror.open(path)
            fault = "had lost part of its history"
        return Mended(fault, kept)


def _about_refs(path: Path, broken: list[Path]) -> str:
    names = ", ".join(str(file.relative_to(path)) for file in broken[:5])
    return names and f"had an empty or broken ref ({names})"


async def _is_readable(path: Path) -> bool:
    """Looking for a ref reads `HEAD`, `config` and `packed-refs`."""
    status, _ = await Git(path, own=True).raw("for-each-ref", "refs/none/", ok=(0, 1, 128))
    return status == 0


async def _broken_refs(path: Path) -> list[Path]:
    """Git will not list them, so the files are read."""
    targets = {}
    for file in path.glob("refs/**/[!.]*"):
        with suppress(OSError):  # a folder, or gone
            if file.suffix != ".lock":
                targets[file] = file.read_bytes()[:100].decode("ascii", errors="replace").strip()
    hashes = {target for target in targets.values() if len(target) == 40 and target.isalnum()}
    sound = hashes.difference(await missing(Git(path, own=True), hashes))
    return sorted(file for file, target in targets.items() if target not in sound)


def _carry_over(old: Path, new: Path) -> None:
    """The objects, which hold the work, with the refs and what is known of their source."""
    for entry in old.glob("*"):
        if entry.name not in _NOT_CARRIED:
            if entry.is_dir():
                shutil.copytree(entry, new / entry.name, dirs_exist_ok=True)
            else:
                shutil.copy2(entry, new)


@asynccontextmanager
async def _alone(path: Path) -> AsyncIterator[None]:
    turn = path.with_name(f".{path.name}.mending")
    turn.mkdir(exist_ok=True)
    with ExitStack() as held:
        while True:
            with suppress(BlockingIOError):
                held.enter_context(locked(turn, wait=False))
                break
            await asyncio.sleep(0.05)
        yield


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
    header = [f"tree {await git('mktree', stdin=b'')}", *(f"parent {commit}" for commit in parents)]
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
