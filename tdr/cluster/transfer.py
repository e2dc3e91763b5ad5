"""Moving commits between two mirrors that share no disk. Only objects that the other side lacks are sent."""

import asyncio
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from tdr.atomic import write_atomic
from tdr.concurrency import finish_in_thread
from tdr.digests import digest
from tdr.workspace.attributes import GitSettings
from tdr.workspace.git import Git, GitError
from tdr.workspace.mirror import Mirror
from tdr.workspace.tree import GITLINK

_FETCH_SECONDS = 1800
_FEW_OBJECTS = 100  # as git does, keep a pack only if it has more
_HEX_DIGITS = frozenset("0123456789abcdef")


@dataclass(frozen=True)
class MirrorState:
    """What a worker's mirror needs beside the objects."""

    refs: dict[str, str]
    shallow: list[str]  # the commits at which a shallow history ends
    git_settings: GitSettings


def is_hash(text: str) -> bool:
    return len(text) == 40 and _HEX_DIGITS.issuperset(text)


def _revisions(wanted: Iterable[str], held: Iterable[str] = ()) -> bytes:
    lines = [f"{commit}\n" for commit in wanted]
    lines += [f"^{commit}\n" for commit in held]
    return "".join(lines).encode()


async def pack(mirror: Mirror, wanted: Collection[str], held: Collection[str]) -> bytes:
    if set(wanted) <= set(held):
        return b""
    options = ("--revs", "--thin", "--delta-base-offset", "--missing=allow-any", "--stdout")  # a partial clone has gaps
    _, packed = await mirror.git.raw("pack-objects", *options, stdin=_revisions(wanted, held))
    return packed


async def unpack(mirror: Mirror, packed: bytes) -> None:
    if not packed:
        return
    objects = int.from_bytes(packed[8:12])
    if objects < _FEW_OBJECTS:
        await mirror.git("unpack-objects", "-q", stdin=packed)
    else:
        await mirror.git("index-pack", "--stdin", "--fix-thin", stdin=packed)


async def new_objects(mirror: Mirror, wanted: Collection[str], held: Collection[str]) -> bytes:
    """Their ids, one a line. Raises GitError if any is missing."""
    options = ("--objects", "--no-object-names", "--stdin")
    _, ids = await mirror.git.raw("rev-list", *options, stdin=_revisions(wanted, held))
    return ids


async def upstream(checkout: Path | None, mirror: Mirror, remote: str) -> tuple[str, str]:
    """The remote's URL, without credentials, and the newest commit of the base that it is known to have."""
    base = await mirror.git.resolve("refs/tdr/followed")
    if not (checkout and remote and base):
        return "", ""
    git = Git(checkout)
    _, configured = await git.raw("config", "--get", f"remote.{remote}.url", ok=(0, 1))
    url = os.fsdecode(configured).strip()
    if not url:
        return "", ""
    newest = ("--format=%(objectname)", "--sort=-committerdate", "--count=200")
    pushed = await git("for-each-ref", *newest, f"refs/remotes/{remote}/")
    if pushed:
        _, common = await git.raw("merge-base", base, *pushed.split(), ok=(0, 1, 128))
        base = common.decode().strip()
    return without_credentials(url), base


def without_credentials(url: str) -> str:
    if "://" not in url:
        return url
    with suppress(ValueError):
        parts = urlsplit(url)
        user = f"{parts.username}@" if parts.username and "ssh" in parts.scheme else ""
        if "@" in parts.netloc or "@" not in url:  # otherwise a password with a "/" in it would pass for a path
            return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
    return ""


async def held_commits(mirror: Mirror, url: str, commit: str) -> list[str]:
    """What a worker's mirror has in full. An empty one is first filled from the remote, if that can be read."""
    held = await _ref_targets(mirror)
    if held or not (url and commit):
        return held
    ssh = {"GIT_SSH_COMMAND": os.environ.get("GIT_SSH_COMMAND", "ssh -o BatchMode=yes -o ConnectTimeout=10")}
    options = ("--quiet", "--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags")
    with suppress(GitError, TimeoutError):
        async with asyncio.timeout(_FETCH_SECONDS):
            await Git(mirror.path)("fetch", *options, "--", url, f"+{commit}:refs/tdr/remote", env=ssh)
    return await _ref_targets(mirror)


async def _ref_targets(mirror: Mirror) -> list[str]:
    targets = await mirror.git("for-each-ref", "--format=%(objectname)")
    return targets.split()


async def supply(mirror: Mirror, base: str, work: Sequence[str], held: list[str]) -> tuple[MirrorState, bytes]:
    """What `receive` needs to give a worker the base with its tags and submodules, and the commits of the work."""
    refs = {"refs/tdr/base": base} | await _submodules(mirror, base) | await _tags(mirror, base)
    refs |= {f"refs/tdr/work-{number}": commit for number, commit in enumerate(work)}
    shallow = sorted(await mirror.git.shallow_ends())
    state = MirrorState(refs, shallow, await mirror.settings_to_send())
    return state, await pack(mirror, refs.values(), await _known_here(mirror, held))


async def _known_here(mirror: Mirror, commits: list[str]) -> list[str]:
    asked = _revisions(filter(is_hash, commits))
    answers = await mirror.git("cat-file", "--batch-check=%(objectname)", stdin=asked)
    return list(filter(is_hash, answers.split("\n")))


async def _tags(mirror: Mirror, base: str) -> dict[str, str]:
    tags = await mirror.git("for-each-ref", "--format=%(refname) %(objectname)", f"--merged={base}", "refs/tags")
    return dict(line.split(" ") for line in tags.split("\n") if line)


async def _submodules(mirror: Mirror, commit: str, folder: str = "") -> dict[str, str]:
    found = {}
    for path, entry in (await mirror.files(commit)).items():
        if entry.mode == GITLINK and await mirror.git.resolve(entry.id):
            found[f"refs/tdr/submodule-{digest(folder + path)[:16]}"] = entry.id
            found |= await _submodules(mirror, entry.id, f"{folder}{path}/")
    return found


async def receive(mirror: Mirror, state: MirrorState, packed: bytes) -> None:
    """The refs come last, so that they vouch for all that they reach."""
    if state.shallow:
        ends = sorted({*state.shallow, *await mirror.git.shallow_ends()})
        await finish_in_thread(write_atomic, mirror.path / "shallow", _revisions(ends))
    await unpack(mirror, packed)
    await finish_in_thread(mirror.take_settings, state.git_settings)
    updates = "".join(f"update {ref} {target}\n" for ref, target in state.refs.items())
    await mirror.git.raw("update-ref", "--stdin", stdin=os.fsencode(updates), ok=(0, 128))  # another job may hold one
