"""One task in full: its SPEC, open request, diff, evidence, attempts and transcripts."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from tdr.documents import Json, read_json
from tdr.encoding import read_text
from tdr.errors import InputError, TdrError
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.progress import Attempt
from tdr.queue import damage, records
from tdr.queue.records import TaskRecord
from tdr.service import reports
from tdr.service.open_home import OpenHome
from tdr.service.questions import OpenRequest, open_request
from tdr.service.reports import TaskSummary
from tdr.task import Status
from tdr.text import one_line
from tdr.verify import Evidence
from tdr.workspace.mirror import Mirror

_LARGEST_EVIDENCE = 256 * 1024 * 1024  # bytes
_TRANSCRIPTS = "[0-9]*.md"


class ClosingWords(msgspec.Struct, frozen=True):
    """What the Executor said of its finished work."""

    summary: str | None = None
    how_to_run: str | None = None


class TaskDetail(TaskSummary, frozen=True, kw_only=True):
    description: str
    damage: list[str]  # of its saved state
    refusals: list[str]  # connections that the sandbox refused it
    result: Any  # as its file has it
    folder: str  # of its pages and transcripts
    request: OpenRequest | None
    spec: str
    diff: str
    evidence_page: str
    evidence: Json | None  # evidence.json whole, whichever version of TDR wrote it
    attempts: list[Attempt]
    transcripts: list[str]

    def verifiers_evidence(self) -> Evidence | None:
        if not self.evidence:
            return None
        try:
            return Evidence.from_json(self.evidence)
        except InputError:
            return None

    def closing_words(self) -> ClosingWords:
        evidence = self.evidence or {}
        try:
            return msgspec.convert(evidence.get("task", {}), ClosingWords)
        except msgspec.ValidationError:
            return ClosingWords()


async def detail(opened: OpenHome, stem: str) -> TaskDetail:
    task, checkpoint = await asyncio.to_thread(_read_files, opened, stem)
    request = await open_request(opened, stem) if task.status == Status.BLOCKED else None
    diff = ""
    if checkpoint:
        with suppress(TdrError):
            diff = await Mirror(opened.home.mirror).diff(checkpoint.base, checkpoint.latest_commit)
    return msgspec.structs.replace(task, request=request, diff=diff)


def _read_files(opened: OpenHome, stem: str) -> tuple[TaskDetail, Checkpoint | None]:
    """The detail less its request and its diff, which need git."""
    reports.read_spend(opened)
    home = opened.home
    snapshot = opened.store.snapshot()
    task = opened.read(stem)
    record = TaskRecord.load_or_new(home, stem)
    checkpoint = records.read_checkpoint(home, stem, record.run_id)
    folder = home.logs / stem
    page = folder / "EVIDENCE.md"
    evidence = _stored_evidence(folder)
    noted = [message for _, message in damage.notes(home, stem=stem)]
    found = TaskDetail(
        **msgspec.structs.asdict(reports.summarise(opened, snapshot, snapshot.find(task.id))),
        description=task.description,
        damage=noted + _damage_in(evidence),
        refusals=list(record.refusals),
        result=task.data.get("result"),
        folder=str(folder),
        request=None,
        spec=records.read_spec(home, stem),
        diff="",
        evidence_page=read_text(page) if page.exists() else "",
        evidence=evidence,
        attempts=list(checkpoint.attempts) if checkpoint else [],
        transcripts=sorted(file.name for file in folder.glob(_TRANSCRIPTS)),
    )
    return found, checkpoint


def _stored_evidence(folder: Path) -> Json | None:
    try:
        return read_json(folder / "evidence.json", _LARGEST_EVIDENCE)
    except (FileNotFoundError, InputError):
        return None


def _damage_in(evidence: Json | None) -> list[str]:
    if not evidence:
        return []
    try:
        Evidence.from_json(evidence)
    except InputError as error:
        return [str(error)]
    return []


def transcript(opened: OpenHome, stem: str, name: str) -> str:
    """The name is looked up among the task's transcripts, and never joined to a path."""
    for file in (opened.home.logs / stem).glob(_TRANSCRIPTS):
        if file.name == name:
            return read_text(file)
    raise InputError(f'logs/{stem} has no transcript "{one_line(name)}".')
