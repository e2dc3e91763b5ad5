"""What other packages ask about one commit, with no change to judge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tdr.errors import EnvironmentFault
from tdr.languages.detection import projects_at
from tdr.languages.environments.building import environment_of
from tdr.languages.results import Cause, RunRequest, TestRun, file_of, names
from tdr.languages.setup_faults import uninstalled_package, unusable_base
from tdr.settings import Settings
from tdr.verify.commit_runs import CommitRuns
from tdr.verify.policy import Policy
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace


async def check_base(commit: str, policy: Policy, workspace: Workspace) -> TestRun:
    """The commit's suite, cached. EnvironmentFault, with the cure, if no change could be judged against it."""
    runs = await CommitRuns.open(policy, workspace, commit)
    run = await runs.cached(commit)
    waiting_for_code = [path for path, error in run.errors.items() if error.cause is Cause.MISSING_NAME]
    fault = unusable_base(run, [*policy.acceptance_files, *waiting_for_code])
    fault = fault or uninstalled_package(run, await runs.environment(commit))
    if fault:
        raise EnvironmentFault(fault)
    return run


async def run_tests(
    commit: str, policy: Policy, workspace: Workspace, *, files: Mapping[str, str] = {}, select: Sequence[str] = ()
) -> TestRun:
    """Run the selected paths or test ids, or all tests, on a commit with `files` written over it."""
    runs = await CommitRuns.open(policy, workspace, commit, touched=[*files, *map(file_of, select)])
    run = await runs.run(commit, await runs.environment(commit), RunRequest(select=tuple(select)), files)
    if not select:
        return run

    def is_wanted(test: str) -> bool:
        """A runner may run more than it is asked for. A test with no file cannot be told apart."""
        return not run.tests[test].file or any(names(name, test) for name in select)

    return replace(run, tests={test: run.tests[test] for test in filter(is_wanted, run.tests)})


async def missing_package(run: TestRun, commit: str, policy: Policy, workspace: Workspace) -> str:
    """Which test of a commit's run fails for want of a declared package, and the cure; empty if none does."""
    return uninstalled_package(run, await environment_of(workspace, commit, policy.settings))


async def test_command(mirror: Mirror, commit: str, settings: Settings) -> str:
    """Shell text that runs a commit's tests. EnvironmentFault if TDR knows no way to."""
    projects = await projects_at(mirror, [commit], settings)
    return projects.command


async def settings_at(mirror: Mirror, commit: str, path: str = "tdr.json") -> Settings:
    """The settings that a commit holds; the defaults if it has none."""
    content = await mirror.read(commit, path)
    if content is None:
        return Settings()
    return Settings.from_bytes(content, f"{path} in commit {commit[:12]}")
