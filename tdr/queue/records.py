"""What TDR keeps about a task beside its file, in `state/tasks/<stem>/`: its run, decisions and checkpoint."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from tdr.digests import digest
from tdr.documents import Json, write_json
from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.flow import stored
from tdr.flow.checkpoint import Checkpoint
from tdr.flow.decisions import ApprovalRequest, Decision
from tdr.home import Home
from tdr.landing.merge_queue import VerifiedChange
from tdr.queue import damage, saved
from tdr.queue.outages import Streak
from tdr.task import TaskFile, read_task_file
from tdr.text import one_line

_RUN_ID_DIGITS = 24
_CHECKPOINT_NAMES = "[0-9a-f]" * _RUN_ID_DIGITS + ".json"
_WRITTEN_BY_TDR = {
    "status",
    "blocked_reason",
    "current_iteration",
    "current_subtask",
    "history",
    "result",
    "created_at",
    "updated_at",
}
_LOST_DECISION = Decision(action="retry", by="unknown", via="lost", at="")


class Verified(msgspec.Struct, frozen=True):
    """A change that only has to land. A run that is stopped or killed with one goes on from there."""

    change: VerifiedChange
    terms: str  # a hash of the task, settings and decisions under which it was verified


def _new_run_id() -> str:
    return secrets.token_hex(_RUN_ID_DIGITS // 2)


class TaskRecord(msgspec.Struct, kw_only=True):
    version: int = 1
    run_id: str = msgspec.field(default_factory=_new_run_id)  # saved before any work; names the commit
    decisions: list[Decision] = msgspec.field(default_factory=list)
    request: ApprovalRequest | None = None  # what waits for a person's approval
    stopped: bool = False  # it failed or was blocked, and nobody has decided anything since
    starts: int = 0  # since it last made progress or ended in order
    queue_pauses: int = msgspec.field(default=0, name="spared")  # times that it paused the queue in place of failing
    outage: Streak | None = None  # if its models were down when it last stopped
    waiting: str = ""  # why it waits while the queue goes on
    refusals: list[str] = msgspec.field(default_factory=list)  # connections that the sandbox refused it, each once
    verified: Verified | None = None
    landing: str = ""  # the definition of the task whose commit was about to land
    asked_under: str = ""  # a hash of the task and the settings from which `request` arose
    note: str = ""  # from a retry that found `request` open; it goes with the answer

    @classmethod
    def load(cls, home: Home, stem: str) -> Self:
        """One that is lost is rebuilt from the latest checkpoint. With none to go by, a damaged one raises Damaged."""
        file = _folder(home, stem) / "run.json"
        try:
            return cls._read(home, file)
        except FileNotFoundError:
            return cls._rebuilt(home, stem, file) or cls()
        except saved.Damaged:
            record = cls._rebuilt(home, stem, file)
        if record:
            return record
        damage.keep(home, file, f"{stem} had no saved work. Any decisions on it are lost.")
        raise saved.Damaged(f"{file} is damaged. To go on without it, retry the task.")

    @classmethod
    def load_or_new(cls, home: Home, stem: str) -> Self:
        try:
            return cls.load(home, stem)
        except saved.Damaged:
            return cls()

    def save(self, home: Home, stem: str) -> None:
        saved.write(_folder(home, stem) / "run.json", self)

    @classmethod
    def _read(cls, home: Home, file: Path) -> Self:
        data = saved.read_saved(file)
        if data.get("outage") == {}:  # how earlier versions stored none
            del data["outage"]
        record = saved.convert(data, cls)
        known = {field.encode_name for field in msgspec.structs.fields(cls)}
        _report_unknown(home, file, [key for key in data if key not in known])
        return record

    @classmethod
    def _rebuilt(cls, home: Home, stem: str, file: Path) -> Self | None:
        """The run keeps its id, and so its work, its spend and the means to tell whether it has landed."""
        files = checkpoint_files(home, stem)
        if not files or _was_reverted(home, stem):
            return None
        newest = max(files, key=lambda path: path.stat().st_mtime)
        record = cls(run_id=newest.stem)
        checkpoint = read_checkpoint(home, stem, record.run_id)
        if checkpoint:
            record.decisions = [_LOST_DECISION] * checkpoint.decisions_taken  # so that new ones count as new
            record.landing = checkpoint.definition if checkpoint.is_verified else ""
        damage.keep(home, file, f"{stem} keeps its work and its spend. Its approvals are lost, and are asked again.")
        return record


def read_checkpoint(home: Home, stem: str, run_id: str) -> Checkpoint | None:
    """None if there is none, or it is damaged. Raises InputError if a newer TDR wrote it."""
    file = _folder(home, stem) / f"{run_id}.json"
    try:
        data = saved.read_saved(file, stored.VERSION)
        checkpoint = stored.load_checkpoint(data, file)
    except FileNotFoundError:
        return None
    except (saved.Damaged, msgspec.ValidationError):
        lost = f"The progress of {stem} is lost: unless it has landed, it starts again. What it spent still counts."
        damage.keep(home, file, lost)
        return None
    _report_unknown(home, file, stored.unknown_keys(data))
    return checkpoint


def save_checkpoint(home: Home, stem: str, run_id: str, checkpoint: Json) -> None:
    write_json(_folder(home, stem) / f"{run_id}.json", checkpoint)


def checkpoint_files(home: Home, stem: str) -> list[Path]:
    """One for each run of the task."""
    return list(_folder(home, stem).glob(_CHECKPOINT_NAMES))


def stems(home: Home) -> list[str]:
    """Of the tasks that have saved state, deleted ones included."""
    return [folder.name for folder in (home.state / "tasks").glob("*/")]


def own_fields(task: TaskFile) -> Json:
    """The part of a task's file that a person writes."""
    return {key: value for key, value in task.data.items() if key not in _WRITTEN_BY_TDR}


def circumstances(home: Home, task: TaskFile) -> str:
    """A hash of what a person may change to make a question needless: the task's own fields and the settings."""
    settings = home.settings_file.read_bytes() if home.settings_file.is_file() else b""
    return digest(ascii((own_fields(task), settings)))


def read_spec(home: Home, stem: str) -> str:
    """SPEC.md as it stands, whichever editor saved it."""
    path = home.logs / stem / "SPEC.md"
    return read_text(path) if path.is_file() else ""


def _folder(home: Home, stem: str) -> Path:
    return home.state / "tasks" / stem


def _report_unknown(home: Home, file: Path, keys: Sequence[str]) -> None:
    if keys:
        fault = f"has keys that TDR does not know: {one_line(', '.join(keys))}"
        damage.keep(home, file, "All else in it is used.", fault=fault)


def _was_reverted(home: Home, stem: str) -> bool:
    """Then its checkpoints are of runs that are over."""
    with suppress(InputError, OSError):
        result = read_task_file(home.tasks / f"{stem}.json").get("result")
        return isinstance(result, dict) and "reverted" in result
    return False
