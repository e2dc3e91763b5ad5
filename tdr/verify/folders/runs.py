"""The test runs of a change in a repository with several projects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.building import environment_of_folders
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.runner import TestRunner
from tdr.languages.projects import Projects
from tdr.languages.results import RunRequest, TestRun
from tdr.verify.commit_runs import CommitRuns
from tdr.verify.folders.choice import ChosenFolders
from tdr.verify.runs import TestRuns
from tdr.workspace.subfolder import in_repository, seen_from
from tdr.workspace.tree import Tree


class RepositoryRuns(TestRuns):
    """Those of all the chosen projects as one suite, with the repository's paths. `top` is for the top folder."""

    def __init__(self, change: Change, top: CommitRuns, chosen: ChosenFolders, changes: Mapping[str, Change]) -> None:
        super().__init__(change, top)
        self._chosen = chosen
        self.folders = {}
        for root, commits in chosen.commits.items():
            kind = TestRuns if root in chosen.tested else _UntestedRuns
            self.folders[root] = kind(changes[root], commits)
            self.folders[root].whole = self
            if not chosen.reached[root].touched:
                self._lend_to(root)
        self.runner = Projects(tuple(each for root in chosen.tested for each in chosen.commits[root].projects.members))
        self.turns = next(iter(self.folders.values()), self).turns

    def _lend_to(self, root: str) -> None:
        """Tell a project of the sources that have changed outside it."""
        runs, layout = self.folders[root], self._chosen.layout
        usable = self.change.sources()
        for file in self.change.files:
            owner = layout.folders[layout.owner(file.path)]
            if file.role == "source" and owner.root != root:
                runs.upstream.append(replace(file, path=seen_from(root, file.path)))
                if not owner.has_tests and file in usable and _needs_no_build(file):
                    runs.borrowed.append(runs.upstream[-1])

    async def close(self) -> None:
        await super().close()
        for runs in self.folders.values():
            await runs.close()

    def root_of(self, path: str) -> str:
        return self._chosen.layout.owner(path)

    def runner_for(self, path: str) -> TestRunner:
        root = self.root_of(path)
        return self.folders[root].runner_for(path) if root in self._chosen.tested else self.runner

    def measurable(self) -> list[FileDiff]:
        paths = {in_repository(root, file.path) for root, runs in self.folders.items() for file in runs.measurable()}
        return [file for file in self.change.files if file.path in paths]

    async def environment(self) -> Environment:
        return await self.shared(_environment_of_all, self.change.candidate)

    async def base_environment(self) -> Environment:
        return await self.shared(_environment_of_all, self.change.base)

    async def run(self, commit: str, request: RunRequest = RunRequest(), files: Mapping[str, str] = {}) -> TestRun:  # noqa: B008
        return await self._chosen.run(lambda root, *asked: self.folders[root].run(commit, *asked), request, files)

    async def base_run(self) -> TestRun:
        return await self.shared(RepositoryRuns._gather_base, self._base_reruns)

    async def candidate_run(self) -> TestRun:
        return await self.shared(RepositoryRuns._gather_candidate)

    async def require_the_means(self) -> None:
        await self.shared(RepositoryRuns._check_each_project)

    async def _check_each_project(self) -> None:
        for root in self._chosen.tested:
            commits = self._chosen.commits[root]
            commits.require_a_runner()
            is_new = await commits.lacks_the_project(self.change.base)
            await commits.require_a_toolchain(self.change.candidate if is_new else self.change.base)

    async def _gather_base(self, rerun: int) -> TestRun:
        await self.require_the_means()
        ask = TestRuns.run_base_again if rerun else TestRuns.base_run
        return await self._chosen.gather(lambda root: ask(self.folders[root]), self._chosen.tested)

    async def _gather_candidate(self) -> TestRun:
        await self.require_the_means()
        return await self._chosen.gather(lambda root: self.folders[root].candidate_run(), self._chosen.tested)


def _needs_no_build(file: FileDiff) -> bool:
    """Whether it is code that any project could load from where it lies."""
    return bool(file.language and file.language.roots and file.language.roots.needs_tests)


async def _environment_of_all(runs: RepositoryRuns, commit: str) -> Environment:
    """The user's own commands may run any project, so with those the others' environments are there too."""
    built = {root: await runs.folders[root].environment_for(commit) for root in runs._chosen.tested}
    settings, workspace = runs.settings, runs._commits.workspace
    also: Sequence[str] = list(runs._chosen.layout.folders) if settings.smoke or settings.layers else []
    return await environment_of_folders(workspace, runs.change.base, settings, runs.policy.dependencies, also, built)


class _NoTests(TestRunner):
    name = "no test runner"
    command = ""

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        return TestRun(command="")


class _UntestedRuns(TestRuns):
    """For a folder whose files are checked, and that has no tests to run."""

    def __init__(self, change: Change, commits: CommitRuns) -> None:
        super().__init__(change, commits)
        self.runner = _NoTests()

    def runner_for(self, path: str) -> TestRunner:
        return self.runner

    async def run(self, commit: str, request: RunRequest = RunRequest(), files: Mapping[str, str] = {}) -> TestRun:  # noqa: B008
        return TestRun(command="")

    async def base_run(self) -> TestRun:
        return await self.run(self.change.base)

    async def candidate_run(self) -> TestRun:
        return await self.run(self.change.candidate)
