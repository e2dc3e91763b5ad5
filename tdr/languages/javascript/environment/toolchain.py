"""The Node and the package manager of one project, for its install and for every command in its trees."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tdr.languages.environments.installer import Installer
from tdr.languages.environments.version_ranges import in_range
from tdr.languages.javascript.environment import node_needs, sources
from tdr.languages.javascript.environment.managers import NodeManager
from tdr.languages.javascript.environment.newer_node import ChosenNode
from tdr.languages.javascript.environment.own_tools import MODULES, find_npm, install_tools
from tdr.languages.javascript.package_json import package_json_in, split_requirement
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE
from tdr.sandbox import ProcessResult, allowlist
from tdr.workspace.tree import Tree

PNPM_STORE = "store"  # in the folder that is being built
_NPM_FOR_NEWER_NODE = "npm@11"  # a system's own npm may run only on the system's Node
# The versions are chosen and the packages are in place, so pnpm must not look for others.
_PNPM_SETTINGS = {
    "manage_package_manager_versions": "false",
    "package_manager_strict_version": "false",
    "pm_on_fail": "ignore",
    "verify_deps_before_run": "false",
    "engine_strict": "false",
}
_BUILD_SETTINGS = ("BuiltDependencies", "allowBuilds")  # with one, a project says whose scripts pnpm runs


@dataclass(frozen=True)
class NodeToolchain:
    manager: NodeManager
    chosen_node: ChosenNode
    fetched: Sequence[Path] = ()  # the `node_modules` of each package manager that is not the one on PATH

    @classmethod
    async def of(cls, installer: Installer) -> Self:
        """Raises EnvironmentFault if a part cannot be had."""
        needs = await asyncio.to_thread(node_needs.of_project, installer.manifests)
        node = await ChosenNode().meeting(installer, needs)
        return await cls.under(installer, NodeManager.of(installer.manifests), node)

    @classmethod
    async def under(cls, installer: Installer, manager: NodeManager, node: ChosenNode) -> Self:
        """With that Node, unless the package manager needs a newer one."""
        fetched = []
        if not await _is_on_path(installer, manager):
            modules = await install_tools(installer, [manager.requirement]) / MODULES
            about = package_json_in(modules / split_requirement(manager.requirement)[0])
            need = node_needs.of_package(manager.requirement, about, node_needs.Firmness.FIRM)
            node = await node.meeting(installer, [need])
            fetched.append(modules)
        if node.program and not node.program.with_name("npm").exists():
            fetched.append(await install_tools(installer, [_NPM_FOR_NEWER_NODE]) / MODULES)
        return cls(manager, node, tuple(fetched))

    @property
    def node(self) -> Path | None:
        """None for the one on PATH."""
        return self.chosen_node.program

    @property
    def path(self) -> list[Path]:
        """To go before the machine's PATH."""
        folders = [modules / ".bin" for modules in self.fetched]
        if self.node:
            folders.append(self.node.parent)
        return folders

    @property
    def read(self) -> list[Path]:
        folders = list(self.fetched)
        if self.node:
            folders += allowlist.installation(self.node)
        users_copy = shutil.which(self.manager.name)
        if users_copy:
            folders += [folder for folder in Path(users_copy).resolve().parents if folder.name == "node_modules"][:1]
        return folders

    @property
    def variables(self) -> dict[str, str]:
        variables = {"COREPACK_ENABLE_STRICT": "0"}
        if self.manager.name == "pnpm":
            variables |= _for_pnpm(_PNPM_SETTINGS)
        elif self.manager.name == "yarn" and not self.manager.is_modern_yarn:  # that refuses a setting it does not know
            variables["YARN_IGNORE_ENGINES"] = "true"  # it would refuse a Node that is newer than some package knows
        return variables

    async def manage(self, installer: Installer, arguments: Sequence[str], folder: Path, tree: Tree) -> ProcessResult:
        """Run the package manager."""
        return await self.run(installer, [self.manager.name, *arguments, *self.manager.options], folder, tree)

    async def run(self, installer: Installer, argv: Sequence[str], folder: Path, tree: Tree) -> ProcessResult:
        """One step of an install."""
        search_path = os.pathsep.join([*map(str, self.path), allowlist.variables()["PATH"]])
        program = shutil.which(argv[0], path=search_path) or find_npm()
        env = sources.empty_tokens(installer.manifests, installer.given_variables)
        env |= self.variables | self._install_variables(installer, folder) | {"PATH": search_path}
        config = sources.users_config(installer.users_variables, installer.checkout, installer.manifests)
        return await installer.run([program, *argv[1:]], folder, tree, config=config, read=self.read, env=env)

    def _install_variables(self, installer: Installer, folder: Path) -> dict[str, str]:
        variables = {"npm_config_engine_strict": "false"} | self._headers()
        if self.manager.name == "pnpm":
            variables |= _for_pnpm({"store_dir": str(folder / PNPM_STORE)})
            if _leaves_builds_open(installer):
                variables |= _for_pnpm({"dangerously_allow_all_builds": "true"})
        elif self.manager.is_modern_yarn:  # the same packages, in a form that can be linked into a tree
            variables |= {"YARN_NODE_LINKER": "node-modules", "YARN_ENABLE_IMMUTABLE_INSTALLS": "false"}
        return variables

    def _headers(self) -> dict[str, str]:
        """Those that came with Node spare a download for each add-on that is compiled."""
        node = self.node or Path(shutil.which("node") or "node").resolve()
        home = node.parent.parent
        if (home / "include/node/node.h").is_file():
            return {"npm_config_nodedir": str(home)}
        return {}


async def _is_on_path(installer: Installer, manager: NodeManager) -> bool:
    if manager.name == "npm" and manager.versions == "*":
        return True
    version = await installer.installed_version(manager.name)
    return bool(version) and (manager.in_repository or bool(in_range(version, manager.versions)))


def _for_pnpm(settings: dict[str, str]) -> dict[str, str]:
    """pnpm 11 has a prefix of its own."""
    return {f"{tool}_config_{name}": value for name, value in settings.items() for tool in ("npm", "pnpm")}


def _leaves_builds_open(installer: Installer) -> bool:
    """Then it may count on pnpm 9, which runs every package's install scripts."""
    settings = installer.manifests.text("package.json") + installer.manifests.text(PNPM_WORKSPACE)
    is_pinned = "packageManager" in installer.manifests.json("package.json")
    return not is_pinned and not any(word in settings for word in _BUILD_SETTINGS)
