"""A home that is open for running tasks: its models, repository, sandbox and job runner, wired together.

An idle tick loads this module every few minutes, so what only a running task needs is imported when a task starts.
"""

from collections.abc import Coroutine
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.errors import EnvironmentFault, InputError, SettingsNotUsable
from tdr.home import Home
from tdr.queue import trust
from tdr.queue.git_clean import backup
from tdr.queue.pause import settings_stamp
from tdr.service.open_home import OpenHome
from tdr.service.secrets import learn_home
from tdr.task import Flow, TaskFile

if TYPE_CHECKING:
    from tdr.landing.branch import Branch
    from tdr.models.config import Models
    from tdr.queue.task_run import JobSetup
    from tdr.service.job_wiring import JobWiring
    from tdr.workspace.workspace import Workspace


class WorkingHome(OpenHome):
    def __init__(self, home: Home, *, lenient: bool = False) -> None:
        super().__init__(home, lenient=lenient)
        self._stamp = self._settings_stamp()
        self._why_not_usable = ""  # why the last reload let no work start
        self._models: Models | None = None

    def reload(self) -> None:
        """Take in changed settings files. One that is broken is reported, and its last good form stays.

        Raises SettingsNotUsable while the home is not trusted or has an unknown key.
        """
        backup.restore(self.home)
        try:
            trust.require_trusted(self.home)
            if self._why_not_usable or self._settings_stamp() != self._stamp:
                self._read_again()
        except SettingsNotUsable as error:
            if self._why_not_usable != str(error):
                self._why_not_usable = str(error)
                self.store.emit("settings_rejected", reason=self._why_not_usable)
            raise
        self._why_not_usable = ""
        self.settings = trust.with_allowed_repository_keys(self.home, self.settings)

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
            if self._why_not_usable or isinstance(error, SettingsNotUsable):
                raise SettingsNotUsable(str(error)) from None
            self.store.emit("settings_rejected", reason=f"{error} The last good settings stay.")

    def _settings_stamp(self) -> str:
        """Differs whenever a settings file or a file of keys has changed."""
        key_times = [file.stat().st_ctime_ns for file in self.key_files()]
        return f"{settings_stamp(self.home)} {key_times}"

    def models(self, *, detect: bool = True) -> "Models":
        """While no model is set, `detect` chooses from the keys and agents at hand, or raises NoModels."""
        from tdr.models.config import Models
        from tdr.service import model_setup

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
        from tdr.service import model_setup

        model_setup.save_models(self, data, why)
        self._models = None
        self._stamp = self._settings_stamp()

    def check_models(self, flow: Flow) -> "Models":
        """Raises InputError if a role of this flow could not be played here."""
        models = self.models()
        if not self.settings.cluster:  # its workers have their own keys
            models.check_flow(flow)
        return models

    @cached_property
    def _wiring(self) -> "JobWiring":
        from tdr.service.job_wiring import JobWiring

        return JobWiring(self)

    async def branch(self) -> "Branch":
        return await self._wiring.branch()

    async def workspace(self) -> "Workspace":
        return await self._wiring.workspace()

    def open(self, task: TaskFile) -> Coroutine[Any, Any, "JobSetup"]:
        """Raises InputError at once if no model is set up for the task."""
        return self.job_setup(self.models_for(task))

    def models_for(self, task: TaskFile) -> "Models":
        """Raises InputError if the home is not trusted, or no model is set up for the task. Blocks: it may run git."""
        from tdr.flow.definition import flow_of

        trust.require_trusted(self.home)  # the task may have come by a pull since the last reload
        return self.check_models(flow_of(task))

    async def job_setup(self, models: "Models") -> "JobSetup":
        setup = await self._wiring.job_setup(models)
        await self.warm_up()
        return setup

    async def warm_up(self) -> None:
        """Import litellm, which takes seconds, if a job here will need it."""
        from tdr.models.litellm_setup import preload

        with suppress(InputError, EnvironmentFault):
            models = await finish_in_thread(self.models, detect=False)
            specs = [spec for chain in models.chains.values() for spec in chain]
            if not self.settings.cluster and any(not spec.is_agent for spec in specs):
                await preload()
