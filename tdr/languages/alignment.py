"""Which lines differ between two versions of a file, by `git diff`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.identify import is_binary
from tdr.sandbox.scratch import async_scratch_folder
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
    hunks: dict[int, list[Hunk]] = {}
    edited = {}
    for number, (old, new) in enumerate(versions):
        if is_binary(old) or is_binary(new):
            continue
        if old and new:
            edited[number] = old, new
        elif old or new:
            hunks[number] = [Hunk(_all_lines(old), _all_lines(new))]
    if edited:
        hunks |= await _diff(edited)
    return [tuple(hunks.get(number, ())) for number in range(len(versions))]


def _all_lines(content: bytes) -> range:
    return range(1, len(content.splitlines()) + 1)


async def _diff(versions: dict[int, tuple[bytes, bytes]]) -> dict[int, list[Hunk]]:
    """One call of git compares them all, as the files old/NUMBER and new/NUMBER."""
    async with async_scratch_folder() as folder:
        await finish_in_thread(_write, folder, versions)
        _, output = await Git(folder, own=True).raw("diff", *_OPTIONS, "old", "new", ok=(0, 1))
    return _read(output)


def _write(folder: Path, versions: dict[int, tuple[bytes, bytes]]) -> None:
    (folder / "old").mkdir()
    (folder / "new").mkdir()
    for number, (old, new) in versions.items():
        (folder / f"old/{number}").write_bytes(_with_plain_line_ends(old))
        (folder / f"new/{number}").write_bytes(_with_plain_line_ends(new))


def _with_plain_line_ends(content: bytes) -> bytes:
    return b"\n".join(content.splitlines()) + b"\n"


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
