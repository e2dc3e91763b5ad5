"""Running a repository's tests on its commits, with a cache of results by tree and environment."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tdr.documents import write_atomic
from tdr.errors import EnvironmentFault
from tdr.home import cache_dir
from tdr.languages.environments.building import environment_of
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.parts.runner import MARKERS, ProjectFiles, TestRunner
from tdr.languages.paths import is_test_code, is_test_path
from tdr.languages.projects import detect
from tdr.languages.results import RunRequest, TestResult, TestRun, file_of, names
from tdr.redaction import known_in, redact
from tdr.sandbox.kills import again
from tdr.settings import SETTINGS_FILES, Settings
from tdr.text import one_line
from tdr.verify.policy import Policy
from tdr.workspace.mirror import Mirror

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment
    from tdr.workspace.workspace import Workspace

_CACHE_VERSION = 3


@dataclass
class Runner:
    policy: Policy
    workspace: Workspace
    adapter: TestRunner
    cores: int  # one, unless each run has a network of its own: two runs could want the same port
    turns: asyncio.Semaphore  # held by whatever runs the repository's code
    _environments: dict[str, Environment] = field(default_factory=dict)
    _building: asyncio.Lock = field(default_factory=asyncio.Lock)

    @classmethod
    async def open(cls, policy: Policy, workspace: Workspace, *commits: str, touched: Sequence[str] = ()) -> Runner:
        """For the first of the commits that has tests; `touched` are the paths that a change writes."""
        for commit in commits:
            files = await workspace.mirror.files(commit)
            if any(map(is_test_code, files)):
                break
        markers = await workspace.mirror.read_many(commit, MARKERS)
        adapter = detect(ProjectFiles([*files, *touched], markers, policy.settings), touched)
        if policy.network or not workspace.sandbox.full:
            return cls(policy, workspace, adapter, 1, asyncio.Semaphore(1))
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return cls(policy, workspace, adapter, cores, asyncio.Semaphore(max(2, cores)))

    async def environment(self, commit: str, hosts_of: str = "") -> Environment:
        async with self._building:
            if commit not in self._environments:
                settings, approved = self.policy.settings, self.policy.dependencies
                self._environments[commit] = await environment_of(self.workspace, commit, settings, approved, hosts_of)
        return self._environments[commit]

    async def run(
        self, commit: str, environment: Environment, request: RunRequest, files: Mapping[str, str] = {}
    ) -> TestRun:
        async def once() -> TestRun:
            async with self.turns, environment.tree(commit) as tree:
                for path, content in files.items():
                    tree.write(path, content)
                watched = (
                    [] if request.select else list(filter(is_test_path, await self.workspace.mirror.files(commit)))
                )
                before = await asyncio.to_thread(_digests, tree.path, watched)
                run = await self.adapter.run(environment, tree, replace(request, network=self.policy.network))
                after = await asyncio.to_thread(_digests, tree.path, watched)
            return replace(run, rewrote=tuple(path for path in before if before[path] != after.get(path)))

        return await again(once)

    async def cached(self, commit: str) -> TestRun:
        name = await self._name(commit, await self.environment(commit))
        with suppress(OSError, ValueError, KeyError, TypeError):
            return replace(TestRun.from_json(json.loads((cache_dir() / name).read_bytes())), recalled=True)
        return await self.afresh(commit)

    async def afresh(self, commit: str) -> TestRun:
        """Run a commit's whole suite, whatever the cache holds."""
        environment = await self.environment(commit)
        run = await self.run(commit, environment, RunRequest())
        await self.remember(commit, environment, run)
        return run

    async def remember(self, commit: str, environment: Environment, run: TestRun) -> None:
        """Keep a run of the whole suite, unless mending the machine could change it.

        Tests' ids and errors are compared with later runs', so a run with a secret in those is not kept.
        """
        if run.broken or run.outside or not all(map(unwritten, run.errors.values())):
            return
        text = json.dumps(run.as_json() | {"output": redact(run.output)})
        if not known_in(text):
            with suppress(EnvironmentFault):
                write_atomic(cache_dir() / await self._name(commit, environment), text, durable=False)

    async def _name(self, commit: str, environment: Environment) -> str:
        files, network = await self.workspace.mirror.files(commit), self.policy.network
        settings, level = self.policy.settings, self.workspace.sandbox.level
        conditions = (settings.env, settings.services, settings.carry, network, level)
        conversions = await self.workspace.mirror.fingerprint(commit)
        key = ascii((_CACHE_VERSION, files, conversions, environment.key, self.adapter, conditions))
        return f"runs/{hashlib.sha256(key.encode()).hexdigest()}.json"


def _digests(root: Path, paths: Sequence[str]) -> dict[str, bytes]:
    """Of those that are plain files, and small enough to be an expected result."""
    found = {}
    for path in paths:
        with suppress(OSError):
            about = (root / path).lstat()
            if stat.S_ISREG(about.st_mode) and about.st_size <= MAX_SOURCE_BYTES:
                found[path] = hashlib.sha256((root / path).read_bytes()).digest()
    return found


def unwritten(error: TestResult) -> bool:
    """Whether a test file only imports a name that the project's own module does not have yet."""
    return "cannot import name" in error.message and "(/" not in error.message and "unknown loc" not in error.message


def base_fault(run: TestRun, policy: Policy, cured: Sequence[str] = ()) -> str:
    """Why the base's run cannot be compared with, and the cure; empty if it can."""
    cure = f'Mend that, or set "setup", "carry", "python" or "test" in {SETTINGS_FILES}.'
    if "passed the limit" in run.broken:
        cure = f'Raise that under "limits" in {SETTINGS_FILES}. If the tests wait for the network, allow it.'
    if run.broken:
        return f"The base's tests cannot be run: {run.broken}. {cure}"
    named = [*map(file_of, policy.required), *policy.frozen, *cured]
    for path, error in run.errors.items():
        if not any(names(name, path) for name in named) and not (unwritten(error) and run.tests):
            return f"{path} cannot be collected on the base commit: {one_line(error.message, 400)}. {cure}"
    return ""


def lacking(run: TestRun, environment: Environment) -> str:
    """Which test fails for want of a package that the project declares, and the cure; empty if none does."""
    failures = {test: run.tests[test] for test in sorted(run.failed())} | dict(run.errors)
    for test, case in failures.items():
        if package := environment.explains(case.message):
            return (
                f"{test} needs {package}, which the project declares and the tests' environment lacks: "
                f'{one_line(case.message, 300)}. Install it with "setup", or name an interpreter that has it with '
                f'"python", in {SETTINGS_FILES}.'
            )
    return ""


async def check_base(commit: str, policy: Policy, workspace: Workspace) -> TestRun:
    """The commit's suite, cached. EnvironmentFault, with the cure, if no change could be judged against it."""
    runner = await Runner.open(policy, workspace, commit)
    run = await runner.cached(commit)
    to_be_written = [path for path, error in run.errors.items() if unwritten(error)]
    if fault := base_fault(run, policy, to_be_written) or lacking(run, await runner.environment(commit)):
        raise EnvironmentFault(fault)
    return run


async def run_tests(
    commit: str, policy: Policy, workspace: Workspace, *, files: Mapping[str, str] = {}, select: Sequence[str] = ()
) -> TestRun:
    """Run the selected paths or test ids, or all tests, on a commit with `files` written over it."""
    runner = await Runner.open(policy, workspace, commit, touched=[*files, *map(file_of, select)])
    run = await runner.run(commit, await runner.environment(commit), RunRequest(select=tuple(select)), files)
    chosen = {t: case for t, case in run.tests.items() if not case.file or any(names(name, t) for name in select)}
    return replace(run, tests=chosen) if select else run


async def test_command(mirror: Mirror, commit: str, settings: Settings) -> str:
    """Shell text that runs a commit's tests. EnvironmentFault if TDR knows no way to."""
    return detect(ProjectFiles(await mirror.files(commit), await mirror.read_many(commit, MARKERS), settings)).command


async def settings_at(mirror: Mirror, commit: str, path: str = "tdr.json") -> Settings:
    """The settings that a commit holds; the defaults if it has none."""
    content, source = await mirror.read(commit, path), f"{path} in commit {commit[:12]}"
    if content is None:
        return Settings()
    return Settings.from_bytes(content, source)


async def missing_package(run: TestRun, commit: str, policy: Policy, workspace: Workspace) -> str:
    """Which test of a commit's run fails for want of a declared package, and the cure; empty if none does."""
    return lacking(run, await environment_of(workspace, commit, policy.settings))
