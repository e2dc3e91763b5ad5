"""Copying what a turn has changed in its tree into the Turn, and from there back into a new tree."""

import asyncio
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tdr.concurrency import finish_in_thread
from tdr.errors import InputError
from tdr.redaction import conceal_known, reveal
from tdr.roles.turn import SavedFile, Turn
from tdr.sandbox.scratch import remove
from tdr.task import inside_tree
from tdr.workspace.objects import split
from tdr.workspace.tree import Tree

MAX_EDITS_MIB = 16


class _Stamp(NamedTuple):
    """Differs whenever a file has changed."""

    size: int
    mode: int
    changed_at: int


class TurnEdits:
    def __init__(self, tree: Tree, turn: Turn) -> None:
        self._tree, self._turn = tree, turn
        self._at_start: dict[str, _Stamp | None] = {}  # what git listed before the turn began
        self._watched = set(map(reveal, turn.edits))
        self._copies: dict[str, tuple[_Stamp, SavedFile | None]] = {}

    async def restore(self) -> None:
        """Call it before the turn begins, or goes on."""
        await finish_in_thread(self._restore, await self._listed())

    def watch(self, paths: Iterable[str]) -> None:
        """Keep these files even if git ignores them: the model wrote them by name."""
        for path in paths:
            with suppress(InputError, ValueError):
                self._watched.add(self._tree.relative(self._tree.locate(path)))

    async def keep(self) -> None:
        self._turn.edits, self._turn.not_kept = await asyncio.to_thread(self._collect, await self._listed())

    async def _listed(self) -> set[str]:
        """Changed, deleted and new files, less what is ignored."""
        excluded = [f"--exclude={pattern}" for pattern in self._tree.litter]
        listing = await self._tree.git("ls-files", "-zmo", "--exclude-standard", *excluded)
        return {path for path in split(listing) if not path.endswith("/")}.difference(self._tree.ignored)

    def _restore(self, listed: set[str]) -> None:
        self._at_start = {path: self._stamp(path) for path in listed}
        revealed = {reveal(path): file for path, file in self._turn.edits.items()}
        edits = {path: file for path, file in revealed.items() if inside_tree(path)}
        originals = "\n".join(map(self._text, edits))  # they tell what the marks of secrets stand for
        for path, file in sorted(edits.items(), key=lambda edit: edit[1] is not None):  # deletions first
            with suppress(InputError, NotADirectoryError, FileExistsError):
                self._put(path, file and replace(file, content=reveal(file.content, originals)))

    def _collect(self, listed: set[str]) -> tuple[dict[str, SavedFile | None], list[str]]:
        """The edits that fit within the limit, and the paths of the others."""
        changed = self._changed(listed)
        edits: dict[str, SavedFile | None] = {conceal_known(path): None for path in changed if not changed[path]}
        not_kept = []
        room = MAX_EDITS_MIB << 20
        for stamp, path in _files_by_size(changed):
            room -= stamp.size
            copy = self._copy(path, stamp) if room >= 0 else None
            if copy:
                edits[conceal_known(path)] = copy
            else:
                not_kept.append(conceal_known(path))
        return edits, not_kept

    def _changed(self, listed: set[str]) -> dict[str, _Stamp | None]:
        stamps = {path: self._stamp(path) for path in {*listed, *self._at_start, *self._watched}}
        return dict(stamps.items() - self._at_start.items())

    def _copy(self, path: str, stamp: _Stamp) -> SavedFile | None:
        if path not in self._copies or self._copies[path][0] != stamp:
            self._copies[path] = stamp, _read(self._tree.path / path, stamp.mode)
        return self._copies[path][1]

    def _text(self, path: str) -> str:
        stamp = self._stamp(path)
        if not stamp or not stat.S_ISREG(stamp.mode) or stamp.size > MAX_EDITS_MIB << 20:
            return ""
        return _as_text((self._tree.path / path).read_bytes())

    def _stamp(self, path: str) -> _Stamp | None:
        """None if nothing is there. A link among its folders is not followed: it could lead out of the tree."""
        file = self._tree.path / path
        if os.path.realpath(file.parent) != str(file.parent):
            return None
        try:
            found = file.lstat()
        except OSError:
            return None
        return _Stamp(found.st_size, found.st_mode, found.st_ctime_ns)

    def _put(self, path: str, file: SavedFile | None) -> None:
        folder, _, name = path.rpartition("/")
        if self._tree.locate(folder or ".") != self._tree.path / folder:  # it is reached through a link
            return
        target = self._tree.path / folder / name
        if os.path.lexists(target):
            remove(target)
        if file:
            _write(target, file)


def _files_by_size(stamps: Mapping[str, _Stamp | None]) -> list[tuple[_Stamp, str]]:
    """The regular files and links among them, the smallest first."""
    present = sorted((stamp, path) for path, stamp in stamps.items() if stamp)
    return [(stamp, path) for stamp, path in present if stat.S_ISLNK(stamp.mode) or stat.S_ISREG(stamp.mode)]


def _read(file: Path, mode: int) -> SavedFile | None:
    """None if it cannot be read."""
    try:
        if stat.S_ISLNK(mode):
            return SavedFile("link", conceal_known(os.readlink(file)))
        text = conceal_known(_as_text(file.read_bytes()))
    except OSError:
        return None
    return SavedFile("program" if mode & stat.S_IXUSR else "file", text)


def _write(target: Path, file: SavedFile) -> None:
    for parent in target.parents:
        if parent.is_file():  # a file that became a folder
            parent.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    content = file.content.encode(errors="surrogateescape")
    if file.kind == "link":
        os.symlink(content, target)
    else:
        target.write_bytes(content)
        target.chmod(0o755 if file.kind == "program" else 0o644)


def _as_text(content: bytes) -> str:
    """Any bytes, in a form that JSON can hold and that gives them back."""
    return content.decode(errors="surrogateescape")
