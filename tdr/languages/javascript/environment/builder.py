"""A commit's `node_modules`: the checkout's if they are what it pins, or else installed by the project's own tool."""

import asyncio
import posixpath
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tdr.languages.environments.extra_files import InstalledFolder, read_kept
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, stamps
from tdr.languages.environments.lock_files import LockFile
from tdr.languages.javascript.environment import node_needs
from tdr.languages.javascript.environment.beside import folders_with_its_tools, linked_packages, with_neighbour
from tdr.languages.javascript.environment.install import NodeInstall, NodeManagerRun, install
from tdr.languages.javascript.environment.installed import NodeModules, from_checkout
from tdr.languages.javascript.environment.language_environment import NodeEnvironment
from tdr.languages.javascript.environment.links import local_packages
from tdr.languages.javascript.environment.managers import NodeManager
from tdr.languages.javascript.environment.newer_node import ChosenNode
from tdr.languages.javascript.environment.node_needs import Firmness
from tdr.languages.javascript.environment.own_tools import install_tools
from tdr.languages.javascript.environment.package_tools import TOOLS
from tdr.languages.javascript.environment.toolchain import NodeToolchain
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.package_json import DEPENDENCY_TABLES, PREFIX
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.paths import is_test_path
from tdr.workspace.tree import Tree

_REQUIREMENT = re.compile(r"(@[a-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*(@[\w^~<>=*][\w.^~<>=*|+ -]*)?")


@dataclass(frozen=True)
class _Packages:
    """The project's own."""

    folders: list[InstalledFolder]
    toolchain: NodeToolchain | None = None  # None where another language's project only has a package.json
    record: NodeInstall = field(default_factory=NodeInstall)

    @property
    def node(self) -> ChosenNode:
        return self.toolchain.chosen_node if self.toolchain else ChosenNode()


class NodeEnvironmentBuilder(EnvironmentBuilder):
    prefix = PREFIX
    example = "npm:zod@^3"

    def __init__(self) -> None:
        super().__init__(TOOLS)

    def claims(self, installer: Installer) -> bool:
        return "package.json" in installer.manifests.contents

    async def check_machine(self, installer: Installer) -> None:
        if _has_tests(installer):
            needs = await asyncio.to_thread(node_needs.of_project, installer.manifests)
            if any(need.firmness is Firmness.FIRM for need in needs):
                await ChosenNode().meeting(installer, needs)

    def is_requirement(self, text: str) -> bool:
        return bool(_REQUIREMENT.fullmatch(text)) and not text.endswith((".tgz", ".tar", ".gz"))

    async def build(self, request: EnvironmentRequest) -> NodeEnvironment:
        return await self._with_neighbours(request, {request.installer.mirror.root})

    async def _with_neighbours(self, request: EnvironmentRequest, seen: set[str]) -> NodeEnvironment:
        """`seen` are the roots that have their packages already."""
        installer = request.installer
        environment = await self._build_own(request)
        linked = await linked_packages(installer)
        environment = replace(environment, local=[*environment.local, *linked])
        for folder in sorted({*(package.folder for package in linked), *folders_with_its_tools(installer)}):
            other = await installer.at(folder)
            if other.mirror.root not in seen:
                seen.add(other.mirror.root)
                asked = replace(request, installer=other, approved=(), tools=(), installed=())
                environment = with_neighbour(environment, folder, await self._with_neighbours(asked, seen))
        return environment

    async def _build_own(self, request: EnvironmentRequest) -> NodeEnvironment:
        is_only_node = request.is_claimed and not request.is_claimed_by_others
        own = await _projects_packages(request, is_only_node)
        tools = []
        if request.tools:
            tools = await _modules_in(await install_tools(request.installer, request.tools))
        return await asyncio.to_thread(_node_environment, request.installer, own, tools, is_only_node)

    def has_lock_for(self, installer: Installer, changed: Collection[str]) -> bool:
        lock = NodeManager.of(installer.manifests).lock
        return bool(lock) and (lock in changed or "package.json" in map(posixpath.basename, changed))

    async def open_lock(self, installer: Installer, folder: Path, tree: Tree) -> LockFile:
        manager = NodeManager.of(installer.manifests)
        run = NodeManagerRun(installer, await NodeToolchain.of(installer), folder, tree)
        return LockFile(
            path=manager.lock,
            command=f"{manager.name} install",
            check=partial(run.any_way, manager.commands.check),
            update=partial(run.any_way, manager.commands.relock),
        )


async def _projects_packages(request: EnvironmentRequest, is_only_node: bool) -> _Packages:
    """Those that a `setup` command left, or else the checkout's, or else new ones."""
    installer, approved = request.installer, request.approved
    folders = _node_modules(request.installed)
    if approved or not folders:
        folders = await from_checkout(installer, approved)
    # Another language's project, whose package.json only builds its assets, does not pay for an install.
    is_in_use = is_only_node or (request.is_claimed and _has_tests(installer))
    if not is_in_use and not approved:
        return _Packages(folders)
    toolchain = await NodeToolchain.of(installer)
    packages = _Packages(folders, toolchain)
    if not folders and (approved or _declares_packages(installer)):
        packages = await _installed(request, toolchain)
    return await _with_the_node_they_need(request, packages, toolchain)


async def _with_the_node_they_need(
    request: EnvironmentRequest, packages: _Packages, toolchain: NodeToolchain
) -> _Packages:
    """Not every lock file says what its packages need, and a project may have none."""
    installer, modules = request.installer, NodeModules(packages.folders)
    needs = await asyncio.to_thread(modules.node_needs, installer.manifests)
    node = await toolchain.chosen_node.meeting(installer, needs)
    toolchain = await NodeToolchain.under(installer, toolchain.manager, node)
    is_from_setup = packages.folders == _node_modules(request.installed)
    if toolchain.node and not is_from_setup and await asyncio.to_thread(modules.has_compiled_addons):
        return await _installed(request, toolchain)  # one loads only in the Node that it was compiled for
    return replace(packages, toolchain=toolchain)


async def _installed(request: EnvironmentRequest, toolchain: NodeToolchain) -> _Packages:
    built = await install(request.installer, toolchain, request.approved)
    return _Packages(await _modules_in(built.folder), toolchain, built.record)


def _declares_packages(installer: Installer) -> bool:
    package_json = installer.manifests.json("package.json")
    declares_any = any(map(package_json.get, (*DEPENDENCY_TABLES, "workspaces")))
    return declares_any or PNPM_WORKSPACE in installer.manifests.contents


def _has_tests(installer: Installer) -> bool:
    return any(path.endswith(JAVASCRIPT) and is_test_path(path) for path in installer.files)


async def _modules_in(built: Path) -> list[InstalledFolder]:
    return _node_modules((await asyncio.to_thread(read_kept, built)).installed)


def _node_modules(folders: Iterable[InstalledFolder]) -> list[InstalledFolder]:
    return [folder for folder in folders if folder.source.name == "node_modules"]


def _node_environment(
    installer: Installer, own: _Packages, tools: list[InstalledFolder], is_only_node: bool
) -> NodeEnvironment:
    folders = own.folders + tools
    lacks = NodeModules(own.folders).absent(installer.manifests) | {PREFIX + name for name in own.record.unbuilt}
    shortfall = own.node.shortfall(Firmness.CLAIM)
    if not folders and not is_only_node:
        return NodeEnvironment(lacks=lacks, shortfall=shortfall, toolchain=own.toolchain)
    stamped = [folder.source for folder in folders]
    node = shutil.which("node")
    if node:
        stamped.append(Path(node).resolve())
    return NodeEnvironment(
        key=(stamps(stamped), own.toolchain),
        description=[_origin(installer, own, folders), *_departures(own)],
        lacks=lacks,
        shortfall=shortfall,
        modules=NodeModules(folders),
        local=local_packages(installer.manifests, installer.files, NodeModules(own.folders)),
        toolchain=own.toolchain,
        checkout=installer.whole_checkout,
    )


def _origin(installer: Installer, own: _Packages, folders: list[InstalledFolder]) -> str:
    if not folders:
        return "Node, with no packages"
    if installer.checkout and folders[0].source.is_relative_to(installer.checkout):
        return "node_modules from the checkout"
    return f"node_modules installed by TDR with {own.record.how or NodeManager.of(installer.manifests).name}"


def _departures(own: _Packages) -> Iterator[str]:
    """From what a plain install on this machine would give."""
    if own.node.program:
        yield f"Node {own.node.version}, as the project asks for a newer one than that on PATH"
    for need in (each.need for each in own.node.unmet[:1]):
        yield f"Node {own.node.version}, although {need.who} asks for {need.versions}"
    if own.record.unbuilt:
        yield f"the install scripts of {', '.join(own.record.unbuilt)} failed"
    for name in own.record.failed_scripts:
        yield f'the project\'s "{name}" script failed'
