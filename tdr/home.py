"""Where things are: a home's folders, and the cache that all homes share."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tdr.atomic import write_atomic
from tdr.errors import InputError

MARKER_NOTE = "made-by-tdr"


def private_folder(path: Path) -> Path:
    """Make `path`, and its missing parents, for this user alone. One that others can enter is tightened."""
    if not path.parent.exists():
        private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    tighten(path)
    return path


def tighten(folder: Path) -> None:
    """Shut others out of a folder, unless it is more than TDR's: the user's home folder, or one such as /tmp."""
    with suppress(OSError):
        mode = stat.S_IMODE(folder.stat().st_mode)
        if mode & 0o077 and not mode & stat.S_ISVTX and folder != Path(os.path.realpath(os.path.expanduser("~"))):
            folder.chmod(mode & ~0o077)


def cache_dir() -> Path:
    """Environments, models and results that can be made again. `TDR_CACHE` moves it."""
    import platformdirs

    folder = Path(os.environ.get("TDR_CACHE") or platformdirs.user_cache_dir("tdr")).resolve()
    with suppress(OSError):  # whatever then writes there names the fault
        private_folder(folder)
    return folder


def is_marker(git_folder: Path) -> bool:
    """Whether this `.git` is the empty one with which TDR keeps `git clean` away, and so no repository."""
    return (git_folder / MARKER_NOTE).exists()


def repository_root(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if (folder / ".git").exists() and not is_marker(folder / ".git"):
            return folder
    return None


@dataclass(frozen=True)
class Home:
    root: Path
    other_state: Path | None = None  # folders that stand in for those of a home that is not trusted
    other_logs: Path | None = None

    @classmethod
    def find(cls, given: Path | str | None = None, start: Path | None = None) -> Self:
        """The home for a command run in `start`. It may not exist yet; nothing is written."""
        start = (start or Path.cwd()).resolve()
        named = given or os.environ.get("TDR_HOME")
        if named:
            root = (start / os.path.expanduser(named)).resolve()
            if root.exists() and not root.is_dir():
                raise InputError(f"{root} is a file. Give --home or TDR_HOME a folder.")
            return cls(root)
        if cls(start)._has_tasks_and_models():
            return cls(start)
        top = repository_root(start)
        for folder in (start, *start.parents):
            if (folder / ".tdr").is_dir() or folder == top:
                return cls(folder / ".tdr")
        return cls(start / ".tdr")

    def _has_tasks_and_models(self) -> bool:
        """The backup stands in for what `git clean` has removed."""
        has_tasks = self.tasks.is_dir() or self.backup.is_dir()
        return has_tasks and any((folder / "config/models.json").is_file() for folder in (self.root, self.backup))

    def create(self) -> None:
        """Make what is missing, for this user alone. A `.tdr` folder keeps itself out of git."""
        if self.hidden and not (self.root / ".gitignore").exists():
            write_atomic(self.root / ".gitignore", "*\n")
        for folder in (self.tasks, self.config, self.logs, self.state):
            private_folder(folder)
        self.make_private()

    def make_private(self) -> None:
        """A home that is also a repository's root keeps its own mode."""
        for folder in (self.tasks, self.config, self.logs, self.state, self.root / "workspace"):
            tighten(folder)
        if self.hidden or repository_root(self.root) != self.root:
            tighten(self.root)

    @property
    def hidden(self) -> bool:
        """Whether it is a repository's `.tdr` folder."""
        return self.root.name == ".tdr"

    @property
    def name(self) -> str:
        return (self.root.parent if self.hidden else self.root).name

    @property
    def tasks(self) -> Path:
        return self.root / "tasks"

    @property
    def config(self) -> Path:
        return self.root / "config"

    @property
    def logs(self) -> Path:
        return self.other_logs or self.root / "logs"

    @property
    def state(self) -> Path:
        return self.other_state or self.root / "state"

    @property
    def mirror(self) -> Path:
        return self.state / "mirror.git"

    @property
    def backup(self) -> Path:
        """Where a home that `git clean` can reach has a second copy of its files."""
        return self.state / "spare"

    @property
    def canary(self) -> Path:
        """Its loss shows that `git clean` ran. Git removes files in order, and this name comes after the folders."""
        return self.root / "tdr-canary"

    @property
    def events(self) -> Path:
        return self.logs / "events.log"

    @property
    def settings_file(self) -> Path:
        return self.config / "tdr.json"

    @property
    def models_file(self) -> Path:
        return self.config / "models.json"
