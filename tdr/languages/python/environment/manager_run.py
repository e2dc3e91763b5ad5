"""A project's own tool at work on one tree and one venv."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.encoding import decode
from tdr.errors import EnvironmentFault
from tdr.languages.environments.install_faults import is_offline, require_success
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.tables import table_at
from tdr.languages.parts.runner import read_report
from tdr.languages.python.environment import locks, sources
from tdr.languages.python.environment.installer import PythonInstaller
from tdr.languages.python.environment.managers import Manager, Poetry, Uv
from tdr.languages.python.environment.manifests import Group
from tdr.languages.python.environment.packages import Packages
from tdr.languages.python.environment.pip import LeftOut
from tdr.languages.python.environment.versions import canonical_name, satisfied
from tdr.sandbox import ProcessResult, allowlist
from tdr.workspace.tree import Tree

_ESSENTIAL_GROUPS = ("dev", "dev-packages", "test", "tests", "testing")
_QUIET = {"POETRY_KEYRING_ENABLED": "false", "PDM_CHECK_UPDATE": "false", "PIPENV_VERBOSITY": "-1"}


@dataclass
class ManagerRun:
    manager: Manager
    installer: PythonInstaller
    venv: Path
    tree: Tree
    program: Path
    config: Config

    @staticmethod
    async def open(manager: Manager, installer: PythonInstaller, venv: Path, tree: Tree) -> "ManagerRun":
        folders = await asyncio.to_thread(lambda: installer.package_folders)
        sources.require_present(sources.in_tool_tables(manager.manifests), installer.files, folders)
        program = installer.uv
        if not isinstance(manager, Uv):
            program = await installer.find_program(manager.requirement)
        return ManagerRun(manager, installer, venv, tree, program, manager.config(installer, tree))

    async def run(self, arguments: Sequence[str]) -> ProcessResult:
        python = f"{self.venv}/bin/python"
        env = {
            "VIRTUAL_ENV": str(self.venv),
            "UV_PROJECT_ENVIRONMENT": str(self.venv),
            "UV_PYTHON": python,
            "PDM_PYTHON": python,
            "PATH": f"{self.venv}/bin:{allowlist.variables()['PATH']}",
            **_QUIET,
        }
        return await self.installer.run([self.program, *arguments], self.venv, self.tree, config=self.config, env=env)

    async def check_lock(self) -> ProcessResult:
        """A uv.lock may name other indexes than this machine does. If it matches without the user's, they stay off."""
        result = await self.run(self.manager.check)
        if result.ok or not isinstance(self.manager, Uv) or self.config == Config():
            return result
        if (await replace(self, config=Config()).run(self.manager.check)).ok:
            self.config = Config()
            return replace(result, status=0)
        return result

    async def install(self, groups: Sequence[Group], approved: Sequence[str]) -> LeftOut:
        """The required packages and the groups for tests and development; other groups where they can be had."""
        manager = self.manager
        left_out = LeftOut()
        if manager.locked and not isinstance(manager, Poetry):  # Poetry checks as it installs
            left_out.notes += await self._require_a_fitting_lock()
        have = await self._install_groups(groups)
        installed = (await asyncio.to_thread(Packages.in_venv, self.venv)).versions()
        for group in groups:
            if group not in have:
                left_out.failed += [line for line in group.lines if canonical_name(line) not in installed]
                left_out.notes.append(f"could not install the {group.kind} {group.name}")
        await self._add_approved([line for line in approved if not satisfied(line, installed)], have)
        return left_out

    async def _require_a_fitting_lock(self) -> list[str]:
        """Returns notes for the evidence."""
        manager, checked = self.manager, await self.check_lock()
        if not checked.ok and manager.relocks_unasked and await self._relocks_with_the_same_pins():
            return [f"{manager.lock} is out of date, but none of its versions had to move"]
        require_success(checked, f"Checking {manager.lock} against the manifest", manager.advice)
        return []

    async def _relocks_with_the_same_pins(self) -> bool:
        """As when only the project's own version has changed, or a tool for development is yet to be locked."""
        manager = self.manager
        required = set(map(canonical_name, manager.manifests.requirements().required))
        if not required <= {pin.name for pin in manager.pins} or not (await self.run(manager.relock)).ok:
            return False
        text = decode(await asyncio.to_thread(read_report, self.tree.path / manager.lock))
        now = locks.pins(manager.lock, text)
        kept = {pin.name for pin in now}
        return all(pin in now or pin.local or pin.name not in kept for pin in manager.pins)

    async def _install_groups(self, groups: Sequence[Group]) -> list[Group]:
        """Returns those that were installed."""
        manager = self.manager
        have = [group for group in groups if group.name in _ESSENTIAL_GROUPS]
        others = [group for group in groups if group not in have]
        if others and (await self.run(manager.install(groups))).ok:
            return list(groups)
        await self._require(manager.install(have), manager.advice if manager.locked else "Mend the manifest")
        for group in others:
            result = await self.run(manager.install([*have, group]))
            if is_offline(result) and "HTTP status client error" not in result.output:  # a refusal is an answer
                require_success(result, f"Installing the group {group.name}")
            if result.ok:
                have.append(group)
        return have

    async def _add_approved(self, lines: Sequence[str], groups: Sequence[Group]) -> None:
        for line in lines:
            self._refuse_replacing_a_path(line)
            declaring: list[Group | None] = [
                each for each in groups if canonical_name(line) in map(canonical_name, each.lines)
            ]
            for group in declaring or [None]:
                await self._require(self.manager.add(line, group), "Approve a version that the project's pins allow")
        if lines:
            await self._require(self.manager.install(groups), "Mend the manifest")

    def _refuse_replacing_a_path(self, line: str) -> None:
        name, manifests = canonical_name(line), self.manager.manifests
        by_url = any(canonical_name(other) == name and "@" in other.partition(";")[0] for other in manifests.declared())
        if by_url or table_at(manifests.tied_to_sources, name).keys() & {"git", "path", "url", "file", "workspace"}:
            raise EnvironmentFault(
                f"{line} was approved, but the project takes {name} from a path or a URL, which an index must not "
                "replace. Change it in the manifest, and approve that edit."
            )

    async def _require(self, arguments: Sequence[str], advice: str) -> None:
        require_success(await self.run(arguments), f"`{self.manager.name} {' '.join(arguments)}`", advice)
