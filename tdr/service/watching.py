"""A home that a long-lived reader, such as the web page, keeps open while its files change."""

import os
from contextlib import suppress
from pathlib import Path

from tdr.errors import InputError, SettingsNotUsable
from tdr.queue import clock
from tdr.queue.pause import settings_stamp
from tdr.service.journal import Journal
from tdr.service.open_home import OpenHome


class WatchedHome:
    def __init__(self, opened: OpenHome) -> None:
        self._adopt(opened)

    def _adopt(self, opened: OpenHome) -> None:
        self.opened = opened
        self.zone = clock.zone(opened.settings)
        self.journal = Journal(opened.home.events)
        self.problem = ""  # why the settings files could not be read again
        self._settings_stamp = settings_stamp(opened.home)

    def refresh(self) -> None:
        """Take in changed settings. If they are broken, the last good ones stay, and `problem` says why."""
        home = self.opened.home
        if settings_stamp(home) == self._settings_stamp and not self.opened.trust_has_changed():
            return
        try:
            self._adopt(OpenHome(home))
        except SettingsNotUsable:
            self._adopt(OpenHome(home, lenient=True))
        except InputError as error:
            self.problem = str(error)

    def version(self) -> int:
        """A number that changes when an event is logged, or a task file or a settings file changes."""
        home = self.opened.home
        logged = home.events.stat().st_size if home.events.exists() else 0
        return hash((logged, *_file_marks(home.tasks), *_file_marks(home.config)))


def _file_marks(folder: Path) -> list[tuple[str, int, int]]:
    marks = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                stat = entry.stat()
                marks.append((entry.name, stat.st_size, stat.st_ctime_ns))
    return marks
