"""Keeping what was damaged in `state/`, and telling people what was lost. `tdr status` shows each note for a week."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from tdr import events
from tdr.atomic import write_atomic
from tdr.encoding import read_text
from tdr.errors import TdrError
from tdr.home import Home

_SHOWN_SECONDS = 7 * 86400


def keep(home: Home, file: Path, lost: str, *, fault: str = "was damaged", again: bool = False) -> None:
    """Copy a damaged or missing file aside, and say what was lost. The caller replaces the file, now or later.

    The same damage is told once, unless `again`.
    """
    name = os.path.relpath(file, home.root)
    stem = file.parent.name if file.parent.parent == home.state / "tasks" else ""
    if not file.is_file():
        report(home, f"{name} was missing. {lost}", stem=stem, again=again)
        return
    with file.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()[:8]
    copy = file.with_name(f"{file.name}.damaged-{content}")
    if again or not copy.exists():
        shutil.copyfile(file, copy)
        message = f"{name} {fault}. {lost} The file is kept as {os.path.relpath(copy, home.root)}."
        report(home, message, stem=stem, again=True)


def report(home: Home, message: str, *, stem: str = "", again: bool = False) -> None:
    """`stem` names the task that it concerns, if any."""
    name = hashlib.sha256(os.fsencode(message)).hexdigest()[:16]
    note = _folder(home) / stem / f"{name}.txt"
    if again or not note.exists():
        with suppress(TdrError):  # on a full disk, the repair matters more
            write_atomic(note, message)
            events.append(home.events, "state_damaged", reason=message)


def notes(home: Home, since: float | None = None, stem: str = "") -> list[tuple[Path, str]]:
    """Each recent note's file and message, oldest first. Deleting the file dismisses it."""
    since = time.time() - _SHOWN_SECONDS if since is None else since
    found = []
    for note in (_folder(home) / stem).rglob("*.txt"):
        with suppress(OSError):
            written = note.stat().st_mtime
            if since <= written < time.time() + _SHOWN_SECONDS:
                found.append((written, note, read_text(note)))
    return [(note, message) for _, note, message in sorted(found)]


def _folder(home: Home) -> Path:
    return home.state / "damage"
