"""Which of a home's tracked files wait for `tdr trust`."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from tdr.documents import Json, JsonDialect, parse_json, read_json
from tdr.errors import InputError
from tdr.home import Home
from tdr.queue.index import is_task_name
from tdr.queue.trust import tracked
from tdr.queue.trust.history import EditHistory
from tdr.queue.trust.record import TrustRecord
from tdr.queue.trust.tracked import ABSENT, TrackedFile, real
from tdr.settings import Settings
from tdr.stray_keys import is_note_key
from tdr.task import TaskFile, read_task_file


class FileRole(Enum):
    """What a tracked file is to a home."""

    LINK = auto()  # or a submodule
    SETTINGS = auto()
    MODELS = auto()
    KEYS = auto()  # the `env_file`
    STATE = auto()
    TASK = auto()
    OTHER = auto()  # logs, skills, notes


@dataclass(frozen=True)
class TrustStatus:
    """How far a home is trusted at this moment."""

    record: TrustRecord | None
    roles: dict[TrackedFile, FileRole]  # every tracked file that can have an effect
    waiting: list[TrackedFile]
    cleared: list[TrackedFile]  # those that need no trust, and are not yet in the record

    def waits(self, *roles: FileRole) -> bool:
        return any(self.roles[file] in roles for file in self.waiting)


def read_status(home: Home) -> TrustStatus:
    record = TrustRecord.load("home", home.root)
    roles = dict(_roles(home, record))
    new = [file for file in roles if not (record and file.versions <= record.of(file.path))]
    cleared = _needing_no_trust(new, roles, record)
    waiting = [file for file in new if file not in cleared]
    return TrustStatus(record, roles, waiting, list(cleared))


def _needing_no_trust(
    files: list[TrackedFile], roles: dict[TrackedFile, FileRole], record: TrustRecord | None
) -> set[TrackedFile]:
    if record is None:
        return {file for file in files if has_only_defaults(file, roles[file])}
    pulled = {file for file in files if record.shared and _may_be_pulled(file, roles[file])}
    others = [file for file in files if file not in pulled]
    return pulled | set(own_edits(others, record))


def key_files(home: Home, env_file: str | None) -> list[Path]:
    """Where the `env_file` is, in the order of choice."""
    name = os.path.expanduser(env_file or "")
    folders = (home.root, home.root.parent) if home.hidden else (home.root,)
    return [folder / name for folder in folders if os.path.isfile(folder / name)]


def _roles(home: Home, record: TrustRecord | None) -> Iterator[tuple[TrackedFile, FileRole]]:
    named = _named_files(home)
    found = _from_git(home, list(named))
    places = {real(path): role for path, role in named.items()}
    if record and record.shared:
        found += _removed(places, record)
    state, tasks = f"{real(home.state)}/", f"{real(home.tasks)}/"
    for file in dict.fromkeys(found):
        role = places.get(file.path) or _role_by_folder(file.path, state, tasks)
        if file.is_link:
            role = FileRole.LINK
        if role:
            yield file, role


def _named_files(home: Home) -> dict[Path, FileRole]:
    """Those that have their effect by their name, and not by their folder."""
    named = dict.fromkeys(key_files(home, _env_file(home)), FileRole.KEYS)
    named[home.settings_file] = FileRole.SETTINGS
    named[home.models_file] = FileRole.MODELS
    if not home.hidden:
        named |= dict.fromkeys(_bare_repository(home.root / "workspace"), FileRole.STATE)
    return named


def _from_git(home: Home, named: list[Path]) -> list[TrackedFile]:
    found = []
    if tracked.is_being_written(home.root):  # asked first: once git is done, its list is whole
        found = tracked.arriving([*named, *home.tasks.glob("*.json")])
    rest = home.root if home.hidden else home.canary
    return found + tracked.files([*named, home.tasks, home.logs, home.state, rest])


def _bare_repository(folder: Path) -> list[Path]:
    """The files by which git would take a committed folder for a repository, and obey its configuration."""
    return [folder / "HEAD", folder / "config"] if os.path.isfile(folder / "HEAD") else [folder / "HEAD"]


def _role_by_folder(path: Path, state: str, tasks: str) -> FileRole | None:
    """The folders are text that ends in a slash, which is quicker to compare than a path."""
    if path.name in (".gitignore", ".gitkeep", ".keep"):
        return None
    if f"{path}/".startswith(state):
        return FileRole.STATE
    if not str(path).startswith(tasks):
        return FileRole.OTHER
    is_directly_inside = str(path) == tasks + path.name
    return FileRole.TASK if is_directly_inside and is_task_name(path.name) else None


def _env_file(home: Home) -> str | None:
    with suppress(InputError, OSError):
        name = read_json(home.settings_file, syntax=JsonDialect.COMMENTS).get("env_file")
        if name is not None and "\0" not in str(name):
            return str(name)
    return None


def _removed(places: dict[Path, FileRole], record: TrustRecord) -> Iterator[TrackedFile]:
    """Without its settings a home has other models and another budget. Git still lists what the user deleted."""
    for path in places:
        if path.exists() or not record.of(path):
            continue
        checkout = tracked.checkout_of(path)
        if checkout and not tracked.ask_git(checkout, "ls-files", "--", *tracked.pathspecs(checkout, [path])):
            yield TrackedFile(checkout, path, frozenset([ABSENT]))


def own_edits(files: list[TrackedFile], record: TrustRecord) -> Iterator[TrackedFile]:
    by_checkout = defaultdict(list)
    for file in files:
        by_checkout[file.checkout].append(file)
    for checkout, group in by_checkout.items():
        history = EditHistory(checkout, group)
        for file in group:
            allowed = record.of(file.path)
            if file.versions <= allowed | history.own(file, allowed):
                yield file


def _may_be_pulled(file: TrackedFile, role: FileRole) -> bool:
    """A trusted home takes new tasks from its team, unless they reach for the network or the user's files."""
    if role != FileRole.TASK:
        return role == FileRole.OTHER
    try:
        task = TaskFile.parse(read_task_file(file.path), file.path.stem)
    except (InputError, OSError):
        return False
    return not (task.network or task.hosts or task.reference_files or task.skills)


def has_only_defaults(file: TrackedFile, role: FileRole) -> bool:
    """Whether it holds only defaults and notes, like the files in TDR's own checkout."""
    if role not in (FileRole.SETTINGS, FileRole.MODELS):
        return False
    try:
        for version in file.versions:
            content = os.fsencode(tracked.ask_git(file.checkout, "cat-file", "blob", version))
            data = parse_json(content, file.name, JsonDialect.COMMENTS)
            if not (isinstance(data, dict) and _is_default(data, role)):
                return False
    except InputError:
        return False
    return True


def _is_default(data: Json, role: FileRole) -> bool:
    if role == FileRole.MODELS:
        return all(is_note_key(key) or key == "version" or value == {} for key, value in data.items())
    return replace(Settings.parse(data), data={}) == Settings()
