"""What TDR keeps about a task beside its file, in `state/tasks/<stem>/`: its run, decisions and checkpoint."""

import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from tdr.documents import Json, check_version, read_json, write_json
from tdr.flow.job import Checkpoint, Decision, Request
from tdr.home import Home

_LIMIT = 256 * 1024 * 1024


@dataclass(kw_only=True)
class Record:
    version: int = 1
    run_id: str = field(default_factory=lambda: secrets.token_hex(12))  # saved before any work; names the commit
    decisions: list[Decision] = field(default_factory=list)
    request: Request | None = None  # what waits for a person's approval
    stopped: bool = False  # it failed or was blocked, and nobody has decided anything since
    starts: int = 0  # since it last made progress or ended in order
    spared: int = 0  # times that it paused the queue in place of failing
    landing: str = ""  # the definition of the task whose commit was about to land

    @classmethod
    def load(cls, home: Home, stem: str) -> Self:
        return cls(**_read(_folder(home, stem) / "run.json"))

    def save(self, home: Home, stem: str) -> None:
        write_json(_folder(home, stem) / "run.json", asdict(self))


def load_checkpoint(home: Home, stem: str, run_id: str) -> Checkpoint | None:
    data = _read(_folder(home, stem) / f"{run_id}.json")
    return Checkpoint(**data) if data else None


def save_checkpoint(home: Home, stem: str, run_id: str, checkpoint: Json) -> None:
    write_json(_folder(home, stem) / f"{run_id}.json", checkpoint)


def read_spec(home: Home, stem: str) -> str:
    """SPEC.md as it stands, whichever editor saved it."""
    path = home.logs / stem / "SPEC.md"
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _folder(home: Home, stem: str) -> Path:
    return home.state / "tasks" / stem


def _read(path: Path) -> Json:
    try:
        data = read_json(path, _LIMIT)
    except FileNotFoundError:
        return {}
    check_version(data, 1, path)
    return data
