"""The test runs that one change needs. Each is made once, whichever layers ask for it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.building import environment_of_folders
from tdr.languages.environments.environment import Environment
from tdr.languages.meaning import same_meaning
from tdr.languages.parts.runner import TestRunner
from tdr.languages.paths import role_of
from tdr.languages.results import RunRequest, TestRun
from tdr.task import Kind
from tdr.verify.commit_runs import CommitRuns
from tdr.verify.dependency_approval import review_manifests
from tdr.verify.manifest_edits import may_be_installed
from tdr.workspace.subfolder import TOP, in_repository, seen_from, workspace_at

T = TypeVar("T")


class TestRuns:
    """`CodeRunner` is the part of this that a language sees."""

    def __init__(self, change: Change, commits: CommitRuns) -> None:
        self.change = change
        self.policy = commits.policy
        self.settings = commits.policy.settings
        self.network = commits.policy.network
        self.runner: TestRunner = commits.projects
        self.whole = self  # those of the whole repository, if these are one project's among several
        self.folders: dict[str, TestRuns] = {commits.root: self}  # those of each project that is concerned, by root
        self.upstream: list[FileDiff] = []  # the changed sources of other projects, if those may matter to this one
        self.borrowed: list[FileDiff] = []  # those of them whose own projects have no tests
        self.cores = commits.cores
        self.turns = commits.turns
        self._commits = commits
        self._shared: dict[Hashable, asyncio.Future[Any]] = {}
        self._base_reruns = 0

    async def shared(self, work: Callable[..., Awaitable[T]], *arguments: Hashable) -> T:
        """`work(self, *arguments)`, done once for all the layers that ask for it. `work` is a module's own function."""
        key = (work, arguments)
        if key not in self._shared:
            self._shared[key] = asyncio.ensure_future(work(self, *arguments))
        result: T = await asyncio.shield(self._shared[key])
        return result

    async def close(self) -> None:
        """Stop the shared work that nobody waits for any more."""
        for work in self._shared.values():
            work.cancel()
        await asyncio.gather(*self._shared.values(), return_exceptions=True)

    def root_of(self, path: str) -> str:
        """That of the project which holds this file."""
        return self._commits.root

    def runner_for(self, path: str) -> TestRunner:
        """The one that runs the tests of this file."""
        return self._commits.projects.runner_for(path)

    def measurable(self) -> list[FileDiff]:
        """The sources with new code whose coverage can be measured."""
        sources = [*self.change.sources(), *self.borrowed]
        edited = [file for file in sources if file.lines and self.runner.measures(file.typed_path)]
        return [file for file in edited if not same_meaning(file)]

    async def mutable(self) -> list[FileDiff]:
        """Those of them that are these tests' to judge. A borrowed one is left to the project that runs most of it."""
        files = self.measurable()
        for file in [file for file in files if file in self.borrowed]:
            path = in_repository(self._commits.root, file.path)
            lines = {runs: len(file.lines & await runs._lines_run(path)) for runs in self.whole.folders.values()}
            if max(lines, key=lines.__getitem__) is not self:
                files.remove(file)
        return files

    async def _lines_run(self, path: str) -> frozenset[int]:
        """`path` is the repository's."""
        coverage = (await self.candidate_run()).coverage.get(seen_from(self._commits.root, path))
        return coverage.ran if coverage else frozenset()

    def at_the_top(self, with_its_packages: bool) -> "TestRuns":
        return _RunsAtTheTop(self, [TOP] if with_its_packages else [])

    async def base_environment(self) -> Environment:
        return await self.environment_for(self.change.base)

    async def environment(self) -> Environment:
        """The candidate's."""
        return await self.environment_for(self.change.candidate)

    async def environment_with(self, commit: str, packages: Sequence[str]) -> Environment:
        """The one in which this commit's tests run, with further packages from the project's own sources."""
        return await self._commits.environment_with(packages, *await self._manifests_for(commit))

    async def environment_for(self, commit: str) -> Environment:
        return await self._commits.environment(*await self._manifests_for(commit))

    async def _manifests_for(self, commit: str) -> tuple[str, str]:
        """The commits that say what is installed, and from which hosts. Nothing is, if no test could then be run.

        A change's own manifests count only if its edits of them need no approval. Otherwise it gets the base's, with
        the approved dependencies. A project that it adds has no others, so there it is enough that those are approved.
        """
        change, whole = self.change, self.whole.change
        if "suite" not in (*self.policy.waive, *self.settings.waive):
            await self.whole.require_the_means()
        if commit == change.base:
            return change.base, change.base
        if await self._commits.lacks_the_project(change.base) and await self.shared(_all_approved):
            return change.candidate, whole.hosts_of
        edits = [each.change for each in self.whole.folders.values()]  # a project installs the libraries beside it
        manifests = [(edit, file) for edit in edits for file in edit.files if file.role == "manifest"]
        if not manifests or self.policy.dependencies:
            return change.base, change.base
        if all(edit.unprotected(file.path) or may_be_installed(file) for edit, file in manifests):
            return change.candidate, whole.hosts_of
        return change.base, change.base

    async def require_the_means(self) -> None:
        """EnvironmentFault if it is plain, before any install, that the tests cannot be run."""
        self._commits.require_a_runner()

    async def run(self, commit: str, request: RunRequest = RunRequest(), files: Mapping[str, str] = {}) -> TestRun:  # noqa: B008
        """A fresh run on a commit, with these files written over it."""
        return await self._commits.run(commit, await self.environment_for(commit), request, files)

    async def base_run(self) -> TestRun:
        """The base's suite, from the cache if it is there. For a change of kind `tests`, with coverage."""
        return await self.shared(TestRuns._run_base, self._base_reruns)

    async def run_base_again(self) -> TestRun:
        """The base's suite as it ends now, in place of the cached one, for all who ask from here on."""
        self._base_reruns += 1
        return await self.base_run()

    async def candidate_run(self) -> TestRun:
        """The candidate's suite; from tier 2 with the coverage of the changed sources."""
        return await self.shared(TestRuns._run_candidate)

    async def _run_base(self, rerun: int) -> TestRun:
        self._commits.require_a_runner()
        if rerun:
            return await self._commits.afresh(self.change.base)
        cover = await self._to_cover() if self.policy.kind is Kind.TESTS else ()
        if cover:
            return await self.run(self.change.base, RunRequest(cover=cover))
        return await self._commits.cached(self.change.base)

    async def _run_candidate(self) -> TestRun:
        origins = tuple(file.path for file in self.change.files if file.role == "source")
        run = await self.run(self.change.candidate, RunRequest(cover=await self._to_cover(), origins=origins))
        await self._commits.remember(self.change.candidate, await self.environment(), run)
        return run

    async def _to_cover(self) -> tuple[str, ...]:
        """The changed sources, or every source if the change is one of tests."""
        if self.policy.tier < 2:
            return ()
        if self.policy.kind is not Kind.TESTS:
            return tuple(file.path for file in await asyncio.to_thread(self.measurable))
        paths = await self.change.mirror.files(self.change.candidate)
        return tuple(path for path in paths if self.runner.measures(path) and role_of(path) == "source")


class _RunsAtTheTop(TestRuns):
    """For tools that start there. `also` are the roots of further projects to install."""

    def __init__(self, own: TestRuns, also: Sequence[str]) -> None:
        super().__init__(own.change, own._commits)
        self._own = own
        self._also = also

    async def environment(self) -> Environment:
        built = {self._commits.root: await self._own.environment()}
        workspace = workspace_at(self._commits.workspace, TOP)
        return await environment_of_folders(workspace, self.change.base, self.settings, (), self._also, built)


async def _all_approved(runs: TestRuns) -> bool:
    return not (await review_manifests(runs.change, runs.policy.dependencies)).findings
