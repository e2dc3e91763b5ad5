"""The files of a commit as git stores them, and the limit on their size."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tdr.workspace.git import Git

PLAIN_FILE = "100644"
EXECUTABLE = "100755"
GITLINK = "160000"  # a submodule
MAX_FILE_BYTES = 50_000_000  # of one file that a change writes
_NO_DOWNLOADS = {"GIT_NO_LAZY_FETCH": "1"}  # in a partial clone

OWN_FOLDER = ".tdr/"  # like the litter that callers name, it is no part of a change unless git already tracks it


@dataclass(frozen=True)
class TreeEntry:
    mode: str  # 100644, 100755, 120000 (a link) or 160000 (a submodule)
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


Files = Mapping[str, TreeEntry]
_REMOVED = TreeEntry("0", "0" * 40)  # how `git update-index` is told to drop a path


@dataclass(frozen=True)
class FileChange:
    """One path that differs. A rename is a deletion and an addition."""

    path: str
    old: TreeEntry | None
    new: TreeEntry | None


def with_content(old: TreeEntry | None, id_: str) -> TreeEntry:
    """A file with new content, which is executable if the one in its place was."""
    was_executable = old is not None and old.mode == EXECUTABLE
    return TreeEntry(EXECUTABLE if was_executable else PLAIN_FILE, id_)


def joined(items: Iterable[str]) -> bytes:
    """Standard input for a git command with `-z`."""
    return os.fsencode("".join(f"{item}\0" for item in items))


def as_lines(items: Iterable[str]) -> bytes:
    """Standard input for a git command that reads one item a line."""
    return os.fsencode("".join(f"{item}\n" for item in items))


def split(output: str) -> list[str]:
    """The items in the output of a git command with `-z`."""
    return output.split("\0")[:-1]


def path_named_in(file: Path) -> Path | None:
    """For one of the mirror's files that holds a path; None if it is missing."""
    if not file.exists():
        return None
    return Path(os.fsdecode(file.read_bytes()))


def quoted(folder: Path) -> str:
    """An alternate object folder as git reads one whose path may hold a colon or a line break."""
    return json.dumps(str(folder), ensure_ascii=False)


def index_info(entries: Mapping[str, TreeEntry | None]) -> bytes:
    """Standard input for `git update-index -z --index-info`. None removes the path."""
    rows = []
    for path, entry in entries.items():
        written = entry or _REMOVED
        rows.append(f"{written.mode} {written.id}\t{path}")
    return joined(rows)


async def tree_with(git: Git, commit: str, entries: Mapping[str, TreeEntry | None], env: Mapping[str, str]) -> str:
    """The id of the commit's tree with these entries changed. `env` must name an index file to work in."""
    await git("read-tree", commit, env=env)
    await git("update-index", "-z", "--index-info", stdin=index_info(entries), env=env)
    return await git("write-tree", env=env)


def file_mode(status: os.stat_result) -> str:
    return EXECUTABLE if status.st_mode & 0o100 else PLAIN_FILE


async def sizes(git: Git, entries: Files) -> dict[str, int]:
    """The stored size of each path, found without reading its content."""
    if not entries:
        return {}
    output = await git("cat-file", "--batch-check=%(objectsize)", stdin=_ids(entries), env=_NO_DOWNLOADS)
    return {path: int(size) for path, size in zip(entries, output.split("\n"), strict=True) if size.isdecimal()}


async def contents(git: Git, entries: Files) -> dict[str, bytes]:
    if not entries:
        return {}
    _, output = await git.raw("cat-file", "--batch", stdin=_ids(entries))
    found, at = {}, 0
    for path in entries:
        start = output.index(b"\n", at) + 1
        end = start + int(output[at:start].split()[2])
        found[path] = output[start:end]
        at = end + 1
    return found


def _ids(entries: Files) -> bytes:
    return as_lines(entry.id for entry in entries.values())


async def large_files(git: Git, base: str, candidate: str) -> dict[str, int]:
    """The size of each file past the limit that the candidate has written since its merge base with `base`."""
    options = ("-r", "-z", "--merge-base", "--no-renames", "--diff-filter=d")
    words = split(await git("diff-tree", *options, base, candidate, env=_NO_DOWNLOADS))
    written = {}
    for about, path in zip(words[::2], words[1::2], strict=True):
        _, mode, _, id_, _ = about.split()
        if mode != GITLINK:
            written[path] = TreeEntry(mode, id_)
    return {path: size for path, size in (await sizes(git, written)).items() if size > MAX_FILE_BYTES}


def oversized(folder: Path, paths: Iterable[str]) -> dict[str, int]:
    """The size of each of these files on disk that is past the limit."""
    found = {path: (folder / path).lstat().st_size for path in paths}
    return {path: size for path, size in found.items() if size > MAX_FILE_BYTES}


def too_large(path: str, size: int) -> str:
    return (
        f"{path} has {size / 1e6:,.1f} MB, and the limit for a file in a change is {MAX_FILE_BYTES // 10**6} MB. "
        "Remove it, add it to .gitignore, or keep it in Git LFS."
    )
