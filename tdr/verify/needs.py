"""All that a layer can ask for. It gets only those that its parameters name."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff, read_diff
from tdr.languages.paths import role_of
from tdr.languages.projects import Projects
from tdr.verify.check_scripts import with_their_roles
from tdr.verify.commit_runs import CommitRuns
from tdr.verify.evidence import ProjectRow
from tdr.verify.folders.choice import ChosenFolders
from tdr.verify.folders.reports import in_each_project
from tdr.verify.folders.runs import RepositoryRuns
from tdr.verify.layer import Layer, LayerReport
from tdr.verify.pending_packages import pending_approval
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns
from tdr.workspace.subfolder import TOP, in_repository, seen_from
from tdr.workspace.workspace import Workspace

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Needs:
    change: Change
    policy: Policy
    runs: TestRuns
    workspace: Workspace
    projects: Sequence[ProjectRow] = ()  # for the evidence

    @classmethod
    async def open(cls, base: str, candidate: str, policy: Policy, workspace: Workspace) -> Self:
        change = await read_change(base, candidate, policy, workspace)
        touched = [*(file.path for file in change.files), *policy.acceptance_files, *policy.holdout]
        chosen = await ChosenFolders.open(policy, workspace, (base, candidate), touched)
        if chosen.layout.is_one_project:
            runs = TestRuns(change, chosen.commits[TOP])
        else:
            changes = {root: await _share_of(change, root, chosen) for root in chosen.commits}
            top = CommitRuns(policy, workspace, Projects(()))
            runs = RepositoryRuns(_with_roles_from(changes, change), top, chosen, changes)
        return cls(change=runs.change, policy=policy, runs=runs, workspace=workspace, projects=chosen.rows)

    async def give_to(self, layer: Layer) -> LayerReport:
        if layer.per_project:
            report = await in_each_project(self.runs, lambda runs: self._of_project(runs).call(layer.check))
        else:
            report = await self.call(layer.check)
        if not layer.uses_packages:
            return report
        return replace(report, findings=await pending_approval(report.findings, self.change, self.policy))

    async def call(self, function: Callable[..., Awaitable[T]]) -> T:
        """Call a function with the needs that its parameters name."""
        wanted = inspect.signature(function).parameters
        return await function(**{name: getattr(self, name) for name in wanted})

    def _of_project(self, runs: TestRuns) -> Self:
        workspace = replace(self.workspace, mirror=runs.change.mirror)
        return replace(self, change=runs.change, policy=runs.policy, runs=runs, workspace=workspace)


async def read_change(base: str, candidate: str, policy: Policy, workspace: Workspace) -> Change:
    mirror = workspace.mirror
    files = await with_their_roles(await read_diff(mirror, base, candidate), mirror, base, policy.settings)
    return Change(mirror=mirror, base=base, candidate=candidate, files=files, unprotect=policy.unprotect)


async def _share_of(change: Change, root: str, chosen: ChosenFolders) -> Change:
    """The change as one project sees it."""
    commits = chosen.commits[root]
    mirror = commits.workspace.mirror
    files = [_seen_from(root, file) for file in change.files if chosen.layout.owner(file.path) == root]
    files = await with_their_roles(files, mirror, change.base, commits.policy.settings)
    return replace(change, mirror=mirror, files=files)


def _seen_from(root: str, file: FileDiff) -> FileDiff:
    """Some roles, such as that of a build script, hold only at a project's root."""
    path = seen_from(root, file.path)
    return replace(file, path=path, role=role_of(path) if file.role == "source" else file.role)


def _with_roles_from(changes: dict[str, Change], whole: Change) -> Change:
    roles = {in_repository(root, file.path): file.role for root, change in changes.items() for file in change.files}
    return replace(whole, files=[replace(file, role=roles[file.path]) for file in whole.files])
