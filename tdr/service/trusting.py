"""`tdr trust`: what a tracked home and the repository's `tdr.json` would do, and the user's decision on it."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr import repository_keys
from tdr.documents import MAX_BYTES, Json, Syntax, read_json
from tdr.errors import InputError
from tdr.home import Home, repository_root
from tdr.landing import BRANCH
from tdr.queue import repository, trust
from tdr.queue.trust import standing, tracked
from tdr.queue.trust.standing import Part, Standing
from tdr.queue.trust.tracked import ABSENT, File
from tdr.redaction.values import is_secret_name
from tdr.repository_keys import Wish
from tdr.settings import Settings
from tdr.stray_keys import is_free
from tdr.task import TaskFile, read_task_file
from tdr.text import one_line

_EFFECTS = {
    "api_base": "gets your code",
    "api_key_env": "this variable's value is sent as the key",
    "options": "goes into each request",
    "command": "is run",
    "program": "is run",
    "paths": "the agent can use these files of yours",
    "hosts": "can be reached",
    "sandbox": 'with "none", commands run unconfined, as you',
    "spec_approval": "which SPECs wait for you",
    "carry": "models can read these untracked files of yours",
    "env_file": "its variables become TDR's own",
    "notify": "is told of your tasks",
    "cluster": "gets your code and its jobs",
    "repo": "is worked on",
}
_TASK_KEYS = ("schedule", "network", "hosts", "reference_files", "skills", "unprotect", "budget_usd")
_MOST_NAMES = 10  # of the files in state/, and of the others


@dataclass(frozen=True)
class Item:
    name: str
    trusted: bool
    does: list[str]


@dataclass(frozen=True)
class Review:
    home: Home
    found: Standing
    wishes: dict[Path, list[Wish]]  # by repository
    items: list[Item]

    @property
    def trusted(self) -> bool:
        return all(item.trusted for item in self.items)


def review(home: Home, start: Path | None) -> Review:
    """It runs and sends nothing. `start` is a folder whose repository counts too, as for `tdr verify`."""
    found = standing.of(home)
    items, wishes = list(_home_items(home, found)), {}
    for checkout in _repositories(home, start):
        wishes[checkout] = _wishes(checkout, repository.followed(home, _own_settings(home)))
        allowed = trust.wishes(checkout)
        for wish in wishes[checkout]:
            does = f"{wish.name}: {json.dumps(wish.value)} ({wish.effect})"
            items.append(Item(str(checkout / "tdr.json"), wish.digest in allowed, [does]))
    return Review(home, found, wishes, items)


def allow(seen: Review) -> None:
    trust.allow(seen.home, seen.found)
    for checkout, wishes in seen.wishes.items():
        if wishes:
            trust.allow_wishes(checkout, (wish.digest for wish in wishes))
    _wake_daemon(seen.home)


def revoke(home: Home, start: Path | None) -> None:
    trust.revoke(home, _repositories(home, start))
    _wake_daemon(home)


def _wake_daemon(home: Home) -> None:
    """It watches the settings, and so does a quiet tick."""
    for file in (home.settings_file, home.models_file):
        with suppress(OSError):
            os.utime(file, follow_symlinks=False)


def _home_items(home: Home, found: Standing) -> Iterator[Item]:
    waiting = set(found.waiting)
    many: dict[Part, list[File]] = {Part.STATE: [], Part.OTHER: []}
    for file, part in sorted(found.parts.items(), key=lambda pair: (pair[1].value, pair[0].path)):
        is_git_config = part == Part.STATE and file.path.name == "config"
        if part in many and not is_git_config:
            many[part].append(file)
        elif part != Part.TASK or file in waiting:
            yield Item(trust.name_of(file, home), file not in waiting, _does(file, part))
    meanings = {
        Part.STATE: ("state/", "count as your approvals, saved work and spend"),
        Part.OTHER: ("other files", "may be shown to models"),
    }
    for part, files in many.items():
        if files:
            title, effect = meanings[part]
            names = ", ".join(trust.name_of(file, home) for file in files[:_MOST_NAMES])
            yield Item(title, waiting.isdisjoint(files), [f"{len(files)} in all, which {effect}: {names}"])


def _does(file: File, part: Part) -> list[str]:
    if file.versions == {ABSENT}:
        return ["is removed, so TDR's defaults apply"]
    try:
        if part == Part.LINK:
            return [f"is a link to {file.path.readlink()}" if file.path.is_symlink() else "is a submodule"]
        if part in (Part.SETTINGS, Part.MODELS):
            return list(_keys(read_json(file.path, syntax=Syntax.COMMENTS)))
        if part == Part.TASK:
            return _task(TaskFile.parse(read_task_file(file.path), file.path.stem))
        with file.path.open(encoding="utf-8-sig", errors="replace") as stream:
            lines = [line.strip() for line in stream.read(MAX_BYTES).splitlines() if line.strip()]
    except (InputError, OSError) as error:
        return [f"cannot be read: {error}"]
    if part == Part.KEYS:
        return ["sets TDR's own variables:", *map(_without_secret, lines)]
    return ["git obeys it, outside the sandbox:", *lines]


def _without_secret(line: str) -> str:
    name = line.partition("=")[0]
    return f"{name}=..." if is_secret_name(name.removeprefix("export ").strip()) else line


def _keys(data: Json, at: str = "") -> Iterator[str]:
    """A line for each value, in full. Only the names of secrets are shown."""
    for key, value in data.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = {str(index): item for index, item in enumerate(value)}
        is_note = not at and is_free(key)
        if isinstance(value, dict) and value and not is_note:
            yield from _keys(value, f"{at}{key}.")
        elif at == "env." and is_secret_name(key):
            yield f"{at}{key}: ..."
        elif not is_note:
            effect = next((_EFFECTS[step] for step in reversed(f"{at}{key}".split(".")) if step in _EFFECTS), "")
            yield f"{at}{key}: {json.dumps(value)}" + (f" ({effect})" if effect else "")


def _task(task: TaskFile) -> list[str]:
    lines = [f"is {task.status}: {task.title}"]
    lines += [f"{key}: {json.dumps(task.data[key])}" for key in _TASK_KEYS if task.data.get(key)]
    return lines + [f"runs: {one_line(subtask.command, 2000)}" for subtask in task.subtasks if subtask.command]


def _own_settings(home: Home) -> Settings:
    with suppress(InputError):
        return Settings.load(home.settings_file, tolerant=True)
    return Settings()


def _repositories(home: Home, start: Path | None) -> list[Path]:
    folders = [repository_root(start)] if start else []
    with suppress(InputError, OSError):
        folders.append(repository.locate(home, _own_settings(home)))
    return list(dict.fromkeys(tracked.real(folder) for folder in folders if folder and folder.is_dir()))


def _wishes(checkout: Path, base: str) -> list[Wish]:
    """Those of `tdr.json` as it is checked out, and wherever a task may start. A broken file asks for nothing."""
    versions = []
    with suppress(InputError):
        versions.append(Settings.load(checkout / "tdr.json", tolerant=True))
    if tracked.checkout_of(checkout) == checkout:
        for revision in (base, "HEAD", f"refs/heads/{BRANCH}"):
            with suppress(InputError, ValueError):
                content = tracked.git(checkout, "cat-file", "blob", "--end-of-options", f"{revision}:tdr.json")
                versions.append(Settings.from_bytes(os.fsencode(content), "tdr.json", tolerant=True))
    by_digest = {wish.digest: wish for version in versions for wish in repository_keys.wishes(version.data)}
    return list(by_digest.values())
