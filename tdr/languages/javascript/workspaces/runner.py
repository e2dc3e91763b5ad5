"""The test runner of a workspace, or of a lone package that may need a build. The package's runner does each run."""

import asyncio
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum
from posixpath import basename
from typing import Any

from tdr.concurrency import finish_in_thread
from tdr.encoding import encode
from tdr.languages.environments.environment import Environment
from tdr.languages.javascript.running.runner import NodeRunner
from tdr.languages.javascript.running.script import TestScript
from tdr.languages.javascript.workspaces.builds import PackageBuilds, script_command
from tdr.languages.javascript.workspaces.members import ROOT, is_example, manifest_in
from tdr.languages.javascript.workspaces.tree_packages import TreePackages
from tdr.languages.paths import is_test_module
from tdr.languages.projects import merge_runs
from tdr.languages.results import RunRequest, TestResult, TestRun, file_of
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.workspace.tree import Tree


class RootTests(Enum):
    """What the root's test command does."""

    NONE = "none"
    RUNS = "runs"  # it starts a runner itself, which may find any member's tests
    FANS_OUT = "fans out"  # it calls the members' scripts


@dataclass(frozen=True, kw_only=True)
class WorkspaceRunner(NodeRunner):
    tool: str  # the package manager
    root_tests: RootTests
    root_builds: bool  # its test script builds first
    touched: tuple[str, ...] = ()  # packages; with none, or with the root among them, all are tested
    optional: tuple[str, ...] = ()  # members that are fixtures or need a browser; tested only if they are touched
    whole_command: str

    @property
    def command(self) -> str:
        return self.whole_command

    async def script(self, environment: Environment, tree: Tree, request: RunRequest) -> TestScript:
        session = await self._open(environment, tree, request)
        if self.root_tests is RootTests.NONE:
            runner = await session.of_members(session.due_members())
        else:
            runner = await session.of_root()
        return await runner.script(environment, tree, request)

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        session = await self._open(environment, tree, request)
        fault = await session.builds.follow_edits()
        if fault:  # what is there was built from other code
            error = TestResult("error", "package.json", fault, NOT_COMPILED)
            return TestRun(command=self.command, errors={error.file: error})
        runs = []
        members = session.due_members()
        if self.root_tests is not RootTests.NONE:
            runs.append(await (await session.of_root()).run(environment, tree, request))
            members = session.not_reached(members, runs[0])
        if members or not runs:
            runs.append(await (await session.of_members(members)).run(environment, tree, request))
        return session.explained(merge_runs(runs))

    async def _open(self, environment: Environment, tree: Tree, request: RunRequest) -> "_Session":
        packages = await TreePackages.open(tree)
        concerned = await asyncio.to_thread(self._concerned, packages, request)
        chosen = concerned
        if await asyncio.to_thread(self._is_in_doubt, packages, concerned, request):
            chosen = set(packages.workspace.packages)
        return _Session(self, packages, PackageBuilds(packages, environment, tree), tree, request, concerned, chosen)

    def _concerned(self, packages: TreePackages, request: RunRequest) -> set[str]:
        """The packages with the selected tests, or else those that the change touches and their dependants."""
        if request.select:
            return {packages.workspace.owner(file_of(name)) for name in request.select}
        return packages.with_dependants(set(self.touched).intersection(packages.workspace.members))

    def _is_in_doubt(self, packages: TreePackages, concerned: set[str], request: RunRequest) -> bool:
        """Whether to test every member: for what all may rest on, or where those concerned have no tests."""
        if request.select:
            return ROOT in concerned
        tested = {folder for folder in concerned - {ROOT} if _has_own_tests(packages, folder)}
        return not tested.difference(self.optional) or ROOT in self.touched or packages.root_settings_use(concerned)


def runner_fields(runner: NodeRunner) -> dict[str, Any]:
    """For making another kind of runner with the same traits."""
    return {each.name: getattr(runner, each.name) for each in fields(NodeRunner)}


def members_command(tool: str, folders: Sequence[str]) -> str:
    return " && ".join(script_command(tool, folder, "test") for folder in folders)


@dataclass(frozen=True, kw_only=True)
class _BuiltRunner(NodeRunner):
    """For one run in a tree whose packages were just built."""

    builds: PackageBuilds
    text: str = ""  # shell text to run in place of the root's test script

    async def script(self, environment: Environment, tree: Tree, request: RunRequest) -> TestScript:
        if request.cover:  # a run that measures edits the sources, and then opens its script again
            await self.builds.follow_edits()
        script = await super().script(environment, tree, request)
        if self.text:
            return replace(script, argv=["sh", "-c", self.text], command=self.text)
        return script


@dataclass(frozen=True)
class _Session:
    """One run in one tree."""

    runner: WorkspaceRunner
    packages: TreePackages
    builds: PackageBuilds
    tree: Tree
    request: RunRequest
    concerned: set[str]
    chosen: set[str]  # those, or in doubt all

    def due_members(self) -> list[str]:
        """Those whose own scripts may be run."""
        workspace = self.packages.workspace
        return [folder for folder in workspace.members if workspace.has_test_script(folder) and self._is_due(folder)]

    def not_reached(self, members: Sequence[str], run: TestRun) -> list[str]:
        """Those of whose tests the root's run had none. If it had other members', it may leave these out on purpose."""
        if run.broken:
            return []
        reached = self._reached_by(run)
        due = self.concerned if reached - {ROOT} or self.request.select else self.chosen
        return [folder for folder in members if folder in due - reached and self.packages.tests_of(folder)]

    async def of_root(self) -> NodeRunner:
        """The root's script runs as it is. If it calls the members' scripts, those not chosen do nothing."""
        workspace = self.packages.workspace
        left_out = [folder for folder in workspace.members if not self._is_due(folder)]
        await finish_in_thread(self._silence, left_out)
        tested = self.chosen.difference(left_out) | {ROOT}
        if self.runner.root_tests is RootTests.RUNS:
            tested |= set(filter(self.packages.tests_of, left_out))
        if not self.runner.root_builds:
            await self._build(tested)
        return _BuiltRunner(**runner_fields(self.runner), builds=self.builds)

    async def of_members(self, members: Sequence[str]) -> NodeRunner:
        await self._build(members)
        text = members_command(self.runner.tool, members) or "true"
        return _BuiltRunner(**runner_fields(self.runner), builds=self.builds, text=text)

    def explained(self, run: TestRun) -> TestRun:
        """With what was left out. Tests that lack a build are not excused as old failures."""
        unreached = sorted(self.chosen - self._reached_by(run) - {ROOT})
        passed_over = [folder for folder in unreached if any(map(is_test_module, self.packages.code_of(folder)))]
        if passed_over and not self.request.select:
            run = replace(run, weakness=f"Not run: the tests of {', '.join(passed_over)}.")
        failed_tests = [test for test in run.failed() if basename(file_of(test)) != "package.json"]
        has_failed = run.broken or run.errors or failed_tests
        if self.builds.fault and has_failed and not self.request.select:
            return replace(run, broken=self.builds.fault, output=f"{run.output}\n{self.builds.fault}")
        return run

    def _reached_by(self, run: TestRun) -> set[str]:
        """A script's other steps are listed under its package.json."""
        return {self.packages.workspace.owner(path) for path in run.files() if basename(path) != "package.json"}

    def _is_due(self, folder: str) -> bool:
        if folder in self.runner.optional:
            return folder in self.runner.touched and folder in self.chosen
        is_only_in_doubt = folder not in self.concerned
        return folder in self.chosen and not (is_only_in_doubt and is_example(folder))

    async def _build(self, folders: Collection[str]) -> None:
        tests = [path for folder in folders for path in self.packages.tests_of(folder)]
        await self.builds.build_for(tests, folders)

    def _silence(self, folders: Sequence[str]) -> None:
        """The rest of each package.json keeps its bytes, since a formatter may check it."""
        for folder in folders:
            content = self.packages.content(manifest_in(folder))
            for name, text in self.packages.workspace.scripts(folder).items():
                if name.partition(":")[0] in ("test", "posttest"):
                    content = _with_script(content, name, text, "true")
            if content:  # a link is not read
                self.tree.write(manifest_in(folder), content)


def _has_own_tests(packages: TreePackages, folder: str) -> bool:
    return packages.workspace.has_test_script(folder) and bool(packages.tests_of(folder))


def _with_script(content: bytes, name: str, old: str, new: str) -> bytes:
    def entry(text: str) -> bytes:
        return encode(f"{json.dumps(name)}: {json.dumps(text, ensure_ascii=False)}")

    return content.replace(entry(old), entry(new))
