"""`tdr eval add`: making a case of one of a home's tasks. The queue is only read."""

import asyncio
import os
import re
import shlex
import shutil
from pathlib import Path

import msgspec

from tdr.concurrency import finish_in_thread
from tdr.documents import Json, read_json, write_json
from tdr.encoding import decode, read_text
from tdr.errors import InputError
from tdr.evals.suite import LIMIT, files_in
from tdr.file_locks import locked
from tdr.flow.checkpoint import Checkpoint
from tdr.languages.leftovers import litter
from tdr.queue import records
from tdr.service.open_home import OpenHome
from tdr.task import TaskFile
from tdr.validation import conform
from tdr.workspace.git import Git
from tdr.workspace.mirror import Mirror

_OF_THE_QUEUE = ("task_id", "status", "priority", "depends_on", "schedule", "holdout")
_OF_THE_REPOSITORY = ("setup", "test", "env", "services", "protect", "thresholds", "smoke", "layers", "waive")


class AddedCase(msgspec.Struct, frozen=True):
    suite: str
    case: str
    draft: bool  # whether it has no key yet
    message: str  # for the person


async def add_case(opened: OpenHome, task_id: str, suite: Path, key: Path | None) -> AddedCase:
    """Append a case that starts where the task did. `key` is a file or a folder of tests."""
    task, checkpoint = await asyncio.to_thread(_read_task, opened, task_id)
    mirror = await Mirror.open(opened.home.mirror)
    checkpoint = checkpoint or await _as_if_begun(opened, mirror)
    origin, tests = await _choose_key(task, checkpoint, mirror, key)
    case = await asyncio.to_thread(_case, opened, task, tests, suite)
    name = re.sub(r"[^\w-]+", "-", task.stem)
    async with mirror.tree(checkpoint.base, litter()) as tree:
        await finish_in_thread(_append, suite, name, case, tree.path)
    about = f"Its key is {origin}." if tests else 'The task has no tests, so it is a draft: fill in its "key".'
    command = shlex.join(["tdr", "eval", str(suite), "--case", name])
    message = f'Added the case "{name}" to {suite}. {about}\nRun it with: {command}'
    return AddedCase(str(suite), name, not tests, message)


def _read_task(opened: OpenHome, task_id: str) -> tuple[TaskFile, Checkpoint | None]:
    stem = opened.find(task_id).stem
    run_id = records.TaskRecord.load(opened.home, stem).run_id
    return opened.read(stem), records.read_checkpoint(opened.home, stem, run_id)


async def _as_if_begun(opened: OpenHome, mirror: Mirror) -> Checkpoint:
    """A task that TDR has not run starts from the repository's HEAD."""
    checkout = await asyncio.to_thread(opened.checkout)
    head = await Git(checkout).resolve("HEAD") if checkout.exists() else None
    if not head:
        raise InputError(f"The task has not run, and {checkout} has no commit to start from. Run the task first.")
    await mirror.fetch(checkout, head)
    return Checkpoint.start("", head)


async def _choose_key(
    task: TaskFile, checkpoint: Checkpoint, mirror: Mirror, key: Path | None
) -> tuple[str, dict[str, str]]:
    """The best tests that there are, and where they come from."""
    if key:
        return f"the tests in {key}", await asyncio.to_thread(_read_key, key)
    held_out = {**checkpoint.holdout_tests, **task.holdout}
    if held_out:
        return "its held-out tests", held_out
    if task.test_files:
        return "its acceptance tests, which the task no longer shows", dict(task.test_files)
    frozen = await mirror.read_many(checkpoint.head, checkpoint.frozen_tests)
    return "the Reviewer's tests; check that they are right", {path: decode(text) for path, text in frozen.items()}


def _read_key(key: Path) -> dict[str, str]:
    tests = {f"tests/{key.name}": read_text(key)} if key.is_file() else files_in(key)
    if not tests:
        raise InputError(f"--key {key} holds no file. Give a test file, or a folder laid out like the repository.")
    return tests


def _case(opened: OpenHome, task: TaskFile, tests: dict[str, str], suite: Path) -> Json:
    """The case as a suite's file has it, less its name and folder."""
    case: Json = {"task": _task_fields(task, tests)}
    for field, names in (("skills", task.skills), ("reference_files", task.reference_files)):
        if names:
            case["task"][field] = [_from_suite(name, opened.home.root, suite) for name in names]
    if tests:
        case["key"] = {"tests": tests}
    else:
        case |= {"key": {}, "draft": True}
    settings = {name: value for name, value in opened.settings.data.items() if name in _OF_THE_REPOSITORY}
    if settings:
        case["settings"] = settings
    return case


def _task_fields(task: TaskFile, key_tests: dict[str, str]) -> Json:
    """What the person wrote in the task, less what is for the queue or would show the key."""
    fields = records.own_fields(task)
    left_out = set(_OF_THE_QUEUE)
    if key_tests and key_tests == task.test_files:
        left_out.add("tests")
    return {name: value for name, value in fields.items() if name not in left_out}


def _from_suite(name: str, home: Path, suite: Path) -> str:
    """A task finds files from the home, and a case from its suite."""
    if os.path.isabs(name) or not os.path.exists(home / name):
        return name
    return os.path.relpath(os.path.realpath(home / name), suite.parent.resolve())


def _append(suite: Path, name: str, case: Json, start: Path) -> None:
    relative = f"cases/{name}/start"
    suite.parent.mkdir(parents=True, exist_ok=True)
    with locked(suite.parent):
        data = read_json(suite, LIMIT) if suite.exists() else {"version": 1, "cases": []}
        clean, _ = conform(data, "suite", str(suite))
        if any(item["name"] == name for item in clean["cases"]) or os.path.lexists(suite.parent / relative):
            raise InputError(f'{suite} already has a case "{name}". Rename it and its folder, or give --suite.')
        shutil.copytree(start, suite.parent / relative, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        added = {"name": name, "folder": relative} | case
        write_json(suite, data | {"cases": [*clean["cases"], added]})
