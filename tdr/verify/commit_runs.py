"""Running a repository's tests on any of its commits, each time in a fresh tree."""

import asyncio
import hashlib
import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tdr.activities import doing
from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.languages.environments.building import project_environment, require_a_toolchain
from tdr.languages.environments.environment import Environment
from tdr.languages.folder_ids import said_of
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.paths import is_test_path
from tdr.languages.projects import Projects
from tdr.languages.results import PATIENCE, RunRequest, TestRun
from tdr.sandbox.kills import retry_if_killed
from tdr.verify import run_cache
from tdr.verify.policy import Policy
from tdr.workspace.subfolder import TOP
from tdr.workspace.workspace import Workspace


class CommitRuns:
    """Of the projects at the mirror's root."""

    def __init__(
        self, policy: Policy, workspace: Workspace, projects: Projects, inner: Mapping[str, bool] = {}
    ) -> None:
        """`inner` has the folders below that are other projects, each with whether its own runner runs now."""
        self.policy = policy
        self.root = workspace.mirror.root
        self.inner = inner
        self.workspace = workspace
        self.projects = projects
        # Runs that share a network could want the same port, so they take turns one by one.
        side_by_side = workspace.sandbox.confines_network and not policy.network
        self.cores = _usable_cores() if side_by_side else 1
        self.turns = asyncio.Semaphore(max(2, self.cores) if side_by_side else 1)
        self._environments: dict[str, Environment] = {}
        self._faults: dict[str, EnvironmentFault] = {}
        self._building = asyncio.Lock()

    def require_a_runner(self) -> None:
        with self._naming_the_project():
            self.projects.require_a_runner()

    async def require_a_toolchain(self, commit: str) -> None:
        with self._naming_the_project():
            await require_a_toolchain(self.workspace, commit, self.policy.settings)

    async def lacks_the_project(self, commit: str) -> bool:
        """Whether its folder is yet to be added, or is gone."""
        return self.root != TOP and not await self.workspace.mirror.files(commit)

    async def environment(self, commit: str, hosts_of: str = "") -> Environment:
        """For a commit's manifests and the approved dependencies."""
        async with self._building:
            if commit in self._faults:  # or each layer would wait for the same install to fail
                raise self._faults[commit]
            if commit not in self._environments:
                try:
                    self._environments[commit] = await self.environment_with((), commit, hosts_of)
                except EnvironmentFault as fault:
                    self._faults[commit] = fault
                    raise
        return self._environments[commit]

    async def environment_with(self, packages: Sequence[str], commit: str, hosts_of: str = "") -> Environment:
        dependencies = [*self.policy.dependencies, *packages]
        with self._naming_the_project():
            return await project_environment(self.workspace, commit, self.policy.settings, dependencies, hosts_of)

    @contextmanager
    def _naming_the_project(self) -> Iterator[None]:
        try:
            yield
        except EnvironmentFault as fault:
            fault.args = (said_of(self.root, str(fault)),)
            raise

    async def run(
        self, commit: str, environment: Environment, request: RunRequest, files: Mapping[str, str] = {}
    ) -> TestRun:
        """With `files` written over the commit."""
        if not files and await self.lacks_the_project(commit):
            return TestRun(command="")
        request = replace(request, network=self.policy.network)
        return await retry_if_killed(partial(self._run_once, commit, environment, request, files))

    async def _run_once(
        self, commit: str, environment: Environment, request: RunRequest, files: Mapping[str, str]
    ) -> TestRun:
        watched: Collection[str] = () if request.select else await self.workspace.mirror.files(commit)
        async with self.turns, environment.tree(commit) as tree:
            for path, content in files.items():
                await finish_in_thread(tree.write, path, content)
            before = await asyncio.to_thread(_digests_of_tests, tree.path, watched)
            place = "" if self.root == TOP else f" in {self.root}"
            with doing(f"running {self.projects.name}{place} on {commit[:7]}"):
                run = self._own_part(await self.projects.run(environment, tree, request))
            after = await asyncio.to_thread(_digests_of_tests, tree.path, watched)
        return replace(run, rewrote=tuple(path for path in before if before[path] != after.get(path)))

    def _own_part(self, run: TestRun) -> TestRun:
        """A runner may stray into the projects below. It lacks their packages, and their own runs count instead."""
        if not self.inner:
            return run
        others = tuple(f"{folder}/" for folder in self.inner)
        running = tuple(f"{folder}/" for folder, runs_now in self.inner.items() if runs_now)
        tests = {test: case for test, case in run.tests.items() if not case.file.startswith(running)}
        errors = {path: case for path, case in run.errors.items() if not f"{path}/".startswith(others)}
        return replace(run, tests=tests, errors=errors)

    async def cached(self, commit: str) -> TestRun:
        """A commit's whole suite, from the cache if it is there. A test that hangs there fails soon."""
        if await self.lacks_the_project(commit):
            return TestRun(command="")
        key = await self._cache_key(commit, await self.environment(commit))
        return await asyncio.to_thread(run_cache.load_run, key) or await self.afresh(commit, PATIENCE)

    async def afresh(self, commit: str, patience: float | None = None) -> TestRun:
        """A commit's whole suite, whatever the cache holds."""
        environment = await self.environment(commit)
        run = await self.run(commit, environment, RunRequest(patience=patience))
        await self.remember(commit, environment, run)
        return run

    async def remember(self, commit: str, environment: Environment, run: TestRun) -> None:
        await asyncio.to_thread(run_cache.store, await self._cache_key(commit, environment), run)

    async def _cache_key(self, commit: str, environment: Environment) -> object:
        """All that the results depend on."""
        mirror, settings = self.workspace.mirror, self.policy.settings
        tree = (await mirror.whole.files(commit), await mirror.fingerprint(commit))
        conditions = (
            settings.env,
            settings.services,
            settings.carry,
            self.policy.network,
            self.workspace.sandbox.level,
        )
        return tree, self.root, self.inner, environment.key, self.projects, conditions


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _digests_of_tests(root: Path, paths: Collection[str]) -> dict[str, bytes]:
    """Of the tests and their data that are plain files, and small enough to be an expected result."""
    digests = {}
    for path in filter(is_test_path, paths):
        with suppress(OSError):
            about = (root / path).lstat()
            if stat.S_ISREG(about.st_mode) and about.st_size <= MAX_SOURCE_BYTES:
                digests[path] = hashlib.sha256((root / path).read_bytes()).digest()
    return digests
