"""A home that is open for running tasks: its models, repository, sandbox and job runner, wired together.

An idle tick loads this module every few minutes, so what only a running task needs is imported when a task starts.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tdr import extras
from tdr.documents import Held, Json
from tdr.errors import EnvironmentFault, InputError
from tdr.home import Home
from tdr.landing.branch import Branch
from tdr.models.config import Models
from tdr.queue import recovery, repository, trust
from tdr.queue.git_clean import backup
from tdr.queue.pause import settings_stamp
from tdr.sandbox import Sandbox
from tdr.service import model_setup
from tdr.service.open_home import OpenHome
from tdr.service.secrets import learn_home
from tdr.task import Flow, TaskFile
from tdr.workspace import git, repair
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace

if TYPE_CHECKING:
    from tdr.queue.task_run import JobRunner, JobSetup


class WorkingHome(OpenHome):
    def __init__(self, home: Home, *, lenient: bool = False) -> None:
        super().__init__(home, lenient=lenient)
        self._stamp = self._settings_stamp()
        self._held = ""  # why the last reload let no work start
        self._models: Models | None = None
        # Each of these is kept with the event loop and the settings that it was made for.
        self._branch: tuple[object, asyncio.Future[Branch]] | None = None
        self._coordinator: tuple[object, JobRunner] | None = None

    def reload(self) -> None:
        """Take in changed settings files. One that is broken is reported, and its last good form stays.

        Raises Held while the home is not trusted or has an unknown key.
        """
        backup.restore(self.home)
        try:
            trust.require(self.home)
            if self._held or self._settings_stamp() != self._stamp:
                self._read_again()
        except Held as error:
            if self._held != str(error):
                self._held = str(error)
                self.store.emit("settings_rejected", reason=self._held)
            raise
        self._held = ""
        self.settings = trust.with_wishes(self.home, self.settings)

    def _read_again(self) -> None:
        self._stamp = self._settings_stamp()
        last_good = self._models
        try:
            self.settings = self.read_settings()
            learn_home(self.home, self.key_files())
            self._models = None
            self.models(detect=False)
            self.store.emit("settings_reloaded")
        except InputError as error:
            self._models = last_good
            if self._held or isinstance(error, Held):
                raise Held(str(error)) from None
            self.store.emit("settings_rejected", reason=f"{error} The last good settings stay.")

    def _settings_stamp(self) -> str:
        """Differs whenever a settings file or a file of keys has changed."""
        key_times = [file.stat().st_ctime_ns for file in self.key_files()]
        return f"{settings_stamp(self.home)} {key_times}"

    def models(self, *, detect: bool = True) -> Models:
        """While no model is set, `detect` chooses from the keys and agents at hand, or raises NoModels."""
        if self.untrusted and not detect:
            return Models.parse({})
        models = self._models
        if models is None:
            models = model_setup.read_models(self)
            if model_setup.is_unset(models):
                if not detect:
                    return models
                models = model_setup.detect_models(self, models)
                self._stamp = self._settings_stamp()
            self._models = models
        return models

    def choose_models(self, data: Json, why: str) -> None:
        model_setup.save_models(self, data, why)
        self._models = None
        self._stamp = self._settings_stamp()

    def check_models(self, flow: Flow) -> Models:
        """Raises InputError if a role of this flow could not be played here."""
        models = self.models()
        if not self.settings.cluster:  # its workers have their own keys
            models.check_flow(flow)
        return models

    async def branch(self) -> Branch:
        """`tdr/accepted`. All tasks of an event loop share one, as they must land in turn."""
        key = (asyncio.get_running_loop(), self.settings.repo, self.settings.base)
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
        return not self.home.mirror.exists() or bool(await repair.examine(self.home.mirror))

    async def _open_branch(self) -> Branch:
        await asyncio.to_thread(self.create)
        checkout, base = await repository.prepare(self.home, self.settings)
        await asyncio.to_thread(self.store.protect, again=True)  # the repository may be new
        await recovery.mend_mirror(self.home)
        return Branch(self.home, checkout, base, await Mirror.open(self.home.mirror))

    async def workspace(self) -> Workspace:
        branch = await self.branch()
        sandbox = await Sandbox.open(self.settings.sandbox)
        return Workspace(branch.mirror, sandbox.logging_refusals(self.store.emit), branch.checkout)

    def open(self, task: TaskFile) -> Coroutine[Any, Any, "JobSetup"]:
        """Raises InputError at once if no model is set up for the task."""
        from tdr.flow.definition import flow_of

        trust.require(self.home)  # the task may have come by a pull since the last reload
        return self._job_setup(self.check_models(flow_of(task)))

    async def _job_setup(self, models: Models) -> "JobSetup":
        from tdr.landing.merge_queue import MergeQueue
        from tdr.queue.task_run import JobSetup

        git.precondition.set(lambda: trust.require_own_state(self.home))  # for the rest of this task's run
        branch = await self.branch()
        runner = self._runner()
        if self.settings.cluster:  # a coordinator runs no code, so it needs no sandbox that works
            workspace = Workspace(branch.mirror, Sandbox.unprobed(), branch.checkout)
        else:
            workspace = await self.workspace()
        await self.warm_up()
        return JobSetup(self.settings, models.data, MergeQueue(branch), workspace, runner)

    def _runner(self) -> "JobRunner":
        if not self.settings.cluster:
            from tdr.flow.loop import run_job

            return run_job
        extras.require("cluster")
        from tdr.cluster.coordinator import Coordinator
        from tdr.cluster.server import TemporalServer

        key = (asyncio.get_running_loop(), self.settings.cluster)
        if self._coordinator is None or self._coordinator[0] != key:
            self._coordinator = key, Coordinator(TemporalServer.parse(self.settings.cluster, self.home.root))
        return self._coordinator[1]

    async def warm_up(self) -> None:
        """Import litellm, which takes seconds, if a job here will need it."""
        from tdr.models.caller import preload

        with suppress(InputError, EnvironmentFault):
            specs = [spec for chain in self.models(detect=False).chains.values() for spec in chain]
            if not self.settings.cluster and any(not spec.is_agent for spec in specs):
                await preload()
