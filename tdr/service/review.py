"""One task's work as a reader goes through it: the changed files, what the verifier found in them, the transcripts."""

from contextlib import suppress
from dataclasses import dataclass, field

from tdr import invisible
from tdr.documents import Json
from tdr.errors import InputError, TdrError
from tdr.flow.job import ApprovalRequest, digest
from tdr.languages.diff import FileDiff, read_diff
from tdr.queue import records, versions
from tdr.queue.records import TaskRecord
from tdr.redaction import redact
from tdr.sandbox.scratch import scratch_folder
from tdr.service.project import OpenHome
from tdr.text import one_line
from tdr.workspace.git import Git
from tdr.workspace.mirror import FileChange, Mirror

_EDITED = "edited"
_VERSIONS = {
    versions.ANSWERED: "the version that was last answered",
    versions.REPLACED: "the version that was asked before",
    _EDITED: "SPEC.md before it was edited",
}


@dataclass(frozen=True)
class Work:
    files: list[FileDiff] = field(default_factory=list)
    evidence: Json = field(default_factory=dict)
    current: bool = True  # whether the evidence is of these very files, so that its line numbers hold
    changes: dict[str, FileChange] = field(default_factory=dict)  # by path, for the files' modes

    def _details(self, layer: str) -> Json:
        layers = self.evidence.get("layers", []) if self.current else []
        return next((item.get("details", {}) for item in layers if item["name"] == layer), {})

    @property
    def survivors(self) -> list[Json]:
        return list(self._details("mutation").get("survivors", []))

    @property
    def uncovered(self) -> dict[str, list[int]]:
        return dict(self._details("coverage").get("uncovered", {}))


async def work(project: OpenHome, stem: str, published: Json | None) -> Work:
    """The latest work. `published` is evidence.json, which an attempt under way may have overtaken."""
    home, mirror = project.home, Mirror(project.mirror_path)
    if checkpoint := records.load_checkpoint(home, stem, TaskRecord.load_or_new(home, stem).run_id):
        with suppress(TdrError):
            commit = records.work_of(checkpoint)
            tree, known = await mirror.tree_id(commit), [*filter(None, (published, checkpoint.evidence))]
            current = next((evidence for evidence in known if evidence.get("tree") == tree), None)
            files = await read_diff(mirror, checkpoint.base, commit)
            changes = {change.path: change for change in await mirror.changes(checkpoint.base, commit)}
            return Work(files, current or (known[-1] if known else {}), bool(current), changes)
    return Work([], published or {})


async def asked(project: OpenHome, stem: str, request: ApprovalRequest) -> Json:
    """An open request as a person must see it: its text, that text's hash, and how it differs from earlier versions.

    `marked_text` is the text with its invisible characters written out, or None if it has none.
    """
    text, marked = request["text"], invisible.revealed(request["text"])
    earlier = versions.earlier(project.home, stem, request["kind"])
    as_asked = TaskRecord.load_or_new(project.home, stem).request
    if as_asked:
        earlier[_EDITED] = as_asked["text"]
    changes, compared = "", {text}
    for fate, old in earlier.items():
        if old not in compared:
            changes += f"--- {_VERSIONS[fate]}\n+++ this version\n{await _hunks(old, text)}"
        compared.add(old)
    return {
        "kind": request.kind,
        "text": text,
        "hash": digest(text),
        "changes": changes,
        "marked_text": marked if marked != text else None,
    }


async def _hunks(old: str, new: str) -> str:
    with scratch_folder() as folder:
        for name, text in (("old", old), ("new", new)):
            (folder / name).write_text(invisible.revealed(redact(text)), encoding="utf-8")
        options = ("--no-index", "--text", "--no-color", "--no-ext-diff")
        _, output = await Git(folder, own=True).raw("diff", *options, "old", "new", ok=(0, 1))
    return output.decode().partition("+++ b/new\n")[2]


def transcript(project: OpenHome, stem: str, name: str) -> str:
    """The name is looked up among the task's transcripts, and never joined to a path."""
    for file in (project.home.logs / stem).glob("[0-9]*.md"):
        if file.name == name:
            return file.read_text(encoding="utf-8", errors="replace")
    raise InputError(f'logs/{stem} has no transcript "{one_line(name)}".')
