"""Installing a commit's packages with the project's own tool. A lock file is never left aside."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.languages.environments.extra_files import KEPT, InstalledFolder, keep_new_files, read_kept
from tdr.languages.environments.install_faults import is_offline, require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.store import Built, cached
from tdr.languages.environments.tables import table_at
from tdr.languages.javascript.environment import sources
from tdr.languages.javascript.environment.installed import NodeModules
from tdr.languages.javascript.environment.own_tools import real_npm
from tdr.languages.javascript.environment.toolchain import PNPM_STORE, NodeToolchain
from tdr.languages.leftovers import litter
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import remove
from tdr.workspace.tree import Tree

_OWN_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")


@dataclass(frozen=True)
class NodeInstall:
    how: str = ""  # for people, if it was not the tool's usual way
    unbuilt: list[str] = field(default_factory=list)  # the packages whose install scripts failed
    failed_scripts: list[str] = field(default_factory=list)  # the project's own


async def install(installer: Installer, toolchain: NodeToolchain, approved: Sequence[str]) -> Built[NodeInstall]:
    """A built folder with the commit's packages."""

    async def build(folder: Path) -> NodeInstall:
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            if "package.json" not in installer.files:
                tree.write("package.json", "{}")
            record = await NodeManagerRun(installer, toolchain, folder, tree).install(approved)
            await keep_new_files(tree, folder, only_named="node_modules")
            await finish_in_thread(_point_shims_at, folder, tree.path)
        await finish_in_thread(remove, folder / PNPM_STORE)
        return record

    config = sources.users_config(installer.users_variables, installer.checkout, installer.manifests)
    key = (installer.identity, approved, config, real_npm(), toolchain.node)
    return await cached("node", key, build, NodeInstall)


@dataclass
class NodeManagerRun:
    """The package manager at work in one tree."""

    installer: Installer
    toolchain: NodeToolchain
    folder: Path  # for its own use
    tree: Tree

    async def install(self, approved: Sequence[str]) -> NodeInstall:
        manager = self.toolchain.manager
        command, advice = "install", "Mend package.json"
        if manager.lock:
            command = manager.commands.locked
            advice = f"If {manager.lock} is out of date, run `{manager.name} install` and commit it"
        record = NodeInstall()
        result = await self._manage(command.split())
        if not result.ok:
            if result.ended or not (await self.any_way(f"{command} {manager.commands.no_scripts}")).ok:
                require_success(result, f"`{manager.name} {command}`", advice)
            record = await self._run_scripts_one_by_one()
        await self._add(approved)
        used = self.toolchain.manager
        if used == manager:
            return record
        return replace(record, how=" ".join([used.requirement.removesuffix("@*"), *used.options]))

    async def any_way(self, command: str) -> ProcessResult:
        """The tool's usual way first. An alternative that works is kept to; if none does, the first result counts."""
        first = await self._manage(command.split())
        if first.ok or is_offline(first):
            return first
        for manager in self.toolchain.manager.alternatives(self.installer.manifests):
            with suppress(EnvironmentFault):  # that version cannot be had
                other = await NodeToolchain.under(self.installer, manager, self.toolchain.chosen_node)
                result = await other.manage(self.installer, command.split(), self.folder, self.tree)
                if result.ok:
                    self.toolchain = other
                    return result
        return first

    async def _run_scripts_one_by_one(self) -> NodeInstall:
        """So that a browser which cannot be downloaded, or an add-on for an older Node, does not stop the others."""
        unbuilt = []
        for name in await asyncio.to_thread(self._modules.with_install_scripts):
            if not (await self._run([*self.toolchain.manager.commands.rebuild.split(), name])).ok:
                unbuilt.append(name)
        scripts = table_at(self.installer.manifests.json("package.json"), "scripts")
        patches_packages = any(path.endswith(".patch") for path in self.installer.files)
        failed_scripts = []
        for name in filter(scripts.__contains__, _OWN_SCRIPTS):
            result = await self._run([self.toolchain.manager.name, "run", name])
            if patches_packages:  # without its patches they would be other packages than the user's
                require_success(result, f'The "{name}" script of package.json', "Mend that script")
            if not result.ok:
                failed_scripts.append(name)
        return NodeInstall(unbuilt=unbuilt, failed_scripts=failed_scripts)

    async def _add(self, approved: Sequence[str]) -> None:
        absent = self._modules.still_to_add(self.installer.manifests, approved)
        if absent:
            result = await self._manage([*self.toolchain.manager.commands.add.split(), *absent])
            require_success(result, f"Adding {', '.join(absent)}", "Approve a version that the project allows")

    @property
    def _modules(self) -> NodeModules:
        return NodeModules([InstalledFolder("", self.tree.path / "node_modules")])

    async def _manage(self, arguments: Sequence[str]) -> ProcessResult:
        return await self.toolchain.manage(self.installer, arguments, self.folder, self.tree)

    async def _run(self, argv: Sequence[str]) -> ProcessResult:
        return await self.toolchain.run(self.installer, argv, self.folder, self.tree)


def _point_shims_at(folder: Path, old_root: Path) -> None:
    """pnpm's programs are shell scripts whose NODE_PATH names the place of the install."""
    new_root = (folder / KEPT).resolve()
    for modules in read_kept(folder).installed:
        for shim in modules.source.resolve().glob(".bin/*"):
            if shim.is_file() and shim.resolve() == shim:
                shim.write_bytes(shim.read_bytes().replace(bytes(old_root), bytes(new_root)))
