"""Hard links in `state/spare/` to a home's untracked files, from which they are put back after `git clean`.

The canary is an ignored file that only a clean would remove. It tells a clean from a person deleting a task.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from tdr import events
from tdr.errors import SettingsNotUsable
from tdr.file_locks import locked
from tdr.home import Home
from tdr.queue.trust.tracked import files as tracked_files

_CANARY_TEXT = "If git clean removes this file, TDR puts its tasks, settings and logs back from state/spare/.\n"


def refresh_backup(home: Home, tracked: Collection[Path]) -> None:
    restore(home)
    with locked(home.backup):
        wanted = {file.relative_to(home.root) for file in _own_files(home) if file not in tracked}
        for name in wanted:
            with suppress(FileNotFoundError):
                _link(home.root / name, home.backup / name)
        if home.canary.exists():
            for name in set(_backed_up(home)) - wanted:
                (home.backup / name).unlink()


def restore(home: Home) -> bool:
    """Put back what a clean removed, and say whether there was anything. No file is overwritten."""
    if not home.backup.is_dir() or home.canary.exists() or not _is_our_own(home):
        return False
    with locked(home.backup):
        lost = [name for name in _backed_up(home) if not os.path.lexists(home.root / name)]
        for name in lost:
            _link(home.backup / name, home.root / name)
        home.create()
        home.canary.write_text(_CANARY_TEXT)
    if lost:
        events.append(home.events, "home_restored", files=len(lost))
    return bool(lost)


def _is_our_own(home: Home) -> bool:
    """A backup that came with the repository would turn its files into untracked ones, which need no trust."""
    with suppress(SettingsNotUsable):
        return not tracked_files([home.backup, home.canary])
    return False


def _own_files(home: Home) -> Iterator[Path]:
    """Those in a folder that has a marker need no copy."""
    for pattern in ("tasks/*.json", "config/tdr.json", "config/models.json"):
        yield from home.root.glob(pattern)
    for folder in (home.logs, home.state):
        if not (folder / ".git").exists():
            yield from _files_in(folder, without=home.backup)


def _backed_up(home: Home) -> list[Path]:
    return [file.relative_to(home.backup) for file in _files_in(home.backup, without=home.backup / ".git")]


def _files_in(folder: Path, without: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if Path(parent, name) != without]
        yield from (Path(parent, name) for name in files if not name.endswith(".tmp"))


def _link(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        if os.path.samestat(source.lstat(), target.lstat()):
            return
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # the file system has no hard links
        shutil.copy2(source, target, follow_symlinks=False)
