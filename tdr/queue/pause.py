"""Why the whole queue is standing still, in `state/pause.json`."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tdr.errors import InputError
from tdr.home import Home
from tdr.queue import saved
from tdr.queue.clock import SLACK_SECONDS

_LONGEST_DAY_SECONDS = 25 * 3600  # as summer time ends
_LONGEST_SECONDS = 32 * 86400  # a monthly quota


@dataclass
class LastFault:
    """What ended a queue's last task, if it could end any. All the queue's workers share one."""

    fingerprint: str = ""


@dataclass(frozen=True)
class Pause:
    reason: str
    until: float = 0  # Unix time. With 0 the cause is one that a person mends, and each heartbeat tries again
    cause: str = ""  # the fingerprint of the fault that two tasks in a row met, if that began it
    settings: str = ""  # how the settings files stood; a change to them ends the pause
    began: float = 0  # Unix time; 0 where an older TDR wrote the file
    version: int = 1

    @classmethod
    def begin(cls, home: Home, reason: str, until: float, fingerprint: str) -> None:
        saved.write(_file(home), cls(reason, until, fingerprint, settings_stamp(home), time.time()))

    @classmethod
    def load(cls, home: Home) -> Self | None:
        try:
            return saved.load(_file(home), cls)
        except (FileNotFoundError, InputError):  # the next task meets the cause again
            return None

    def holds(self, home: Home, now: float) -> bool:
        """One that began in the future was timed by a clock that was ahead, and is over."""
        began = self.began or self.until - _LONGEST_DAY_SECONDS
        began = max(began, self.until - _LONGEST_SECONDS)
        return began - SLACK_SECONDS <= now < self.until and self.settings == settings_stamp(home)

    @staticmethod
    def end(home: Home) -> None:
        _file(home).unlink(missing_ok=True)


def settings_stamp(home: Home) -> str:
    stats = [path.stat() for path in (home.settings_file, home.models_file) if path.exists()]
    return " ".join(f"{stat.st_ctime_ns}:{stat.st_size}" for stat in stats)


def _file(home: Home) -> Path:
    return home.state / "pause.json"
