"""The folders whose tests judge a change, and running those as one suite."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tdr.concurrency import task_group
from tdr.languages.dependants import Reach, projects_reached
from tdr.languages.detection import projects_at
from tdr.languages.folder_ids import files_at, ids_within, request_at, run_in_repository
from tdr.languages.identify import language_of
from tdr.languages.layout import RepositoryLayout, read_layout
from tdr.languages.paths import role_of, shows_a_suite
from tdr.languages.projects import merge_runs
from tdr.languages.results import WHOLE_SUITE, RunRequest, TestRun, file_of
from tdr.verify.commit_runs import CommitRuns
from tdr.verify.evidence import ProjectRow
from tdr.verify.policy import Policy
from tdr.workspace.subfolder import TOP, is_within, seen_from, workspace_at
from tdr.workspace.workspace import Workspace

_SET_ASIDE = "by its name it is an example or the like, which runs only when its own code changes"

# Given a project's root, and the request and the files to write as that project spells them.
RunInFolder = Callable[[str, RunRequest, Mapping[str, str]], Awaitable[TestRun]]


@dataclass(frozen=True)
class ChosenFolders:
    layout: RepositoryLayout
    reached: Mapping[str, Reach]
    commits: Mapping[str, CommitRuns]  # of each folder that is reached
    tested: Sequence[str]  # the roots of those whose tests run

    @classmethod
    async def open(
        cls, policy: Policy, workspace: Workspace, commits: Sequence[str], touched: Collection[str] | None
    ) -> Self:
        """`touched` are the paths that a change writes, or that must be run. With None, every project is chosen."""
        layout = await read_layout(workspace.mirror, commits, policy.settings, touched or ())
        reached = await _reached(layout, workspace, commits, touched)
        with_tests = [root for root in reached if layout.folders[root].has_tests]
        runs: dict[str, CommitRuns] = {}
        for root, reach in reached.items():
            view = workspace_at(workspace, root)
            inner = {seen_from(root, other): other in with_tests for other in layout.below(root)}
            own = [seen_from(root, path) for path in touched or () if layout.owner(path) == root]
            upstream = None if reach.touched else touched or ()
            projects = await projects_at(view.mirror, commits, policy.settings, own, inner, upstream)
            runs[root] = CommitRuns(_policy_at(root, policy), view, projects, inner)
            runs[root].turns = next(iter(runs.values())).turns
        tested = [root for root in reached if _is_due(root, runs[root], layout, touched or ())]
        return cls(layout, reached, runs, tested)

    @property
    def rows(self) -> list[ProjectRow]:
        """For the evidence. The top folder is left out if it only holds the others."""
        if self.layout.is_one_project:
            return []
        shown = [root for root, folder in self.layout.folders.items() if root != TOP or folder.has_tests]
        rows = [ProjectRow(root, root in self.tested, self._why(root)) for root in shown]
        return rows + [ProjectRow(root, False, _SET_ASIDE) for root in self.layout.set_aside]

    async def run(self, work: RunInFolder, request: RunRequest, files: Mapping[str, str]) -> TestRun:
        """Have each project run its share of a request."""
        if self.layout.is_one_project:
            return await work(TOP, request, files)
        shares = self._shares(request.select)
        return await self.gather(
            lambda root: work(root, request_at(root, request, shares[root]), files_at(root, files.items())), shares
        )

    async def gather(self, work: Callable[[str], Awaitable[TestRun]], roots: Collection[str]) -> TestRun:
        """The runs of these projects as one, with the repository's paths."""

        async def in_folder(root: str) -> TestRun:
            return await asyncio.to_thread(run_in_repository, root, await work(root))

        async with task_group() as group:
            tasks = [group.create_task(in_folder(root)) for root in roots]
        return merge_runs([task.result() for task in tasks])

    def _shares(self, select: Sequence[str]) -> dict[str, list[str]]:
        """Each project that has something to run, with what is selected there. Nothing stands for all its tests."""
        names = [name.removeprefix("./").rstrip("/") or TOP for name in select]
        if not names or WHOLE_SUITE in names:
            return {root: [] for root in self.tested}
        shares: dict[str, list[str]] = {}
        for name in names:
            around = [self.layout.owner(file_of(name)), *(each.root for each in self.layout.around(file_of(name)))]
            for root in [root for root in around if root in self.tested][:1]:
                shares.setdefault(root, []).append(name)
        return shares | {root: [] for root in self.tested if any(is_within(name, root) for name in names)}

    def _why(self, root: str) -> str:
        if not self.layout.folders[root].has_tests:
            return "it has no tests"
        if root not in self.reached:
            is_a_tool = not self.layout.follows_others(root)
            return "it has no files of tests" if is_a_tool else "the change touches nothing that it uses"
        if root not in self.tested:
            return f"{self.reached[root].why}, but TDR knows no way to run its tests"
        return self.reached[root].why


async def _reached(
    layout: RepositoryLayout, workspace: Workspace, commits: Sequence[str], touched: Collection[str] | None
) -> dict[str, Reach]:
    if touched is None:
        return dict.fromkeys(layout.folders, Reach("all are run"))
    if layout.is_one_project:
        return {TOP: Reach("the change touches it", tuple(touched))}
    return dict(sorted((await projects_reached(layout, workspace.mirror, commits, touched)).items()))


def _policy_at(root: str, policy: Policy) -> Policy:
    """With its tests named as the project spells them."""
    if root == TOP:
        return policy
    return replace(
        policy,
        frozen={seen_from(root, path): blob for path, blob in policy.frozen.items() if is_within(root, path)},
        required=ids_within(root, policy.required),
        holdout={seen_from(root, path): text for path, text in policy.holdout.items() if is_within(root, path)},
    )


def _is_due(root: str, runs: CommitRuns, layout: RepositoryLayout, touched: Collection[str]) -> bool:
    """Tests at the top that TDR cannot run, such as a browser's, hold up only a change to the files there."""
    own = [path for path in touched if layout.owner(path) == root and role_of(path) not in ("docs", "ci")]
    if not layout.folders[root].has_tests:  # but for any in a language that has no runner
        unknown = runs.projects.unknown_test
        return shows_a_suite(unknown) and language_of(unknown) in map(language_of, own)
    return bool(own or root != TOP or runs.projects.members or layout.is_one_project)
