"""A home that is open for looking at tasks, adding them and deciding on them. To run them, see `working_home`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdr.documents import Json, has_comments, read_json, write_json
from tdr.errors import InputError, SettingsNotUsable
from tdr.home import Home
from tdr.queue import clock, repository, trust
from tdr.queue.git_clean import backup
from tdr.queue.store import Store
from tdr.queue.trust.standing import key_files
from tdr.queue.trust.tracked import TrustUnchecked
from tdr.service.event_view import EventView
from tdr.service.notify import Notifier
from tdr.service.secrets import learn_home
from tdr.settings import Settings
from tdr.task import Status, TaskFile, TaskId


@dataclass(frozen=True)
class TaskRef:
    id: TaskId  # as its file spells it
    stem: str  # its file's name, less ".json"


class OpenHome:
    """Opening a home reads its settings. It writes nothing, except to put back what `git clean` removed.

    `store` is for the service's own modules. A front door uses the methods.
    """

    def __init__(self, home: Home, *, lenient: bool = False) -> None:
        """With `lenient`, broken or untrusted settings are a warning, so that a person can look, and stop things."""
        self.home = Home(home.root)
        self.untrusted = False
        backup.restore(self.home)
        self.settings = self._lenient_settings() if lenient else self.read_settings()
        self.store = Store(self.home)
        if not self.untrusted:
            learn_home(self.home, self.key_files())
        self.store.listeners.append(Notifier(self.home, lambda: self.settings.notify))

    def read_settings(self, *, tolerant: bool = False) -> Settings:
        settings = trust.settings(self.home, tolerant=tolerant)
        clock.check(settings, str(self.home.settings_file))
        _check_sandbox(settings, self.home.settings_file)
        return settings

    def _lenient_settings(self) -> Settings:
        try:
            return self.read_settings(tolerant=True)
        except InputError as error:
            if isinstance(error, trust.Untrusted | TrustUnchecked):
                self.home = trust.for_reading(self.home)
                self.untrusted = True
            return Settings(warnings=(str(error),))

    def key_files(self) -> list[Path]:
        return key_files(self.home, self.settings.env_file)

    def require_ready(self) -> None:
        """Raise the InputError that opening it without `lenient` would raise."""
        trust.settings(Home(self.home.root))
        if self.untrusted:
            raise InputError(f"{self.home.root} has been trusted since it was opened. Try again.")

    def trust_has_changed(self) -> bool:
        """Whether a pull or `tdr trust` has changed what may be read of the home, so that it must be opened again."""
        home = Home(self.home.root)
        try:
            trust.require_trusted(home)
        except SettingsNotUsable:
            return not self.untrusted or trust.for_reading(home) != self.home
        return self.untrusted

    def checkout(self) -> Path:
        """The folder of the repository that the home works on."""
        return repository.locate(self.home, self.settings)

    def create(self) -> None:
        """Make the home, if its repository can be used, and note which branch is followed."""
        trust.require_trusted(Home(self.home.root))
        checkout = self.checkout()
        self.home.create()
        repository.note_base(self.home, checkout)
        self.store.protect()

    def set(self, **keys: Any) -> None:
        """Change keys of `config/tdr.json`, keeping the others."""
        file = self.home.settings_file
        refuse_to_lose_comments(file, keys)
        existing = read_json(file) if file.exists() else {"version": 1}
        write_json(file, existing | keys)
        self.store.protect(again=True)
        self.settings = self.read_settings()

    def find(self, task_id: TaskId) -> TaskRef:
        """The task that a person means by an id, however they spell it. Raises InputError if there is none."""
        row = self.store.snapshot().find(task_id)
        return TaskRef(row.id, row.stem)

    def read(self, stem: str) -> TaskFile:
        return self.store.read(stem)

    def file_problems(self) -> list[str]:
        """What is wrong with the settings and the task files."""
        task_problems = [message for _, message in self.store.snapshot().problems()]
        return [*self.settings.warnings, *task_problems]

    @contextmanager
    def listening(self, listener: Callable[[EventView], None]) -> Iterator[None]:
        """Pass each event of this process to `listener` while the block runs."""

        def pass_on(record: Json) -> None:
            listener(EventView.of(record))

        self.store.listeners.append(pass_on)
        try:
            yield
        finally:
            self.store.listeners.remove(pass_on)


def _check_sandbox(settings: Settings, source: Path) -> None:
    if settings.sandbox == "auto":
        return
    from tdr.sandbox.backends.registry import backends_for  # slow to import

    try:
        backends_for(settings.sandbox)
    except InputError as error:
        raise InputError(f'{source}: "sandbox" is wrong. {error}') from None


def task_statuses(home: Home) -> dict[str, Status]:
    """Each task's status by its id. It reads no settings, so it is quick enough for a shell's completion."""
    rows = Store(home).snapshot().tasks.values()
    return {str(row.id): Status(row.status) for row in rows}


def refuse_to_lose_comments(file: Path, keys: Json) -> None:
    if has_comments(file):
        raise InputError(f"{file} has comments, so TDR does not rewrite it. Set this in it: {json.dumps(keys)}")
