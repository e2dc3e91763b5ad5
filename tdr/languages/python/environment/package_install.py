"""Installing a project's own packages: by its tool, by `uv pip`, and by the `setup` command."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.languages.environments.extra_files import keep_new_files
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.local_sources import folder_of
from tdr.languages.environments.manifests import paths_named_in
from tdr.languages.environments.package_tools import all_tools
from tdr.languages.environments.store import cached
from tdr.languages.leftovers import litter
from tdr.languages.python.environment import configs, managers
from tdr.languages.python.environment.installer import BUILD_LITTER, BuiltVenv, InstallRecord, PythonInstaller
from tdr.languages.python.environment.manager_run import ManagerRun
from tdr.languages.python.environment.manifests import Group
from tdr.languages.python.environment.packages import Packages, sites_of
from tdr.languages.python.environment.pip import LeftOut, Pip, project_sources
from tdr.languages.python.environment.requirement_files import Requirements
from tdr.languages.python.environment.versions import canonical_name, parse_requirement
from tdr.sandbox import allowlist
from tdr.text import one_line
from tdr.workspace.tree import Tree

_MAY_NAME_A_FILE = re.compile(r"^[-.]|file:|\$|^[^@;]*/")


@dataclass(frozen=True)
class PackageInstall:
    installer: PythonInstaller
    needs: Requirements
    groups: Sequence[Group]
    approved: Sequence[str]
    theirs: Packages  # the user's, which stay where they will do

    async def cached(self) -> BuiltVenv:
        return await cached("packages", await asyncio.to_thread(self._key), self._build, InstallRecord)

    def _key(self) -> object:
        """No two repositories share one: it is built from a download cache that the repository's code can write."""
        installer, setup, variables = self.installer, self.installer.settings.setup, self.installer.users_variables
        own = project_sources(installer, self.needs)
        users = (installer.users_sources, configs.for_uv(variables), configs.for_pdm(variables, installer.checkout))
        key: list[object] = [installer.repository, installer.runtime, vars(self.needs), own, users]
        key += [installer.given_variables, list(self.theirs.sites), self.theirs.versions()]
        key += [installer.manifests.text("uv.toml"), installer.manifests.tool("uv")]
        local = list(filter(_MAY_NAME_A_FILE.search, self.needs.packages + self.needs.options))
        if setup:
            local.append(setup)
        if local or managers.manager_for(installer.manifests) or any(map(folder_of, own.places)):
            named = paths_named_in(" ".join(local))
            inputs = {path: installer.files[path].id for path in named if path in installer.files}
            key += [installer.identity, inputs, self.groups, setup, dict(installer.settings.env) if setup else None]
        return key

    async def _build(self, folder: Path) -> InstallRecord:
        installer, setup = self.installer, self.installer.settings.setup or ""
        await installer.make_venv(folder, with_pip="pip" in setup)
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            if setup:
                return await self._install_with_setup(setup, folder, tree)
            left_out = await self._install(folder, tree)
        return InstallRecord(tree=str(tree.top), failed=left_out.failed, notes=left_out.notes)

    async def _install(self, folder: Path, tree: Tree) -> LeftOut:
        manager = managers.manager_for(self.installer.manifests)
        if manager is None:
            pip = await Pip.open(self.installer, folder, tree, self.needs)
            return await pip.install_beside(self.theirs)
        groups = list({(group.kind, group.name): group for group in filter(manager.knows, self.groups)}.values())
        run = await ManagerRun.open(manager, self.installer, folder, tree)
        by_manager = await run.install(groups, self.approved)
        by_pip = await self._install_the_rest(manager, groups, folder, tree)
        origin = f"installed by {manager.name}"
        if manager.locked:
            origin += f" from {manager.lock}"
        return LeftOut(by_manager.failed + by_pip.failed, [origin, *by_manager.notes, *by_pip.notes])

    async def _install_the_rest(
        self, manager: managers.Manager, groups: Sequence[Group], folder: Path, tree: Tree
    ) -> LeftOut:
        """Requirement files beside the tool's tables may add packages, and may change none."""
        installed = (await asyncio.to_thread(Packages.in_venv, folder)).versions()
        tied = self.installer.manifests.tied_to_sources
        owned = {pin.name for pin in manager.pins}.union(tied, installed)
        owned.update(canonical_name(line) for group in groups for line in group.lines)
        more = [line for line in self.needs.packages if parse_requirement(line) and canonical_name(line) not in owned]
        if not more:
            return LeftOut()
        needs = Requirements([], more, _held_versions(manager, installed) + self.needs.constraints, self.needs.options)
        pip = await Pip.open(self.installer, folder, tree, needs, never=sorted(tied.keys() - installed.keys()))
        return await pip.install_beside(self.theirs)

    async def _install_with_setup(self, setup: str, folder: Path, tree: Tree) -> InstallRecord:
        """The command is the user's own word on how to install, so what the manifests ask for is only worth a try."""
        all_optional = replace(self.needs, required=[], optional=self.needs.packages)
        try:
            notes = (await replace(self, needs=all_optional)._install(folder, tree)).notes
        except EnvironmentFault as fault:
            notes = [f"left to the setup command: {one_line(str(fault), 200)}"]
        downloads: dict[str, str] = {}  # HOME does not last, so other languages' tools keep what they fetch here
        for tools in all_tools():
            downloads |= {variable: f"{folder}/{name}" for variable, name in tools.setup_downloads.items()}
        await self._run_setup(setup, folder, tree, downloads)
        await keep_new_files(tree, folder, litter=BUILD_LITTER)
        return InstallRecord(tree=str(tree.top), notes=notes, env=downloads)

    async def _run_setup(self, setup: str, folder: Path, tree: Tree, downloads: dict[str, str]) -> None:
        installer = self.installer
        await finish_in_thread(self._prepare_for_setup, folder)
        env = {
            **installer.settings.env,
            **downloads,
            "VIRTUAL_ENV": str(folder),
            "UV_PROJECT_ENVIRONMENT": str(folder),
            "PATH": f"{folder}/bin:{folder}/tools:{allowlist.variables()['PATH']}",
        }
        config = managers.Uv(installer.manifests).config(installer, tree)
        for tools in all_tools():  # the command may call any
            config |= tools.users_config(installer.users_variables, installer.checkout, installer.manifests)
        read = [*self.theirs.sites, installer.uv]
        result = await installer.run(["/bin/sh", "-c", setup], folder, tree, config=config, read=read, env=env)
        require_success(result, f"The setup command `{one_line(setup)}`", "Mend it")

    def _prepare_for_setup(self, folder: Path) -> None:
        """Give the command the user's packages, and uv."""
        (sites_of(folder)[0] / "_tdr_user.pth").write_text("\n".join(map(str, self.theirs.sites)))
        (folder / "tools").mkdir()
        (folder / "tools/uv").symlink_to(self.installer.uv)


def _held_versions(manager: managers.Manager, installed: dict[str, str]) -> list[str]:
    """Constraints for what is installed, and for the other packages that the lock file pins to just one version."""
    others = [pin for pin in manager.pins if pin.name not in installed and pin.version]
    counts = Counter(pin.name for pin in others)
    versions = {pin.name: pin.version for pin in others if counts[pin.name] == 1} | installed
    return [f"{name}=={version}" for name, version in versions.items()]
