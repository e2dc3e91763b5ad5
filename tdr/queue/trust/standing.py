"""Which of a home's tracked files wait for `tdr trust`."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from tdr.documents import Json, Syntax, parse_json, read_json
from tdr.errors import InputError
from tdr.home import Home
from tdr.queue.index import is_task_name
from tdr.queue.trust import tracked
from tdr.queue.trust.history import EditHistory
from tdr.queue.trust.record import TrustRecord
from tdr.queue.trust.tracked import ABSENT, File, real
from tdr.settings import Settings
from tdr.stray_keys import is_free
from tdr.task import TaskFile, read_task_file


class Part(Enum):
    """What a tracked file is to a home."""

    LINK = auto()  # or a submodule
    SETTINGS = auto()
    MODELS = auto()
    KEYS = auto()  # the `env_file`
    STATE = auto()
    TASK = auto()
    OTHER = auto()  # logs, skills, notes


@dataclass(frozen=True)
class Standing:
    """How far a home is trusted at this moment."""

    record: TrustRecord | None
    parts: dict[File, Part]  # every tracked file that can have an effect
    waiting: list[File]
    cleared: list[File]  # those that need no trust, and are not yet in the record

    def waits(self, *parts: Part) -> bool:
        return any(self.parts[file] in parts for file in self.waiting)


def of(home: Home) -> Standing:
    record = TrustRecord.load("home", home.root)
    parts = dict(_parts(home, record))
    new = [file for file in parts if not (record and file.versions <= record.of(file.path))]
    cleared = _needing_no_trust(new, parts, record)
    waiting = [file for file in new if file not in cleared]
    return Standing(record, parts, waiting, list(cleared))


def _needing_no_trust(files: list[File], parts: dict[File, Part], record: TrustRecord | None) -> set[File]:
    if record is None:
        return {file for file in files if has_only_defaults(file, parts[file])}
    pulled = {file for file in files if record.shared and _may_be_pulled(file, parts[file])}
    others = [file for file in files if file not in pulled]
    return pulled | set(own_edits(others, record))


def key_files(home: Home, env_file: str | None) -> list[Path]:
    """Where the `env_file` is, in the order of choice."""
    name = os.path.expanduser(env_file or "")
    folders = (home.root, home.root.parent) if home.hidden else (home.root,)
    return [folder / name for folder in folders if os.path.isfile(folder / name)]


def _parts(home: Home, record: TrustRecord | None) -> Iterator[tuple[File, Part]]:
    named = _named_files(home)
    found = _from_git(home, list(named))
    places = {real(path): part for path, part in named.items()}
    if record and record.shared:
        found += _removed(places, record)
    state, tasks = f"{real(home.state)}/", f"{real(home.tasks)}/"
    for file in dict.fromkeys(found):
        part = places.get(file.path) or _part_by_folder(file.path, state, tasks)
        if file.is_link:
            part = Part.LINK
        if part:
            yield file, part


def _named_files(home: Home) -> dict[Path, Part]:
    """Those that have their effect by their name, and not by their folder."""
    named = dict.fromkeys(key_files(home, _env_file(home)), Part.KEYS)
    named[home.settings_file] = Part.SETTINGS
    named[home.models_file] = Part.MODELS
    if not home.hidden:
        named |= dict.fromkeys(_bare_repository(home.root / "workspace"), Part.STATE)
    return named


def _from_git(home: Home, named: list[Path]) -> list[File]:
    found = []
    if tracked.is_being_written(home.root):  # asked first: once git is done, its list is whole
        found = tracked.arriving([*named, *home.tasks.glob("*.json")])
    rest = home.root if home.hidden else home.canary
    return found + tracked.files([*named, home.tasks, home.logs, home.state, rest])


def _bare_repository(folder: Path) -> list[Path]:
    """The files by which git would take a committed folder for a repository, and obey its configuration."""
    return [folder / "HEAD", folder / "config"] if os.path.isfile(folder / "HEAD") else [folder / "HEAD"]


def _part_by_folder(path: Path, state: str, tasks: str) -> Part | None:
    """The folders are text that ends in a slash, which is quicker to compare than a path."""
    if path.name in (".gitignore", ".gitkeep", ".keep"):
        return None
    if f"{path}/".startswith(state):
        return Part.STATE
    if not str(path).startswith(tasks):
        return Part.OTHER
    is_directly_inside = str(path) == tasks + path.name
    return Part.TASK if is_directly_inside and is_task_name(path.name) else None


def _env_file(home: Home) -> str | None:
    with suppress(InputError, OSError):
        name = read_json(home.settings_file, syntax=Syntax.COMMENTS).get("env_file")
        if name is not None and "\0" not in str(name):
            return str(name)
    return None


def _removed(places: dict[Path, Part], record: TrustRecord) -> Iterator[File]:
    """Without its settings a home has other models and another budget. Git still lists what the user deleted."""
    for path in places:
        if path.exists() or not record.of(path):
            continue
        checkout = tracked.checkout_of(path)
        if checkout and not tracked.git(checkout, "ls-files", "--", *tracked.pathspecs(checkout, [path])):
            yield File(checkout, path, frozenset([ABSENT]))


def own_edits(files: list[File], record: TrustRecord) -> Iterator[File]:
    by_checkout = defaultdict(list)
    for file in files:
        by_checkout[file.checkout].append(file)
    for checkout, group in by_checkout.items():
        history = EditHistory(checkout, group)
        for file in group:
            allowed = record.of(file.path)
            if file.versions <= allowed | history.own(file, allowed):
                yield file


def _may_be_pulled(file: File, part: Part) -> bool:
    """A trusted home takes new tasks from its team, unless they reach for the network or the user's files."""
    if part != Part.TASK:
        return part == Part.OTHER
    try:
        task = TaskFile.parse(read_task_file(file.path), file.path.stem)
    except (InputError, OSError):
        return False
    return not (task.network or task.hosts or task.reference_files or task.skills)


def has_only_defaults(file: File, part: Part) -> bool:
    """Whether it holds only defaults and notes, like the files in TDR's own checkout."""
    if part not in (Part.SETTINGS, Part.MODELS):
        return False
    try:
        for version in file.versions:
            content = os.fsencode(tracked.git(file.checkout, "cat-file", "blob", version))
            data = parse_json(content, file.name, Syntax.COMMENTS)
            if not (isinstance(data, dict) and _is_default(data, part)):
                return False
    except InputError:
        return False
    return True


def _is_default(data: Json, part: Part) -> bool:
    if part == Part.MODELS:
        return all(is_free(key) or key == "version" or value == {} for key, value in data.items())
    return replace(Settings.parse(data), data={}) == Settings()
