"""What TDR keeps about a task beside its file, in `state/tasks/<stem>/`: its run, decisions and checkpoint."""

import re
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from tdr.documents import Json, write_json
from tdr.errors import InputError
from tdr.flow.job import ApprovalRequest, Checkpoint, Decision, digest
from tdr.home import Home
from tdr.queue import damage, saved
from tdr.task import TaskFile, read_task_file

T = TypeVar("T")

_CHECKPOINT_NAME = re.compile(r"[0-9a-f]{24}\.json")
_WRITTEN_BY_TDR = {"status", "blocked_reason", "current_iteration", "current_subtask", "history", "result"}
_WRITTEN_BY_TDR |= {"created_at", "updated_at"}
_LOST_DECISION = Decision(action="retry", kind="", hash="", note="", by="unknown", via="lost", at="")


@dataclass(kw_only=True)
class TaskRecord:
    version: int = 1
    run_id: str = field(default_factory=lambda: secrets.token_hex(12))  # saved before any work; names the commit
    decisions: list[Decision] = field(default_factory=list)
    request: ApprovalRequest | None = None  # what waits for a person's approval
    stopped: bool = False  # it failed or was blocked, and nobody has decided anything since
    starts: int = 0  # since it last made progress or ended in order
    spared: int = 0  # times that it paused the queue in place of failing
    outage: Json = field(default_factory=dict)  # an outages.Streak, if its models were down when it last stopped
    waiting: str = ""  # why it waits while the queue goes on
    refusals: list[str] = field(default_factory=list)  # connections that the sandbox refused it, each once
    landing: str = ""  # the definition of the task whose commit was about to land
    asked_under: str = ""  # a hash of the task and the settings from which `request` arose
    note: str = ""  # from a retry that found `request` open; it goes with the answer

    @classmethod
    def load(cls, home: Home, stem: str) -> Self:
        """One that is lost is rebuilt from the latest checkpoint. With none to go by, a damaged one raises Damaged."""
        file = _folder(home, stem) / "run.json"
        try:
            return _load(home, file, cls)
        except FileNotFoundError:
            return cls._rebuilt(home, stem, file) or cls()
        except saved.Damaged:
            if record := cls._rebuilt(home, stem, file):
                return record
            damage.keep(home, file, f"{stem} had no saved work. Any decisions on it are lost.")
            raise saved.Damaged(f"{file} is damaged. To go on without it, retry the task.") from None

    @classmethod
    def load_or_new(cls, home: Home, stem: str) -> Self:
        try:
            return cls.load(home, stem)
        except saved.Damaged:
            return cls()

    @classmethod
    def _rebuilt(cls, home: Home, stem: str, file: Path) -> Self | None:
        """The run keeps its id, and so its work, its spend and the means to tell whether it has landed."""
        files = checkpoint_files(home, stem)
        if not files or _was_reverted(home, stem):
            return None
        record = cls(run_id=max(files, key=lambda path: path.stat().st_mtime).stem)
        if checkpoint := load_checkpoint(home, stem, record.run_id):
            record.decisions = [_LOST_DECISION] * checkpoint.decided  # the checkpoint counts those it has taken in
            record.landing = checkpoint.definition if checkpoint.step == "done" else ""
        damage.keep(home, file, f"{stem} keeps its work and its spend. Its approvals are lost, and are asked again.")
        return record

    def save(self, home: Home, stem: str) -> None:
        write_json(_folder(home, stem) / "run.json", asdict(self))


def load_checkpoint(home: Home, stem: str, run_id: str) -> Checkpoint | None:
    file = _folder(home, stem) / f"{run_id}.json"
    try:
        return _load(home, file, Checkpoint)
    except FileNotFoundError:
        return None
    except saved.Damaged:
        lost = f"The progress of {stem} is lost: unless it has landed, it starts again. What it spent still counts."
        damage.keep(home, file, lost)
        return None


def work_of(checkpoint: Checkpoint) -> str:
    """The commit to show. Of finished work it is the candidate, which the mirror keeps for ever."""
    return checkpoint.candidate if checkpoint.step == "done" and checkpoint.candidate else checkpoint.head


def checkpoint_files(home: Home, stem: str) -> list[Path]:
    """One for each run of the task."""
    return [file for file in _folder(home, stem).glob("*.json") if _CHECKPOINT_NAME.fullmatch(file.name)]


def stems(home: Home) -> list[str]:
    """Of the tasks that have saved state, deleted ones included."""
    return [folder.name for folder in (home.state / "tasks").glob("*/")]


def save_checkpoint(home: Home, stem: str, run_id: str, checkpoint: Json) -> None:
    write_json(_folder(home, stem) / f"{run_id}.json", checkpoint)


def circumstances(home: Home, task: TaskFile) -> str:
    """A hash of what a person may change to make a question needless: the task's own fields and the settings."""
    fields = {key: value for key, value in task.data.items() if key not in _WRITTEN_BY_TDR}
    settings = home.settings_file.read_bytes() if home.settings_file.is_file() else b""
    return digest(ascii((fields, settings)))


def read_spec(home: Home, stem: str) -> str:
    """SPEC.md as it stands, whichever editor saved it."""
    path = home.logs / stem / "SPEC.md"
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _folder(home: Home, stem: str) -> Path:
    return home.state / "tasks" / stem


def _load(home: Home, file: Path, shape: type[T]) -> T:
    data = saved.read(file)
    loaded = saved.build(shape, data)
    if unknown := saved.unknown_keys(shape, data):
        damage.keep(home, file, "All else in it is used.", fault=f"has keys that TDR does not know: {unknown}")
    return loaded


def _was_reverted(home: Home, stem: str) -> bool:
    """Then its checkpoints are of runs that are over."""
    with suppress(InputError, OSError):
        result = read_task_file(home.tasks / f"{stem}.json").get("result")
        return isinstance(result, dict) and "reverted" in result
    return False
