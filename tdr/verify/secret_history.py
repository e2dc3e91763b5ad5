"""Secrets in the commits between a base and a candidate: a merge keeps them, though the candidate's files have none."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from tdr.verify.secret_search import Secret, secrets_in
from tdr.workspace import objects
from tdr.workspace.mirror import Mirror
from tdr.workspace.objects import MAX_FILE_BYTES, TreeEntry
from tdr.workspace.secret_edits import searchable

_BATCH_BYTES = 16_000_000  # read at once


async def search_history(mirror: Mirror, base: str, candidate: str) -> AsyncIterator[tuple[str, Secret]]:
    """Each secret in a commit's message or an intermediate version of a file, with the id of that commit or blob."""
    log = await mirror.git("log", "-z", "--reverse", "--format=%H%B", f"{base}..{candidate}", "--")
    entries = objects.split(log)
    for entry in entries:
        commit, message = entry[: len(candidate)], entry[len(candidate) :]
        for secret in secrets_in(message, ""):
            yield commit, secret
    if len(entries) < 2:
        return
    paths = await _intermediate_versions(mirror, base, candidate)
    for batch in _batches(await objects.sizes(mirror.git, {id_: TreeEntry("", id_) for id_ in paths})):
        for id_, content in (await objects.contents(mirror.git, batch)).items():
            for secret in await asyncio.to_thread(secrets_in, f"{searchable(content)} {paths[id_]}", paths[id_]):
                yield id_, secret


async def first_with(mirror: Mirror, base: str, candidate: str, blob: str) -> str:
    options = ("--reverse", "--format=%H", "--diff-merges=first-parent", "--no-patch", f"--find-object={blob}")
    return (await mirror.git("log", *options, f"{base}..{candidate}", "--")).partition("\n")[0]


async def _intermediate_versions(mirror: Mirror, base: str, candidate: str) -> dict[str, str]:
    """The path of each blob that a commit wrote and the candidate lacks. A merge writes what no parent had."""
    options = ("-z", "--raw", "-c", "--reverse", "--no-abbrev", "--no-renames", "--format=")
    words = (await mirror.git("log", *options, f"{base}..{candidate}", "--")).split("\0")
    final = {entry.id for entry in (await mirror.files(candidate)).values()}
    paths: dict[str, str] = {}
    remaining = iter(words)
    for word in remaining:
        if word.lstrip("\n").startswith(":"):  # each side's mode, each side's id, and a status; the path is next
            fields, path = word.split(), next(remaining)
            mode, id_ = fields[len(fields) // 2 - 1], fields[-2]
            if mode not in ("000000", objects.GITLINK) and id_ not in final:
                paths.setdefault(id_, path)
    return paths


def _batches(sizes: dict[str, int]) -> Iterator[dict[str, TreeEntry]]:
    batch: dict[str, TreeEntry] = {}
    total = 0
    for id_, size in sizes.items():
        if size <= MAX_FILE_BYTES:
            batch[id_] = TreeEntry("", id_)
            total += size
        if total >= _BATCH_BYTES:
            yield batch
            batch, total = {}, 0
    yield batch
