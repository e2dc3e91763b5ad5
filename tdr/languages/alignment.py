"""Which lines differ between two versions of a file, by `git diff`."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.languages.identify import is_binary
from tdr.sandbox.scratch import scratch_folder
from tdr.workspace.git import Git

_HEADER = re.compile(rb"^diff --git a/old/(\d+) |^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_OPTIONS = ("--no-index", "--unified=0", "--text", "--no-renames", "--no-color", "--no-ext-diff")


@dataclass(frozen=True)
class Hunk:
    """Old lines, and the new ones that stand in their place. Both count from 1, and either may be empty."""

    old: range
    new: range

    def old_of(self, lines: Sequence[bytes]) -> Sequence[bytes]:
        return lines[self.old.start - 1 : self.old.stop - 1]

    def new_of(self, lines: Sequence[bytes]) -> Sequence[bytes]:
        return lines[self.new.start - 1 : self.new.stop - 1]


async def align(versions: Sequence[tuple[bytes, bytes]]) -> list[tuple[Hunk, ...]]:
    """The hunks of each pair of an old and a new content. Line endings do not count, and a binary file has no lines."""
    texts = {n: pair for n, pair in enumerate(versions) if not any(map(is_binary, pair))}
    hunks = {n: [_whole(*pair)] for n, pair in texts.items() if any(pair) and not all(pair)}
    if edited := {n: pair for n, pair in texts.items() if all(pair)}:
        with scratch_folder() as folder:
            await asyncio.to_thread(_write, folder, edited)
            _, output = await Git(folder, own=True).raw("diff", *_OPTIONS, "old", "new", ok=(0, 1))
        hunks |= _read(output)
    return [tuple(hunks.get(n, ())) for n in range(len(versions))]


def _whole(old: bytes, new: bytes) -> Hunk:
    return Hunk(range(1, len(old.splitlines()) + 1), range(1, len(new.splitlines()) + 1))


def _write(folder: Path, versions: dict[int, tuple[bytes, bytes]]) -> None:
    for side, name in enumerate(("old", "new")):
        (folder / name).mkdir()
        for n, pair in versions.items():
            (folder / name / str(n)).write_bytes(b"\n".join([*pair[side].splitlines(), b""]))


def _read(output: bytes) -> dict[int, list[Hunk]]:
    files: dict[int, list[Hunk]] = {}
    hunks: list[Hunk] = []
    for header in _HEADER.finditer(output):
        if header[1]:
            hunks = files[int(header[1])] = []
        else:
            hunks.append(Hunk(_span(header[2], header[3]), _span(header[4], header[5])))
    return files


def _span(first: bytes, count: bytes | None) -> range:
    """For no lines, git names the line before the place."""
    length = int(count or 1)
    start = int(first) if length else int(first) + 1
    return range(start, start + length)
