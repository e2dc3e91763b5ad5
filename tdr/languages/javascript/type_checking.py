"""Checking TypeScript: the project's own script, then its settings, until each changed file and its users were read."""

import asyncio
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.javascript.files import JAVASCRIPT, PLAIN_JAVASCRIPT
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.typescript import (
    has_references,
    tsc_by_script,
    tsc_on_dependants,
    tsc_on_left_out,
    tsc_on_plain_javascript,
    tsc_on_project,
)
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE, ROOT, NpmWorkspace, is_example
from tdr.languages.javascript.workspaces.tree_packages import TreePackages
from tdr.languages.leftovers import litter
from tdr.languages.paths import is_test_path
from tdr.languages.shared.check_tool import CheckTool
from tdr.languages.shared.checker import CheckedFiles, Checker, with_suffix
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.languages.shared.tools_above import NearestTools

_CONFIG = "tsconfig.json"
_SCRIPT_NAME = re.compile(r"tsc|(check|lint|test)[:-]?(types?|ts|tsc)|types?([:-]?check)?|typing|check")
_RUNS_TSC = re.compile(r"\b(vue-)?tsc\b")
_OTHER_WORK = ("lint", "prettier", "biome", "vitest", "--test", "pnpm", "yarn", "watch")


class TypeScriptChecker:
    settings_files = ("package.json", f"/{PNPM_WORKSPACE}", _CONFIG)

    async def check_types(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        return await NearestTools(self._check, _has_settings, need_their_packages=True).run(files, checker)

    async def _check(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due, upstream = with_suffix(files, JAVASCRIPT), with_suffix(checker.runner.upstream, JAVASCRIPT)
        if not due and not upstream:
            return CheckedFiles()
        change = checker.runner.change
        configs = await _configs(change)
        script = await _own_script(change)
        nearest = {file.path: _nearest_config(file.path, configs) for file in due}
        is_a_dependant = bool(upstream) and _CONFIG in configs
        if not script and not is_a_dependant and not any(nearest.values()):
            return CheckedFiles()
        workspace = NpmWorkspace.read(await checker.runner.settings())
        check = _TypeCheck(checker, due, nearest, workspace)
        if script:
            await check.run(tsc_by_script((await _package(change, change.base)).manager, script))
        elif is_a_dependant:
            await check.run(tsc_on_project(_CONFIG, await change.mirror.read(change.candidate, _CONFIG) or b""))
        await check.run_projects(configs, after_script=bool(script))
        await check.run_dependants(configs)
        await check.run_left_out()
        return CheckedFiles(due)


@dataclass
class _TypeCheck:
    checker: Checker
    files: list[FileDiff]
    nearest: dict[str, str]  # the tsconfig.json above each changed file, or ""
    workspace: NpmWorkspace
    files_read: set[str] = field(default_factory=set)
    is_clean: bool = True

    async def run(self, tool: CheckTool) -> None:
        verdict = await self.checker.check(tool, None)
        self.files_read |= verdict.files_read
        self.is_clean &= verdict.is_clean

    async def run_projects(self, configs: Collection[str], *, after_script: bool) -> None:
        """Each tsconfig.json that may cover a file which is still unread, from the root down."""
        for config in sorted(configs, key=lambda path: (path.count("/"), path)):
            missed = [file for file in self._unread() if await self._may_cover(config, file)]
            if after_script and self.files_read:  # the script has spoken for deleted files and plain JavaScript
                missed = list(filter(_is_typescript, missed))
            if missed:
                is_plain = all(file.path.endswith(PLAIN_JAVASCRIPT) for file in missed)
                tsc = tsc_on_plain_javascript if is_plain else tsc_on_project
                await self.run(tsc(config, await self._content(config)))

    async def run_dependants(self, configs: Collection[str]) -> None:
        """The members that use a changed one, unless their files were read on the way."""
        touched = {self.workspace.owner(file.path) for file in self.files if file.role == "source"}
        if not self.workspace.members or not touched:
            return
        change = self.checker.runner.change
        async with change.mirror.tree(change.candidate, litter()) as tree:
            packages = await TreePackages.open(tree)
            users = await asyncio.to_thread(packages.with_dependants, touched & packages.workspace.packages.keys())
        unread = {}
        for folder in sorted(users - touched - {ROOT}):
            config = posixpath.join(folder, _CONFIG)
            if config in configs and not is_example(folder) and self.files_read.isdisjoint(packages.code_of(folder)):
                unread[config] = await self._content(config)
        if unread:
            await self.run(tsc_on_dependants(unread))

    async def _may_cover(self, config: str, file: FileDiff) -> bool:
        """To a member with settings of its own, the root's are only a base to extend, unless they refer to others."""
        nearest = self.nearest[file.path]
        if config != _CONFIG or config == nearest:
            return config == nearest
        return self.workspace.owner(nearest) == ROOT or has_references(config, await self._content(config))

    async def _content(self, config: str) -> bytes:
        change = self.checker.runner.change
        return await change.mirror.read(change.candidate, config) or b""

    async def run_left_out(self) -> None:
        """The sources that no tsconfig.json includes, unless the change has failed already."""
        for config in sorted(set(self.nearest.values())):
            sources = [file for file in self._unread() if file.role == "source" and not file.is_too_long]
            left_out = [file.path for file in filter(_is_typescript, sources) if self.nearest[file.path] == config]
            if left_out and self.is_clean:
                await self.run(tsc_on_left_out(config, left_out))

    def _unread(self) -> list[FileDiff]:
        return [file for file in self.files if self.nearest[file.path] and file.path not in self.files_read]


def _has_settings(settings: ToolSettings) -> bool:
    scripts = NpmWorkspace.read(settings).scripts(ROOT).values()
    return settings.has_file(_CONFIG, f"*/{_CONFIG}") or any(map(_RUNS_TSC.search, scripts))


def _is_typescript(file: FileDiff) -> bool:
    return file.new is not None and not file.path.endswith(PLAIN_JAVASCRIPT)


async def _configs(change: Change) -> set[str]:
    """The base's, less any that a person let the change delete."""
    old = await change.mirror.files(change.base)
    new = await change.mirror.files(change.candidate)
    configs = {path for path in old if posixpath.basename(path) == _CONFIG and not is_test_path(path)}
    return {path for path in configs if path in new or not change.unprotected(path)}


def _nearest_config(path: str, configs: Collection[str]) -> str:
    while path:
        path = posixpath.dirname(path)
        config = posixpath.join(path, _CONFIG)
        if config in configs:
            return config
    return ""


async def _own_script(change: Change) -> str:
    """The name of the first script that checks types in both commits, or ""."""
    before = await _type_scripts(change, change.base)
    after = await _type_scripts(change, change.candidate)
    return min(before & after, default="")


async def _package(change: Change, commit: str) -> Package:
    return Package.read(await change.mirror.read(commit, "package.json") or b"", await change.mirror.files(commit))


async def _type_scripts(change: Change, commit: str) -> set[str]:
    package = await _package(change, commit)
    named_so = filter(_SCRIPT_NAME.fullmatch, package.scripts)
    return {name for name in named_so if _only_checks_types(package.reached(name))}


def _only_checks_types(script: str) -> bool:
    """Not one that also lints or tests, or that runs in other packages: its failure could not be read."""
    return bool(_RUNS_TSC.search(script)) and not any(word in script for word in _OTHER_WORK)
