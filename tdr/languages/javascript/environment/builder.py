"""A commit's `node_modules`: the checkout's if they are what it pins, or else installed by the project's own tool."""

import asyncio
import posixpath
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.extra_files import InstalledFolder, keep_new_files, read_kept
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, stamps
from tdr.languages.environments.lock_files import LockFile
from tdr.languages.environments.store import NoRecord, cached
from tdr.languages.javascript.environment import sources
from tdr.languages.javascript.environment.installed import NodeModules, from_checkout
from tdr.languages.javascript.environment.language_environment import NodeEnvironment
from tdr.languages.javascript.environment.managers import PNPM_STORE, NodeManager, install_tools, real_npm
from tdr.languages.javascript.environment.package_tools import TOOLS
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.package_json import DEPENDENCY_TABLES, PREFIX
from tdr.languages.leftovers import litter
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.paths import is_test_path
from tdr.sandbox.scratch import remove
from tdr.workspace.tree import Tree

_REQUIREMENT = re.compile(r"(@[a-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*(@[\w^~<>=*][\w.^~<>=*|+ -]*)?")


class NodeEnvironmentBuilder(EnvironmentBuilder):
    prefix = PREFIX
    example = "npm:zod@^3"

    def __init__(self) -> None:
        super().__init__(TOOLS)

    def claims(self, installer: Installer) -> bool:
        return "package.json" in installer.manifests.contents

    def is_requirement(self, text: str) -> bool:
        return bool(_REQUIREMENT.fullmatch(text)) and not text.endswith((".tgz", ".tar", ".gz"))

    async def build(self, request: EnvironmentRequest) -> NodeEnvironment:
        is_only_node = request.is_claimed and not request.is_claimed_by_others
        own = await _projects_modules(request, is_only_node)
        tools = []
        if request.tools:
            tools = await _modules_in(await install_tools(request.installer, request.tools))
        return await asyncio.to_thread(_node_environment, request.installer, own, tools, is_only_node)

    def has_lock_for(self, installer: Installer, changed: Collection[str]) -> bool:
        lock = NodeManager.of(installer.manifests).lock
        return bool(lock) and (lock in changed or "package.json" in map(posixpath.basename, changed))

    async def open_lock(self, installer: Installer, folder: Path, tree: Tree) -> LockFile:
        manager = NodeManager.of(installer.manifests)
        return LockFile(
            path=manager.lock,
            command=f"{manager.name} install",
            check=partial(manager.run, installer, manager.commands.check.split(), folder, tree),
            update=partial(manager.run, installer, manager.commands.relock.split(), folder, tree),
        )


async def _projects_modules(request: EnvironmentRequest, is_only_node: bool) -> list[InstalledFolder]:
    """Those that a `setup` command left, or else the checkout's, or else new ones."""
    installer, approved = request.installer, request.approved
    folders = _node_modules(request.installed)
    if approved or not folders:
        folders = await from_checkout(installer, approved)
    if not folders and (approved or _is_worth_installing(installer, is_only_node)):
        folders = await _modules_in(await _install(installer, approved))
    return folders


def _is_worth_installing(installer: Installer, is_only_node: bool) -> bool:
    """Another language's project, whose package.json only builds its assets, does not pay for an install."""
    package_json = installer.manifests.json("package.json")
    declares_any = any(map(package_json.get, (*DEPENDENCY_TABLES, "workspaces")))
    if not declares_any and "pnpm-workspace.yaml" not in installer.manifests.contents:
        return False
    return is_only_node or any(path.endswith(JAVASCRIPT) and is_test_path(path) for path in installer.files)


async def _install(installer: Installer, approved: Sequence[str]) -> Path:
    """A built folder with the commit's packages."""

    async def build(folder: Path) -> NoRecord:
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            await _install_in(tree, installer, approved, folder)
            await keep_new_files(tree, folder, only_named="node_modules")
        await finish_in_thread(remove, folder / PNPM_STORE)
        return NoRecord()

    config = sources.users_config(installer.users_variables, installer.checkout, installer.manifests)
    return (await cached("node", (installer.identity, approved, config, real_npm()), build, NoRecord)).folder


async def _install_in(tree: Tree, installer: Installer, approved: Sequence[str], folder: Path) -> None:
    manager = NodeManager.of(installer.manifests)
    if "package.json" not in installer.files:
        tree.write("package.json", "{}")
    command, advice = "install", "Mend package.json"
    if manager.lock:
        command = manager.commands.locked
        advice = f"If {manager.lock} is out of date, run `{manager.name} install` and commit it"
    result = await manager.run(installer, command.split(), folder, tree)
    require_success(result, f"`{manager.name} {command}`", advice)
    installed = NodeModules([InstalledFolder("", tree.path / "node_modules")])
    absent = installed.still_to_add(installer.manifests, approved)
    if absent:
        result = await manager.run(installer, [*manager.commands.add.split(), *absent], folder, tree)
        require_success(result, f"Adding {', '.join(absent)}", "Approve a version that the project allows")


async def _modules_in(built: Path) -> list[InstalledFolder]:
    return _node_modules((await asyncio.to_thread(read_kept, built)).installed)


def _node_modules(folders: Iterable[InstalledFolder]) -> list[InstalledFolder]:
    return [folder for folder in folders if folder.source.name == "node_modules"]


def _node_environment(
    installer: Installer, own: list[InstalledFolder], tools: list[InstalledFolder], is_only_node: bool
) -> NodeEnvironment:
    folders = own + tools
    lacks = NodeModules(own).absent(installer.manifests)
    if not folders and not is_only_node:
        return NodeEnvironment(lacks=lacks)
    stamped = [folder.source for folder in folders]
    node = shutil.which("node")
    if node:
        stamped.append(Path(node).resolve())
    return NodeEnvironment(
        key=stamps(stamped),
        description=[_describe(installer, folders)],
        lacks=lacks,
        modules=NodeModules(folders),
        checkout=installer.checkout,
    )


def _describe(installer: Installer, folders: list[InstalledFolder]) -> str:
    if not folders:
        return "Node, with no packages"
    if installer.checkout and folders[0].source.is_relative_to(installer.checkout):
        return "node_modules from the checkout"
    return f"node_modules installed by TDR with {NodeManager.of(installer.manifests).name}"
