"""The test runs that one change needs. Each is made once, whichever layers ask for it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.environment import Environment
from tdr.languages.meaning import same_meaning
from tdr.languages.mixed import Both
from tdr.languages.parts.runner import TestRunner
from tdr.languages.paths import role_of
from tdr.languages.results import RunRequest, TestRun
from tdr.settings import Settings
from tdr.task import Kind
from tdr.verify.manifest_edits import declares_only_tools
from tdr.verify.policy import Policy
from tdr.verify.runner import Runner

T = TypeVar("T")
_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts")  # types alone, which never run


@dataclass
class TestRuns:
    change: Change
    runner: Runner
    _shared: dict[str, asyncio.Future[Any]] = field(default_factory=dict)

    @property
    def policy(self) -> Policy:
        return self.runner.policy

    @property
    def settings(self) -> Settings:
        return self.policy.settings

    @property
    def network(self) -> bool:
        return self.policy.network

    @property
    def cores(self) -> int:
        return self.runner.cores

    @property
    def turns(self) -> asyncio.Semaphore:
        return self.runner.turns

    @property
    def adapter(self) -> TestRunner:
        return self.runner.adapter

    def runner_for(self, path: str) -> TestRunner:
        """The one that runs the tests of this file."""
        return self.adapter.part_for(path) if isinstance(self.adapter, Both) else self.adapter

    async def base_environment(self) -> Environment:
        return await self.runner.environment(self.change.base)

    def measurable(self) -> list[FileDiff]:
        """The sources with new code that the adapter can cover and mutate."""
        edited = (file for file in self.change.sources() if file.lines and self._runs(file.typed_path))
        return [file for file in edited if not same_meaning(file)]

    def _runs(self, path: str) -> bool:
        return path.endswith(self.adapter.suffixes) and not path.endswith(_DECLARATIONS)

    async def once(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """The result of work that several layers need, done by the first who asks."""
        if name not in self._shared:
            self._shared[name] = asyncio.ensure_future(work())
        result: T = await asyncio.shield(self._shared[name])
        return result

    async def environment(self) -> Environment:
        """From the base's manifests and the approved dependencies, or the candidate's if its edits need no approval."""
        manifests = [file for file in self.change.files if file.role == "manifest"]
        free = all(self.change.unprotected(file.path) or declares_only_tools(file) for file in manifests)
        lifted = manifests and free and not self.policy.dependencies
        if not lifted:
            return await self.runner.environment(self.change.base)
        return await self.runner.environment(self.change.candidate, self.change.hosts_of)

    async def run(self, commit: str, request: RunRequest = RunRequest(), files: Mapping[str, str] = {}) -> TestRun:  # noqa: B008
        """A fresh run on a commit, with these files written over it."""
        environment = await (self.runner.environment(commit) if commit == self.change.base else self.environment())
        return await self.runner.run(commit, environment, request, files)

    async def base_run(self) -> TestRun:
        """The base's suite, from the cache if it is there. For a change of kind `tests`, with coverage."""

        async def work() -> TestRun:
            cover = await self._measured() if self.policy.kind is Kind.TESTS else ()
            return await (
                self.run(self.change.base, RunRequest(cover=cover)) if cover else self.runner.cached(self.change.base)
            )

        return await self.once("base", work)

    async def run_base_again(self) -> TestRun:
        """The base's suite as it ends now, in place of the cached one, for all who ask from here on."""
        del self._shared["base"]
        return await self.once("base", lambda: self.runner.afresh(self.change.base))

    async def candidate_run(self) -> TestRun:
        """The candidate's suite; from tier 2 with the coverage of the changed sources."""

        async def work() -> TestRun:
            origins = tuple(file.path for file in self.change.files if file.role == "source")
            run = await self.run(self.change.candidate, RunRequest(cover=await self._measured(), origins=origins))
            await self.runner.remember(self.change.candidate, await self.environment(), run)
            return run

        return await self.once("candidate", work)

    async def _measured(self) -> tuple[str, ...]:
        if self.policy.tier < 2:
            return ()
        if self.policy.kind is not Kind.TESTS:
            return tuple(file.path for file in self.measurable())
        paths = await self.change.mirror.files(self.change.candidate)
        return tuple(path for path in paths if self._runs(path) and role_of(path) == "source")

    async def close(self) -> None:
        """Stop the shared work that nobody waits for any more."""
        for work in self._shared.values():
            work.cancel()
        await asyncio.gather(*self._shared.values(), return_exceptions=True)
