"""Keeping a home that lies in a checkout safe from `git clean -xfd`.

Git leaves a folder that holds a repository, unless it tracks a file there. So a `.tdr/` that git does not track gets an
empty one (see `marker`). Any other home gets one in `state/` and in `logs/`, and a `backup` of its other files.
"""

from contextlib import suppress
from pathlib import Path

from tdr.errors import TdrError
from tdr.home import Home, repository_root
from tdr.queue.git_clean import backup, marker
from tdr.sandbox.scratch import remove


def protect(home: Home) -> None:
    """Does nothing outside a checkout. A failure, as in a read-only repository, does not stop the work."""
    with suppress(OSError, TdrError):
        checkout = _checkout_around(home)
        if not checkout:
            return
        tracked = marker.tracked(checkout, home.root)
        if home.hidden and not tracked and marker.place(checkout, home.root):
            remove(home.backup)
            return
        marker.remove_marker(home.root)
        _protect_in_parts(home, checkout, tracked)


def _protect_in_parts(home: Home, checkout: Path, tracked: set[Path]) -> None:
    marker.exclude(checkout, home.canary)
    home.backup.mkdir(parents=True, exist_ok=True)
    for folder in (home.state, home.logs):
        if any(file.is_relative_to(folder) for file in tracked):
            marker.remove_marker(folder)
        elif folder.is_dir() and not folder.is_symlink():
            marker.place(checkout, folder)
    if not (home.state / ".git").exists():
        marker.place(checkout, home.backup)
    backup.refresh_backup(home, tracked)


def update_backup(home: Home) -> None:
    """Bring the backup up to date, if the home has one."""
    if home.backup.is_dir():
        protect(home)


def _checkout_around(home: Home) -> Path | None:
    if home.root.is_symlink() or not home.root.is_dir():
        return None
    return repository_root(home.root)
