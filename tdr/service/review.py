"""One task's work as a reader goes through it: the changed files, and what the verifier found in them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from tdr.encoding import decode_showing_bad_bytes, encode
from tdr.errors import TdrError
from tdr.flow.checkpoint import Checkpoint
from tdr.languages.alignment import Hunk, align
from tdr.languages.diff import read_diff
from tdr.queue import records
from tdr.queue.records import TaskRecord
from tdr.redaction import redact
from tdr.service.open_home import OpenHome
from tdr.verify import Evidence, MutantRecord
from tdr.workspace.mirror import Mirror, TreeEntry

__all__ = ["ComparedFile", "FileVersion", "MutantRecord", "TaskWork", "compare_files", "latest_work"]

_LARGEST_FILE = 1_000_000  # bytes, old and new together


@dataclass(frozen=True)
class FileVersion:
    content: bytes
    mode: str  # as git gives it, such as 100644
    id: str  # of its blob, or of a submodule's commit


@dataclass(frozen=True)
class ComparedFile:
    path: str
    old: FileVersion | None  # None if the file is new
    new: FileVersion | None  # None if it is deleted
    # `compare_files` fills these in, for a file that is text and not too large. The lines hold no secret.
    old_lines: Sequence[str] = ()
    new_lines: Sequence[str] = ()
    hunks: Sequence[Hunk] = ()

    @property
    def old_content(self) -> bytes:
        return self.old.content if self.old else b""

    @property
    def new_content(self) -> bytes:
        return self.new.content if self.new else b""

    @property
    def size(self) -> int:
        return len(self.old_content) + len(self.new_content)

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.old_content or b"\0" in self.new_content

    @property
    def is_too_large(self) -> bool:
        return self.size > _LARGEST_FILE


@dataclass(frozen=True)
class TaskWork:
    files: list[ComparedFile] = field(default_factory=list)
    evidence: Evidence | None = None
    current: bool = True  # whether the evidence is of these very files, so that its line numbers hold

    @cached_property
    def survivors(self) -> list[MutantRecord]:
        return self.evidence.mutation.survivors if self.evidence and self.current else []

    @cached_property
    def uncovered(self) -> dict[str, list[int]]:
        """The changed lines that no test runs, by path."""
        return self.evidence.coverage.uncovered if self.evidence and self.current else {}


async def latest_work(opened: OpenHome, stem: str, published: Evidence | None) -> TaskWork:
    """`published` is from evidence.json, which an attempt under way may have overtaken."""
    checkpoint = await asyncio.to_thread(_load_checkpoint, opened, stem)
    if checkpoint:
        with suppress(TdrError):
            return await _work_of(Mirror(opened.home.mirror), checkpoint, published)
    return TaskWork([], published)


def _load_checkpoint(opened: OpenHome, stem: str) -> Checkpoint | None:
    return records.read_checkpoint(opened.home, stem, TaskRecord.load_or_new(opened.home, stem).run_id)


async def _work_of(mirror: Mirror, checkpoint: Checkpoint, published: Evidence | None) -> TaskWork:
    commit = checkpoint.latest_commit
    files = await compare_files(await _changed_files(mirror, checkpoint.base, commit))
    tree = await mirror.tree_id(commit)
    saved = checkpoint.last_evidence
    for evidence in (published, saved):
        if evidence and evidence.tree == tree:
            return TaskWork(files, evidence)
    return TaskWork(files, saved or published, current=False)


async def _changed_files(mirror: Mirror, base: str, commit: str) -> list[ComparedFile]:
    entries = {change.path: change for change in await mirror.changes(base, commit)}
    files = []
    for file in await read_diff(mirror, base, commit):
        change = entries[file.path]
        files.append(ComparedFile(file.path, _version(file.old, change.old), _version(file.new, change.new)))
    return files


def _version(content: bytes | None, entry: TreeEntry | None) -> FileVersion | None:
    return FileVersion(content or b"", entry.mode, entry.id) if entry else None


async def compare_files(files: list[ComparedFile]) -> list[ComparedFile]:
    """The files with their lines and hunks. Neither line endings nor a byte order mark count as a change."""
    texts = await asyncio.to_thread(lambda: [_texts_of(file) for file in files])
    all_hunks = await align([(old.to_compare, new.to_compare) for old, new in texts])
    return [
        replace(file, old_lines=old.to_show, new_lines=new.to_show, hunks=hunks)
        for file, (old, new), hunks in zip(files, texts, all_hunks, strict=True)
    ]


@dataclass(frozen=True)
class _Text:
    to_compare: bytes = b""
    to_show: Sequence[str] = ()


def _texts_of(file: ComparedFile) -> tuple[_Text, _Text]:
    if file.is_binary or file.is_too_large:
        return _Text(), _Text()
    return _text_of(file.old_content), _text_of(file.new_content)


def _text_of(content: bytes) -> _Text:
    """Lines are compared with their secrets, so that a changed secret shows as a changed line."""
    text = decode_showing_bad_bytes(content)
    lines = _split(text)
    redacted = _split(redact(text))
    if len(lines) != len(redacted):  # a secret spans lines
        lines = redacted
    return _Text(encode("".join(f"{line}\n" for line in lines)), redacted)


def _split(text: str) -> list[str]:
    """Split at line ends as compilers count them. `splitlines` would also split at a form feed."""
    if not text:
        return []
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
