"""Connecting a home to its repository, sandbox and job runner."""

import asyncio

from tdr import extras
from tdr.concurrency import finish_in_thread
from tdr.landing.branch import Branch
from tdr.landing.merge_queue import MergeQueue
from tdr.models.config import Models
from tdr.queue import recovery, repository, trust
from tdr.queue.task_run import JobRunner, JobSetup
from tdr.sandbox import Sandbox
from tdr.service.open_home import OpenHome
from tdr.workspace import git, maintenance
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace


class JobWiring:
    def __init__(self, opened: OpenHome) -> None:
        self._opened = opened
        # Each of these is kept with the event loop and the settings that it was made for.
        self._branch: tuple[object, asyncio.Future[Branch]] | None = None
        self._coordinator: tuple[object, JobRunner] | None = None

    async def branch(self) -> Branch:
        """`tdr/accepted`. All tasks of an event loop share one, as they must land in turn."""
        key = (asyncio.get_running_loop(), self._opened.settings.repo, self._opened.settings.base)
        if self._branch and self._branch[0] == key and self._branch[1].done() and await self._mirror_is_broken():
            self._branch = None
        if self._branch is None or self._branch[0] != key:
            self._branch = key, asyncio.ensure_future(self._open_branch())
        try:
            return await asyncio.shield(self._branch[1])
        except Exception:
            self._branch = None
            raise

    async def _mirror_is_broken(self) -> bool:
        return not self._opened.home.mirror.exists() or bool(await maintenance.examine(self._opened.home.mirror))

    async def _open_branch(self) -> Branch:
        await asyncio.to_thread(self._opened.create)
        checkout, base = await repository.ensure_repository(self._opened.home, self._opened.settings)
        await asyncio.to_thread(self._opened.store.protect, again=True)  # the repository may be new
        await recovery.mend_mirror(self._opened.home)
        mirror = await Mirror.open(self._opened.home.mirror)
        return await finish_in_thread(Branch, self._opened.home, checkout, base, mirror)  # it writes to the mirror

    async def workspace(self) -> Workspace:
        branch = await self.branch()
        sandbox = await Sandbox.open(self._opened.settings.sandbox)
        return Workspace(branch.mirror, sandbox.logging_refusals(self._opened.store.emit), branch.checkout)

    async def job_setup(self, models: Models) -> JobSetup:
        git.precondition.set(lambda: trust.require_own_state(self._opened.home))  # for the rest of this task's run
        branch = await self.branch()
        runner = self._runner()
        if self._opened.settings.cluster:  # a coordinator runs no code, so it needs no sandbox that works
            workspace = Workspace(branch.mirror, Sandbox.unprobed(), branch.checkout)
        else:
            workspace = await self.workspace()
        return JobSetup(self._opened.settings, models.data, MergeQueue(branch), workspace, runner)

    def _runner(self) -> JobRunner:
        if not self._opened.settings.cluster:
            from tdr.flow.loop import run_job  # slow to import, and a command that only merges does without it

            return run_job
        extras.require("cluster")
        from tdr.cluster.coordinator import Coordinator
        from tdr.cluster.server import TemporalServer

        key = (asyncio.get_running_loop(), self._opened.settings.cluster)
        if self._coordinator is None or self._coordinator[0] != key:
            self._coordinator = (
                key,
                Coordinator(TemporalServer.parse(self._opened.settings.cluster, self._opened.home.root)),
            )
        return self._coordinator[1]
