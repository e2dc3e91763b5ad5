"""Why the whole queue is standing still, in `state/pause.json`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from tdr.documents import read_json, write_json
from tdr.errors import InputError
from tdr.home import Home


@dataclass(frozen=True)
class Pause:
    reason: str
    until: float = 0  # Unix time. With 0 the cause is one that a person mends, and each heartbeat tries again
    cause: str = ""  # what two tasks in a row met, if that began it
    settings: str = ""  # how the settings files stood; a change to them ends the pause
    version: int = 1

    @classmethod
    def begin(cls, home: Home, reason: str, until: float, cause: str) -> None:
        write_json(_file(home), asdict(cls(reason, until, cause, settings_stamp(home))))

    @classmethod
    def load(cls, home: Home) -> Self | None:
        try:
            return cls(**read_json(_file(home)))
        except (FileNotFoundError, InputError, TypeError):
            return None

    def holds(self, home: Home, now: float) -> bool:
        return now < self.until and self.settings == settings_stamp(home)

    @staticmethod
    def end(home: Home) -> None:
        _file(home).unlink(missing_ok=True)


def settings_stamp(home: Home) -> str:
    stats = [path.stat() for path in (home.settings_file, home.models_file) if path.exists()]
    return " ".join(f"{stat.st_ctime_ns}:{stat.st_size}" for stat in stats)


def _file(home: Home) -> Path:
    return home.state / "pause.json"
