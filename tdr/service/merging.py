"""`tdr merge`: the one command that touches the user's checkout. It checks first, and changes things last."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tdr.errors import EnvironmentFault, TdrError
from tdr.flow.network import with_hosts
from tdr.landing import BRANCH, checkout
from tdr.landing.branch import Branch, Preview
from tdr.landing.merged_checks import MergedChecks
from tdr.landing.merged_tests import MergedTests
from tdr.queue import records, repair, repository
from tdr.queue.decisions import command
from tdr.service.project import OpenHome
from tdr.service.reports import unmerged
from tdr.task import Status, TaskFile, TaskId
from tdr.text import one_line
from tdr.verify import Policy, settings_at
from tdr.workspace.git import Git

MAX_ROUNDS = 3  # times that the checks start again because the user has committed meanwhile
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Merged:
    checkout: Path
    count: int = 0  # of the tasks' commits that came in
    refusal: str = ""  # for a merged tree that is red: what failed, and what to do
    failing: list[str] = field(default_factory=list)
    repair: TaskId | None = None


async def merge(project: OpenHome, tell: Callable[[str], object], *, untested: bool = False) -> Merged:
    """Merge into the current branch, or change nothing. `tell` hears of waits, and of failures that were excused."""
    git = Git(repository.locate(project.home, project.settings))
    if (git.folder / ".git").exists():
        await checkout.refuse_if_busy(git)
    if not await unmerged(project):
        return Merged(git.folder)
    branch = await project.branch()
    waiting = f"Waiting for {BRANCH}: a task may be landing on it. Ctrl-C is safe."
    notice = asyncio.get_running_loop().call_later(2, tell, waiting)
    async with branch.lock():
        notice.cancel()
        for _ in range(MAX_ROUNDS):
            attempt = await _Merge.prepare(project, branch, tell)
            await attempt.refuse_to_overwrite()
            red = None if untested else await attempt.test()
            await checkout.refuse_if_busy(git)
            if await _position(git) == attempt.position:
                return red or await attempt.apply(tested=not untested)
            tell("Your branch has moved, so the merge is checked again.")
    raise TdrError("Nothing was merged: your branch kept moving while the tests ran. Run it again: tdr merge")


async def _position(git: Git) -> tuple[str | None, bytes]:
    """HEAD's commit and its branch."""
    _, name = await git.raw("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    return await git.resolve("HEAD"), name


@dataclass(frozen=True)
class _Merge:
    """The merge of one commit of the user's, worked out in the mirror."""

    project: OpenHome
    branch: Branch
    tell: Callable[[str], object]
    position: tuple[str | None, bytes]
    preview: Preview
    own: str  # the user's commit
    result: str  # a commit with the merged tree

    @classmethod
    async def prepare(cls, project: OpenHome, branch: Branch, tell: Callable[[str], object]) -> "_Merge":
        position = await _position(Git(branch.checkout))
        preview = await branch.preview()
        head = position[0]
        if head:
            await branch.mirror.fetch(branch.checkout, head)
        own = head or await branch.mirror.empty_commit()
        return cls(project, branch, tell, position, preview, own, await _merged(branch, own, preview.tip))

    @property
    def git(self) -> Git:
        return Git(self.branch.checkout)

    @property
    def fast_forward(self) -> bool:
        return self.result == self.preview.tip

    async def refuse_to_overwrite(self) -> None:
        paths = await checkout.in_the_way(self.git, await self.branch.mirror.changes(self.own, self.result))
        if paths:
            raise TdrError(
                f"Nothing was merged: it would overwrite what you have not committed in {self.git.folder}:\n"
                f"{_listed(paths)}\nMove those files away, or stash your edits, then run: tdr merge"
            )

    async def test(self) -> Merged | None:
        """The refusal, if the merge would break tests or the project's other checks."""
        commits = await self.branch.mirror.git("rev-list", self.result, f"^{self.own}")
        incoming = set(commits.split())
        tasks = [task for task in repair.every_task(self.project.store) if str(task.result.get("commit")) in incoming]
        if incoming == {task.result["commit"] for task in tasks}:  # each was verified on the one before it
            return None
        self.tell("Testing the merged tree.")
        try:
            joint = await self._joint_test(tasks)
            found = await joint.judge(self.result, self.own)
            checks = MergedChecks(joint.policy, joint.workspace, self._frozen_tests(tasks))
            if found.none_passed:
                await checks.require_a_runner(self.result, self.own)
            faults = {} if found.broken else await checks.faults(self.result, self.own)
        except EnvironmentFault as fault:
            raise EnvironmentFault(
                f"Nothing was merged, as the merged tree could not be tested. {fault}\n"
                "To merge all the same, run: tdr merge --untested"
            ) from None
        if found.already_red:
            self.tell(f"These fail without the merge too:\n{_listed(found.already_red)}")
        if found.flaky:
            self.tell(f"These failed, and passed when run again:\n{_listed(found.flaky)}")
        if found.broken:
            return await self._refuse(joint, found.broken)
        return await self._refuse_for_checks(faults, joint.policy) if faults else None

    def _frozen_tests(self, tasks: Sequence[TaskFile]) -> dict[str, str]:
        home, frozen = self.project.home, {}
        for task in tasks:
            checkpoint = records.load_checkpoint(
                home, task.stem, records.TaskRecord.load_or_new(home, task.stem).run_id
            )
            if checkpoint:
                frozen.update(checkpoint.frozen)
        return frozen

    async def _joint_test(self, tasks: Sequence[TaskFile]) -> MergedTests:
        settings = self.project.settings.over(await settings_at(self.branch.mirror, self.result))
        policy = Policy(settings=with_hosts(settings, tasks), network=any(task.network for task in tasks))
        return MergedTests(policy, await self.project.workspace())

    async def _refuse(self, joint: MergedTests, broken: dict[str, str]) -> Merged:
        # A task starts from the branch, so it cannot mend what fails only with the commits of another.
        in_reach = broken.keys() if self.fast_forward else await joint.failing_on(self.preview.tip, broken)
        task = None
        cure = (
            f"They fail only with your current branch, which tasks do not see. Merge on the branch that {BRANCH} "
            "follows, or mend them by hand after: tdr merge --untested"
        )
        if in_reach:
            tree = await self.branch.mirror.tree_id(self.preview.tip)
            failures = {test: error for test, error in broken.items() if test in in_reach}
            task = repair.queue(self.project.store, tree, failures, joint.policy)
            cure = _how_to_repair(task)
        refusal = f"Nothing was merged: these tests fail on the merged tree.\n{repair.describe(broken)}\n{cure}"
        return Merged(self.git.folder, refusal=refusal, failing=list(broken), repair=task.id if task else None)

    async def _refuse_for_checks(self, faults: dict[str, str], policy: Policy) -> Merged:
        task = None
        cure = (
            f"Tasks do not see your current branch. Merge on the branch that {BRANCH} follows, "
            "or mend them by hand after: tdr merge --untested"
        )
        if self.fast_forward:
            tree = await self.branch.mirror.tree_id(self.preview.tip)
            task = repair.queue_for_checks(self.project.store, tree, faults, policy)
            cure = _how_to_repair(task)
        found = repair.describe(faults, repair.CHECK_CHARACTERS)
        refusal = f"Nothing was merged: these checks fail on the merged tree.\n{found}\n{cure}"
        return Merged(self.git.folder, refusal=refusal, failing=list(faults), repair=task.id if task else None)

    async def apply(self, *, tested: bool) -> Merged:
        await self.refuse_to_overwrite()  # the tests may have taken minutes
        preview, count = self.preview, await unmerged(self.project)
        tree = await self.branch.mirror.tree_id(self.result)
        await self.branch.copy_out(preview.tip, preview.accepted, preview.base)
        await checkout.merge(self.git, preview.tip, tree, fast_forward=self.fast_forward)
        with suppress(EnvironmentFault):  # the merge is made; the next task to start moves the branch, or says why not
            await self.branch.adopt(preview)
        if tested and self.fast_forward:
            repair.withdraw(self.project.store)
        self.project.store.emit("merged", commits=count)
        return Merged(self.git.folder, count)


async def _merged(branch: Branch, own: str, tip: str) -> str:
    mirror = branch.mirror
    if await mirror.git.is_ancestor(own, tip):
        return tip
    _, common = await mirror.git.raw("merge-base", own, tip, ok=(0, 1))
    tree, conflicts = await mirror.merge(common.decode().strip() or await mirror.empty_commit(), own, tip)
    if conflicts:
        raise TdrError(
            f"Nothing was merged: your branch and {BRANCH} conflict in:\n{_listed(conflicts)}\n"
            f"To resolve that by hand, run: git merge {BRANCH}"
        )
    return await mirror.commit(tree, [own, tip], f"Merge {BRANCH}")


def _how_to_repair(task: TaskFile) -> str:
    if task.status in (Status.PENDING, Status.QUEUED) or task.status.running:
        run = command("run", task.id)
        return f"{task.id} is queued to repair them. When it has landed, run tdr merge again. To run it now: {run}"
    return f"Their repair, {task.id}, is {task.status}. See why: {command('show', task.id)}"


def _listed(names: Sequence[str]) -> str:
    lines = [f"  {one_line(name, 300)}" for name in names[:_NAMES_SHOWN]]
    if len(names) > _NAMES_SHOWN:
        lines.append(f"  ... and {len(names) - _NAMES_SHOWN} more")
    return "\n".join(lines)
