"""Secrets in a turn's files: those that a model was not shown are put back, and new copies never reach the mirror."""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.encoding import decode, encode
from tdr.redaction import known_in, redact, reveal, with_stand_ins
from tdr.redaction.table import TABLE, KnownSecret
from tdr.workspace.conversions import Converter, encrypted
from tdr.workspace.edits import TreeEdits, replace_content
from tdr.workspace.git import Git
from tdr.workspace.objects import MAX_FILE_BYTES
from tdr.workspace.tree import Tree

ADVICE = "Read it from the environment as the code runs."
_OVERLAP_BYTES = 1 << 16  # between the parts of a large file; no secret is longer


@dataclass(frozen=True)
class Leak:
    path: str
    source: str
    dropped: bool  # the whole file was left out, since the secret could not be taken out of it


def restore_secrets(tree: Tree, edits: TreeEdits, request: str) -> None:
    """Where a file was written with a mark in the place of a secret, put the secret back."""
    for path in edits.written:
        written = read_searchable_text(tree.path / path)
        if "[redacted" not in written:
            continue
        original = read_searchable_text(edits.originals / path)
        text = reveal(written, original)
        if "redact" not in request.lower():
            text = _with_hidden_lines(text, original)
        if text != written:
            rewrite(tree.path / path, text)


def _with_hidden_lines(text: str, original: str) -> str:
    """A line that was copied from a report says only `[redacted]`. It is known by the rest of its text."""
    hidden = defaultdict[str, deque[str]](deque)
    for shown, line in zip(redact(original).split("\n"), original.split("\n"), strict=True):
        if "[redacted]" in shown:
            hidden[shown.strip()].append(line.strip())
    lines = text.split("\n")
    for number, line in enumerate(lines):
        waiting = hidden.get(line.strip())
        if waiting:
            lines[number] = line.replace(line.strip(), waiting.popleft())
    return "\n".join(lines)


async def take_out(tree: Tree, edits: TreeEdits, base: str) -> list[Leak]:
    """Put a stand-in, which the verifier rejects, for each known secret that the base lacks; or drop the file."""
    found = await asyncio.to_thread(_known_by_path, tree.path, edits.written)
    if not found:
        return []
    exempt = await _stored_encrypted(tree.converter, base, found)
    values = {known.value for held in found.values() for known in held}
    public = await _already_in(tree.converter, base, values)
    leaks = []
    for path in sorted(found.keys() - exempt):
        secrets = [known for known in found[path] if known.value not in public]
        if secrets:
            leaks.append(await finish_in_thread(_take_out_of_file, tree.path, path, secrets))
    edits.leave_out({leak.path for leak in leaks if leak.dropped})
    return leaks


async def _stored_encrypted(converter: Converter, base: str, paths: Collection[str]) -> list[str]:
    filters = await converter.attribute("filter", await converter.files(base), paths)
    return encrypted({path: name for path, name in filters.items() if converter.has_effect(name)})


async def _already_in(converter: Converter, base: str, values: set[str]) -> set[str]:
    """Those of the values that the base has, in a file or in a file's name."""
    names = "\0".join(await converter.files(base))
    return {value for value in values if value in names or await holds(converter.mirror, base, value)}


def _take_out_of_file(root: Path, path: str, secrets: list[KnownSecret]) -> Leak:
    text = read_searchable_text(root / path)
    places = [place for place in known_in(text) if place.known in secrets]
    if places:
        rewrite(root / path, with_stand_ins(text, places))
    is_left = not set(secrets).isdisjoint(_known(root, path))
    return Leak(path, secrets[0].source, dropped=is_left)


async def without_new_secrets(text: str, git: Git, base: str) -> str:
    """What `restore_secrets` and `take_out` do for a file, for a model's text that is kept outside the mirror."""
    text = reveal(text)
    places = known_in(text)
    values = {place.known.value for place in places}
    public = {value for value in values if await holds(git, base, value)}
    return with_stand_ins(text, [place for place in places if place.known.value not in public])


async def learn_rare_words(git: Git, base: str) -> None:
    """A password that is a plain word can be hidden everywhere if the repository has no other use for that word."""
    for known in TABLE.plain_passwords():
        if not await holds(git, base, known.value):
            TABLE.hide_everywhere(known)


async def holds(git: Git, commit: str, value: str) -> bool:
    """Whether any file of the commit has this text; or, of a text with several lines, the last long one."""
    line = max(reversed(value.splitlines()), key=len)
    absent, _ = await git.raw("grep", "-qF", "-f", "-", commit, stdin=encode(line), ok=(0, 1, 128))
    return not absent


def searchable(content: bytes) -> str:
    """Without its zero bytes, text in UTF-16 reads as any other."""
    return decode(content.replace(b"\0", b""))


def _known_by_path(root: Path, paths: list[str]) -> dict[str, list[KnownSecret]]:
    found = {path: list(dict.fromkeys(_known(root, path))) for path in paths}
    return {path: known for path, known in found.items() if known}


def _known(root: Path, path: str) -> Iterator[KnownSecret]:
    for text in _texts(root, path):
        yield from (place.known for place in known_in(text))


def _texts(root: Path, path: str) -> Iterator[str]:
    """The file's name, and its content or a link's target."""
    file = root / path
    yield path
    if file.is_symlink():
        yield os.readlink(file)
    elif os.access(file, os.R_OK):
        with file.open("rb") as stream:
            end = b""
            while part := stream.read(1 << 23):
                yield searchable(end + part)
                end = part[-_OVERLAP_BYTES:]


def read_searchable_text(file: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Empty for a file that is missing, binary, large or a link. `rewrite` keeps every byte."""
    if file.is_symlink() or not file.is_file():
        return ""
    if file.stat().st_size > limit or not os.access(file, os.R_OK):
        return ""
    content = file.read_bytes()
    return "" if b"\0" in content else content.decode(errors="surrogateescape")


def rewrite(file: Path, text: str) -> None:
    replace_content(file, text.encode(errors="surrogateescape"))
