"""A role's turn as far as it has come, so that after a pause, a stop or a kill no completed call is paid for again."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tdr.documents import Json
from tdr.errors import InputError
from tdr.redaction import conceal_known, reveal
from tdr.sandbox.scratch import remove
from tdr.task import inside_tree
from tdr.workspace.objects import LITTER, split
from tdr.workspace.tree import Tree

MAX_EDITS_MIB = 16

Stamp = tuple[int, int, int]


@dataclass
class Turn:
    """JSON values only. It is saved with the job's checkpoint, and so never enters the mirror."""

    key: str = ""  # a hash of what the turn was asked
    step: str = ""
    page: int = 0  # the number of its transcript, once that is published
    transcript: list[str] = field(default_factory=list)
    notes: int = 0  # how many of people's notes it has been told
    messages: list[Json] = field(default_factory=list)
    unanswered: list[Json] = field(default_factory=list)  # tool calls of the last reply
    steps: int = 0
    tokens: int = 0
    unseen: list[str] = field(default_factory=list)  # files to show to a model that would have wiped them out
    edits: dict[str, Json | None] = field(default_factory=dict)  # by path; None for a file that is gone
    not_kept: list[str] = field(default_factory=list)  # edited files that are too large for `edits`
    asked: list[str] = field(default_factory=list)  # commands that lacked an approval
    mishaps: list[str] = field(default_factory=list)  # files of a reply that could not be written
    words: str | None = None  # the model's last, once it has finished


def is_paid_for(turn: Json) -> bool:
    """Whether a saved turn holds anything that it would cost money to do again."""
    return bool(turn.get("steps") or turn.get("unseen") or turn.get("edits")) or turn.get("words") is not None


class Edits:
    """Copies what a turn has changed in its tree into the Turn, and back into a new tree."""

    def __init__(self, tree: Tree, turn: Turn) -> None:
        self._tree, self._turn = tree, turn
        self._found: dict[str, Stamp | None] = {}  # what git listed before the turn began
        self._named: set[str] = set(map(reveal, turn.edits))
        self._copies: dict[str, tuple[Stamp, Json | None]] = {}

    async def restore(self) -> None:
        self._found = {path: self._stamp(path) for path in await self._listed()}
        edits = {reveal(path): file for path, file in self._turn.edits.items() if inside_tree(reveal(path))}
        originals = "\n".join(self._text(path) for path in edits)  # they tell what the marks of secrets stand for
        for path, file in sorted(edits.items(), key=lambda edit: edit[1] is not None):
            with suppress(InputError, NotADirectoryError, FileExistsError):
                self._put(path, file and file | {"content": reveal(file["content"], originals)})

    def watch(self, paths: Iterable[str]) -> None:
        """Keep these files even if git ignores them: the model wrote them by name."""
        for path in paths:
            with suppress(InputError, ValueError):
                self._named.add(self._tree.relative(self._tree.locate(path)))

    async def keep(self) -> None:
        stamps = {path: self._stamp(path) for path in {*await self._listed(), *self._found, *self._named}}
        changed = {path: stamp for path, stamp in stamps.items() if stamp != self._found.get(path, ())}
        edits: dict[str, Json | None] = {path: None for path, stamp in changed.items() if stamp is None}
        room, not_kept = MAX_EDITS_MIB << 20, []
        for stamp, path in sorted((stamp, path) for path, stamp in changed.items() if stamp):  # the smallest first
            size, mode, _ = stamp
            if stat.S_ISLNK(mode) or stat.S_ISREG(mode):
                room -= size
                if room >= 0 and (copy := self._copy(path, stamp)):
                    edits[path] = copy
                else:
                    not_kept.append(path)
        self._turn.edits = {conceal_known(path): file for path, file in edits.items()}
        self._turn.not_kept = list(map(conceal_known, not_kept))

    def _copy(self, path: str, stamp: Stamp) -> Json | None:
        if path not in self._copies or self._copies[path][0] != stamp:
            self._copies[path] = stamp, _read(self._tree.path / path, stamp[1])
        return self._copies[path][1]

    def _text(self, path: str) -> str:
        size, mode, _ = self._stamp(path) or (0, 0, 0)
        if not stat.S_ISREG(mode) or size > MAX_EDITS_MIB << 20:
            return ""
        return _as_text((self._tree.path / path).read_bytes())

    async def _listed(self) -> set[str]:
        """Changed, deleted and new files, less what is ignored."""
        listing = await self._tree.git("ls-files", "-zmo", "--exclude-standard", *(f"--exclude={p}" for p in LITTER))
        return {path for path in split(listing) if not path.endswith("/")}.difference(self._tree.ignored)

    def _stamp(self, path: str) -> Stamp | None:
        """None if nothing is there. A link among its folders is not followed: it could lead out of the tree."""
        file = self._tree.path / path
        if os.path.realpath(file.parent) != str(file.parent):
            return None
        try:
            found = file.lstat()
        except OSError:
            return None
        return found.st_size, found.st_mode, found.st_ctime_ns

    def _put(self, path: str, file: Json | None) -> None:
        folder, _, name = path.rpartition("/")
        if self._tree.locate(folder or ".") != self._tree.path / folder:
            return
        target = self._tree.path / folder / name
        if os.path.lexists(target):
            remove(target)
        if file is None:
            return
        for parent in target.parents:
            if parent.is_file():  # a file that became a folder
                parent.unlink()
        target.parent.mkdir(parents=True, exist_ok=True)
        content = file["content"].encode(errors="surrogateescape")
        if file["kind"] == "link":
            os.symlink(content, target)
        else:
            target.write_bytes(content)
            target.chmod(0o755 if file["kind"] == "program" else 0o644)


def _read(file: Path, mode: int) -> Json | None:
    """With marks for its secrets, since a checkpoint may go to another machine. None if it cannot be read."""
    try:
        if stat.S_ISLNK(mode):
            kind, content = "link", os.readlink(os.fsencode(file))
        else:
            kind, content = "program" if mode & stat.S_IXUSR else "file", file.read_bytes()
    except OSError:
        return None
    return {"kind": kind, "content": conceal_known(_as_text(content))}


def _as_text(content: bytes) -> str:
    """Any bytes, in a form that JSON can hold and that gives them back."""
    return content.decode(errors="surrogateescape")
