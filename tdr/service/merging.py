"""`tdr merge` and `tdr revert`. Only a merge touches the user's checkout: it checks first, and changes things last."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault, TdrError
from tdr.flow.network import with_hosts
from tdr.landing import BRANCH, checkout
from tdr.landing.merge import PlannedMerge, listed
from tdr.landing.merged_checks import MergedChecks
from tdr.landing.merged_tests import MergedTests
from tdr.queue import records, repair, revert
from tdr.service.open_home import TaskRef
from tdr.service.reports import unmerged
from tdr.service.working_home import WorkingHome
from tdr.task import Status, TaskFile, TaskId
from tdr.verify import Policy, settings_at
from tdr.wording import command
from tdr.workspace.git import Git

MAX_ROUNDS = 3  # times that the checks start again because the user has committed meanwhile
_SILENT_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Merged:
    checkout: Path
    count: int = 0  # of the tasks' commits that came in
    refusal: str = ""  # for a merged tree that is red: what failed, and what to do
    failing: list[str] = field(default_factory=list)
    repair: TaskId | None = None


async def merge(opened: WorkingHome, tell: Callable[[str], object], *, untested: bool = False) -> Merged:
    """Merge into the current branch, or change nothing. `tell` hears of waits, and of failures that were excused."""
    git = Git(await asyncio.to_thread(opened.checkout))
    if (git.folder / ".git").exists():
        await checkout.refuse_if_busy(git)
    if not await unmerged(opened):
        return Merged(git.folder)
    branch = await opened.branch()
    waiting = f"Waiting for {BRANCH}: a task may be landing on it. Ctrl-C is safe."
    notice = asyncio.get_running_loop().call_later(_SILENT_WAIT_SECONDS, tell, waiting)
    async with branch.lock():
        notice.cancel()
        for _ in range(MAX_ROUNDS):
            plan = await PlannedMerge.prepare(branch)
            await plan.refuse_to_overwrite()
            refused = None if untested else await _MergeTrial(opened, plan, tell).refusal()
            await checkout.refuse_if_busy(git)
            if await plan.is_current():
                return refused or await _apply(opened, plan, tested=not untested)
            tell("Your branch has moved, so the merge is checked again.")
    raise TdrError("Nothing was merged: your branch kept moving while the tests ran. Run it again: tdr merge")


async def undo(opened: WorkingHome, task: TaskRef, note: str) -> str:
    """Add a commit to `tdr/accepted` that undoes a landed task, and return it."""
    branch = await opened.branch()
    workspace = await opened.workspace()
    return await revert.revert(opened.store, task.stem, note, branch, workspace, opened.settings)


async def _apply(opened: WorkingHome, plan: PlannedMerge, *, tested: bool) -> Merged:
    count = await unmerged(opened)
    await plan.apply()
    if tested and plan.fast_forward:
        await finish_in_thread(repair.withdraw, opened.store)
    await finish_in_thread(opened.store.emit, "merged", commits=count)
    return Merged(plan.branch.checkout, count)


@dataclass(frozen=True)
class _MergeTrial:
    """Tests the merged tree, and queues a task to repair what the merge breaks."""

    opened: WorkingHome
    plan: PlannedMerge
    tell: Callable[[str], object]

    async def refusal(self) -> Merged | None:
        """None if the merge breaks neither tests nor the project's other checks."""
        plan = self.plan
        incoming = await plan.incoming()
        tasks = await asyncio.to_thread(self._tasks_among, incoming)
        if incoming == {task.result.commit for task in tasks}:  # each was verified on the one before it
            return None
        self.tell("Testing the merged tree.")
        try:
            workspace = await self.opened.workspace()
            touched = [change.path for change in await workspace.mirror.changes(plan.own, plan.result)]
            tests = MergedTests(await self._policy(tasks), workspace, touched)
            found = await tests.judge(plan.result, plan.own)
            checks = MergedChecks(tests.policy, tests.workspace, await asyncio.to_thread(self._frozen_tests, tasks))
            if found.none_passed:
                await checks.require_a_runner(plan.result, plan.own)
            faults = {} if found.broken else await checks.faults(plan.result, plan.own)
        except EnvironmentFault as fault:
            raise EnvironmentFault(
                f"Nothing was merged, as the merged tree could not be tested. {fault}\n"
                "To merge all the same, run: tdr merge --untested"
            ) from None
        if found.already_red:
            self.tell(f"These fail without the merge too:\n{listed(found.already_red)}")
        if found.flaky:
            self.tell(f"These failed, and passed when run again:\n{listed(found.flaky)}")
        if found.broken:
            return await self._refuse_for_tests(found.broken, tests)
        if faults:
            return await self._refuse_for_checks(faults, tests.policy)
        return None

    def _tasks_among(self, commits: set[str]) -> list[TaskFile]:
        return [task for task in self.opened.store.read_all() if task.result.commit in commits]

    def _frozen_tests(self, tasks: Sequence[TaskFile]) -> dict[str, str]:
        home = self.opened.home
        frozen: dict[str, str] = {}
        for task in tasks:
            run_id = records.TaskRecord.load_or_new(home, task.stem).run_id
            checkpoint = records.read_checkpoint(home, task.stem, run_id)
            if checkpoint:
                frozen.update(checkpoint.frozen_tests)
        return frozen

    async def _policy(self, tasks: Sequence[TaskFile]) -> Policy:
        """The tests get all the network that any of these tasks had."""
        settings = self.opened.settings.with_repository(await settings_at(self.plan.branch.mirror, self.plan.result))
        return Policy(settings=with_hosts(settings, tasks), network=any(task.network for task in tasks))

    async def _refuse_for_tests(self, broken: dict[str, str], tests: MergedTests) -> Merged:
        what_failed = f"these tests fail on the merged tree.\n{repair.describe_for_repair(broken)}"
        # A task starts from the branch, so it cannot mend what fails only with the commits of another.
        repairable = broken
        if not self.plan.fast_forward:
            on_the_branch = await tests.failing_on(self.plan.preview.tip, broken)
            repairable = {test: error for test, error in broken.items() if test in on_the_branch}
        if not repairable:
            advice = _by_hand("They fail only with your current branch, which tasks do not see.")
            return self._refused(what_failed, advice, list(broken))
        tree = await self._branch_tree()
        task = await finish_in_thread(repair.queue_for_tests, self.opened.store, tree, repairable, tests.policy)
        return self._refused(what_failed, _how_to_repair(task), list(broken), task.id)

    async def _refuse_for_checks(self, faults: dict[str, str], policy: Policy) -> Merged:
        what_failed = (
            f"these checks fail on the merged tree.\n{repair.describe_for_repair(faults, repair.CHECK_CHARACTERS)}"
        )
        if not self.plan.fast_forward:
            return self._refused(what_failed, _by_hand("Tasks do not see your current branch."), list(faults))
        tree = await self._branch_tree()
        task = await finish_in_thread(repair.queue_for_checks, self.opened.store, tree, faults, policy)
        return self._refused(what_failed, _how_to_repair(task), list(faults), task.id)

    async def _branch_tree(self) -> str:
        return await self.plan.branch.mirror.tree_id(self.plan.preview.tip)

    def _refused(self, what_failed: str, advice: str, failing: list[str], repair_id: TaskId | None = None) -> Merged:
        refusal = f"Nothing was merged: {what_failed}\n{advice}"
        return Merged(self.plan.branch.checkout, refusal=refusal, failing=failing, repair=repair_id)


def _by_hand(why: str) -> str:
    return f"{why} Merge on the branch that {BRANCH} follows, or mend them by hand after: tdr merge --untested"


def _how_to_repair(task: TaskFile) -> str:
    if task.status in (Status.PENDING, Status.QUEUED) or task.status.running:
        run = command("run", task.id)
        return f"{task.id} is queued to repair them. When it has landed, run tdr merge again. To run it now: {run}"
    return f"Their repair, {task.id}, is {task.status}. See why: {command('show', task.id)}"
