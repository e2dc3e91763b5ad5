"""What the tracked files of a home would do, in words, for a person who is asked to trust them."""

import json
from collections.abc import Iterator
from typing import Any

from tdr.documents import MAX_BYTES, Json, JsonDialect, read_json
from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.queue.trust.standing import FileRole
from tdr.queue.trust.tracked import ABSENT, TrackedFile
from tdr.redaction.values import is_secret_name
from tdr.stray_keys import is_note_key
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


def describe_effects(file: TrackedFile, role: FileRole) -> list[str]:
    if file.versions == {ABSENT}:
        return ["is removed, so TDR's defaults apply"]
    try:
        return _read_and_describe(file, role)
    except (InputError, OSError) as error:
        return [f"cannot be read: {error}"]


def _read_and_describe(file: TrackedFile, role: FileRole) -> list[str]:
    path = file.path
    if role == FileRole.LINK:
        return [f"is a link to {path.readlink()}" if path.is_symlink() else "is a submodule"]
    if role in (FileRole.SETTINGS, FileRole.MODELS):
        return _describe_settings(read_json(path, syntax=JsonDialect.COMMENTS))
    if role == FileRole.TASK:
        return _describe_task(TaskFile.parse(read_task_file(path), path.stem))
    lines = [line.strip() for line in read_text(path, MAX_BYTES).splitlines() if line.strip()]
    if role == FileRole.KEYS:
        return ["sets TDR's own variables:", *map(_without_secret, lines)]
    return ["git obeys it, outside the sandbox:", *lines]


def _without_secret(line: str) -> str:
    name = line.partition("=")[0]
    return f"{name}=..." if is_secret_name(name.removeprefix("export ").strip()) else line


def _describe_settings(data: Json) -> list[str]:
    """A line for each value, in full. Of a secret, only the name is shown."""
    settings = {key: value for key, value in data.items() if not is_note_key(key)}
    lines = []
    for parent, key, value in _leaves(settings):
        name = f"{parent}{key}"
        if parent == "env." and is_secret_name(key):
            lines.append(f"{name}: ...")
        else:
            lines.append(f"{name}: {json.dumps(value)}{_effect(name)}")
    return lines


def _leaves(data: Json, parent: str = "") -> Iterator[tuple[str, str, Any]]:
    """Each value that holds no object, with its key and the dotted path of the keys above it."""
    for key, value in data.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{parent}{key}.")
        else:
            yield parent, key, value


def _effect(name: str) -> str:
    """The effect of the innermost key of a dotted path that has one."""
    for key in reversed(name.split(".")):
        if key in _EFFECTS:
            return f" ({_EFFECTS[key]})"
    return ""


def _describe_task(task: TaskFile) -> list[str]:
    lines = [f"is {task.status}: {task.title}"]
    lines += [f"{key}: {json.dumps(task.data[key])}" for key in _TASK_KEYS if task.data.get(key)]
    lines += [f"runs: {one_line(subtask.command, 2000)}" for subtask in task.subtasks if subtask.command]
    return lines
