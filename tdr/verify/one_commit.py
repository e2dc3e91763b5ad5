"""What other packages ask about one commit, with no change to judge."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from tdr.errors import EnvironmentFault
from tdr.languages.environments.building import environment_of_folders
from tdr.languages.folder_ids import run_in_repository, said_of
from tdr.languages.layout import read_layout
from tdr.languages.projects import merge_runs
from tdr.languages.results import Cause, RunRequest, TestRun, file_of, names
from tdr.languages.setup_faults import uninstalled_package, unusable_base
from tdr.languages.stacks import command_of, stacks_at
from tdr.settings import Settings
from tdr.verify.commit_runs import CommitRuns
from tdr.verify.folders.choice import ChosenFolders
from tdr.verify.policy import Policy
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace


async def check_base(
    commit: str, policy: Policy, workspace: Workspace, touched: Collection[str] | None = None
) -> TestRun:
    """The commit's suite, cached. EnvironmentFault, with the cure, if no change could be judged against it.

    Of several projects, it is that of those which the `touched` paths reach, or with None of all.
    """
    chosen = await ChosenFolders.open(policy, workspace, [commit], touched)
    return await chosen.gather(lambda root: _sound_run(chosen.commits[root], commit), chosen.tested)


async def check_projects(
    commit: str, policy: Policy, workspace: Workspace, *, until_sound: bool = False
) -> tuple[TestRun, list[str]]:
    """For when no change is known yet: the suites of the sound projects, and the others' faults.

    EnvironmentFault if none is sound.
    """
    chosen = await ChosenFolders.open(policy, workspace, [commit], None)
    named = set(map(chosen.layout.owner, (*policy.acceptance_files, *policy.allow)))
    runs, faults = [], []
    for root in sorted(chosen.tested, key=lambda root: root not in named):
        try:
            runs.append(run_in_repository(root, await _sound_run(chosen.commits[root], commit)))
        except EnvironmentFault as fault:
            faults.append(fault)
        if runs and until_sound:
            break
    if faults and not runs:
        raise faults[0]
    return merge_runs(runs), list(map(str, faults))


async def _sound_run(runs: CommitRuns, commit: str) -> TestRun:
    runs.require_a_runner()
    run = await runs.cached(commit)
    waiting_for_code = [path for path, error in run.errors.items() if error.cause is Cause.MISSING_NAME]
    fault = unusable_base(run, [*runs.policy.acceptance_files, *waiting_for_code])
    fault = fault or uninstalled_package(run, await runs.environment(commit))
    if fault:
        raise EnvironmentFault(said_of(runs.root, fault))
    return run


async def run_tests(
    commit: str,
    policy: Policy,
    workspace: Workspace,
    *,
    files: Mapping[str, str] = {},
    select: Sequence[str] = (),
    touched: Collection[str] = (),
) -> TestRun:
    """Run the selected paths or test ids, or all tests, on a commit with `files` written over it.

    Of several projects, only those run that these or the `touched` paths reach. With none of them given, all do.
    """
    chosen = await ChosenFolders.open(policy, workspace, [commit], [*touched, *files, *map(file_of, select)] or None)

    async def run_in(root: str, request: RunRequest, written: Mapping[str, str]) -> TestRun:
        runs = chosen.commits[root]
        runs.require_a_runner()
        return await runs.run(commit, await runs.environment(commit), request, written)

    run = await chosen.run(run_in, RunRequest(select=tuple(select)), files)
    if not select:
        return run

    def is_wanted(test: str) -> bool:
        """A runner may run more than it is asked for. A test with no file cannot be told apart."""
        return not run.tests[test].file or any(names(name, test) for name in select)

    return replace(run, tests={test: run.tests[test] for test in filter(is_wanted, run.tests)})


async def missing_package(run: TestRun, commit: str, policy: Policy, workspace: Workspace) -> str:
    """Which test of a commit's run fails for want of a declared package, and the cure; empty if none does."""
    layout = await read_layout(workspace.mirror, [commit], policy.settings)
    failing = sorted({layout.owner(file_of(test)) for test in (*run.failed(), *run.errors)})
    return uninstalled_package(run, await environment_of_folders(workspace, commit, policy.settings, (), failing))


async def test_command(mirror: Mirror, commit: str, settings: Settings) -> str:
    """Shell text that runs a commit's tests from the top of its tree. EnvironmentFault if TDR knows no way to."""
    return command_of(await stacks_at(mirror, commit, settings))


async def settings_at(mirror: Mirror, commit: str, path: str = "tdr.json") -> Settings:
    """The settings that a commit holds; the defaults if it has none."""
    content = await mirror.read(commit, path)
    if content is None:
        return Settings()
    return Settings.from_bytes(content, f"{path} in commit {commit[:12]}")
