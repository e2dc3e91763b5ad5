"""Lock files after an edit to their manifest. Only the tool that owns one can check it, or bring it up to date."""

import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tdr.languages.environments.installer import Installer, is_offline
from tdr.languages.javascript.environment.node import NodeManager
from tdr.languages.python.environment import interpreter, managers
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import scratch_folder
from tdr.workspace.tree import Tree

_PYTHON = re.compile(r"(.*/)?pyproject\.toml|Pipfile")


@dataclass(frozen=True)
class _Lock:
    path: str
    command: str  # that mends it
    check: Callable[[], Awaitable[ProcessResult]]
    update: Callable[[], Awaitable[ProcessResult]]


async def out_of_date(installer: Installer, changed: Collection[str]) -> dict[str, str]:
    """The lock files that do not match the changed manifests, each with the command that mends it."""
    if not _concerned(installer, changed):
        return {}
    async with installer.mirror.tree(installer.commit) as tree:
        with scratch_folder() as folder:
            return {lock.path: lock.command async for lock in _stale(installer, changed, folder, tree)}


async def updated(installer: Installer, changed: Collection[str]) -> dict[str, bytes]:
    """New contents for those lock files, where their tool can make them."""
    found: dict[str, bytes] = {}
    if not _concerned(installer, changed):
        return found
    async with installer.mirror.tree(installer.commit) as tree:
        with scratch_folder() as folder:
            async for lock in _stale(installer, changed, folder, tree):
                if (await lock.update()).ok:
                    found[lock.path] = tree.locate(lock.path).read_bytes()
    return found


def _concerned(installer: Installer, changed: Collection[str]) -> list[managers.Manager | NodeManager]:
    python, node = managers.of(installer.manifests), NodeManager.of(installer.manifests)
    found: list[managers.Manager | NodeManager] = []
    if python and python.locked and any(_PYTHON.fullmatch(path) or path == python.lock for path in changed):
        found.append(python)
    if node.lock and any(os.path.basename(path) == "package.json" or path == node.lock for path in changed):
        found.append(node)
    return found


async def _stale(installer: Installer, changed: Collection[str], folder: Path, tree: Tree) -> AsyncIterator[_Lock]:
    for manager in _concerned(installer, changed):
        if isinstance(manager, NodeManager):
            lock = _node_lock(manager, installer, folder, tree)
        else:
            lock = await _python_lock(manager, installer, folder, tree)
        result = await lock.check()
        if is_offline(result):
            installer.require(result, f"Checking {lock.path}")
        if not result.ok:
            yield lock


def _node_lock(manager: NodeManager, installer: Installer, folder: Path, tree: Tree) -> _Lock:
    def command(words: str) -> Callable[[], Awaitable[ProcessResult]]:
        return partial(manager.run, installer, words.split(), folder, tree)

    commands = manager.commands
    return _Lock(manager.lock, f"{manager.name} install", command(commands.check), command(commands.relock))


async def _python_lock(manager: managers.Manager, installer: Installer, folder: Path, tree: Tree) -> _Lock:
    _, about = await interpreter.choose(installer)
    installer = replace(installer, python=Path(about["base"]), required_uv=await managers.required_uv(installer))
    await installer.venv(folder)
    session = await managers.Session.open(manager, installer, folder, tree)
    return _Lock(manager.lock, f"{manager.name} lock", session.check_lock, partial(session.run, manager.relock))
