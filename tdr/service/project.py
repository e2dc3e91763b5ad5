"""A home with its parts wired together: settings, task files, the repository, the sandbox and the runner."""

import asyncio
import json
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdr import extras
from tdr.documents import Held, Json, Syntax, has_comments, read_json, write_json
from tdr.errors import EnvironmentFault, InputError
from tdr.home import Home
from tdr.queue import clock, repository, trust
from tdr.queue.git_clean import backup
from tdr.queue.pause import settings_stamp
from tdr.queue.store import Store
from tdr.queue.trust.standing import key_files
from tdr.queue.trust.tracked import Unchecked
from tdr.service.keys import load_keys
from tdr.service.notify import Notifier
from tdr.service.secrets import learn_home
from tdr.settings import Settings
from tdr.task import Flow, TaskFile, TaskId
from tdr.workspace import git

if TYPE_CHECKING:
    from tdr.landing.branch import Branch
    from tdr.models.config import Models
    from tdr.queue.task_run import JobRunner, JobSetup
    from tdr.workspace.workspace import Workspace


class NoModels(InputError):
    """None is set, and none was found."""


class OpenHome:
    """Making one reads the settings. It writes nothing, but to put back what `git clean` removed."""

    def __init__(self, home: Home, *, lenient: bool = False) -> None:
        """With `lenient`, broken or untrusted settings are a warning, so that a person can look, and stop things."""
        self.home, self._untrusted = Home(home.root), False
        backup.restore(self.home)
        self.settings = self._settings_to_look() if lenient else self._read_settings()
        self.store = Store(self.home)
        if not self._untrusted:
            learn_home(self.home, self._key_files())
        self._stamp = self._how_files_stand()
        self.store.listeners.append(Notifier(self.home, lambda: self.settings.notify))
        self._held = ""  # why the last reload let no work start
        self._models: Models | None = None
        self._branch: tuple[object, asyncio.Future[Branch]] | None = None
        self._coordinator: tuple[object, JobRunner] | None = None

    def _read_settings(self, *, tolerant: bool = False) -> Settings:
        settings = trust.settings(self.home, tolerant=tolerant)
        clock.check(settings, str(self.home.settings_file))
        return settings

    def _settings_to_look(self) -> Settings:
        try:
            return self._read_settings(tolerant=True)
        except InputError as error:
            if isinstance(error, trust.Untrusted | Unchecked):
                self.home, self._untrusted = trust.for_reading(self.home), True
            return Settings(warnings=(str(error),))

    async def day_budget(self) -> tuple[float, str]:
        """In dollars, as the repository's `tdr.json` may lower it; and what is wrong with that file, if anything."""
        try:
            return self.settings.over(await repository.offered(self.home, self.settings)).day_usd, ""
        except InputError as error:
            return self.settings.day_usd, str(error)

    def require_ready(self) -> None:
        """For one that was opened to look, before it acts. Raises InputError as opening it to work would."""
        trust.settings(Home(self.home.root))
        if self._untrusted:
            raise InputError(f"{self.home.root} has been trusted since it was opened. Try again.")

    def is_stale(self) -> bool:
        """Whether a pull or `tdr trust` has changed what may be read of the home, so that it must be opened again."""
        home = Home(self.home.root)
        try:
            trust.require(home)
        except Held:
            return not self._untrusted or trust.for_reading(home) != self.home
        return self._untrusted

    def _how_files_stand(self) -> str:
        return f"{settings_stamp(self.home)} {[file.stat().st_ctime_ns for file in self._key_files()]}"

    def _key_files(self) -> list[Path]:
        return key_files(self.home, self.settings.env_file)

    def reload(self) -> None:
        """Take in changed settings files. One that is broken is reported, and its last good form stays.

        Raises Held while the home is not trusted or has an unknown key.
        """
        backup.restore(self.home)
        try:
            trust.require(self.home)
            if self._held or self._how_files_stand() != self._stamp:
                self._read_again()
        except Held as error:
            if self._held != str(error):
                self._held = str(error)
                self.store.emit("settings_rejected", reason=self._held)
            raise
        self._held = ""
        self.settings = trust.with_wishes(self.home, self.settings)

    def _read_again(self) -> None:
        self._stamp, good = self._how_files_stand(), self._models
        try:
            self.settings = self._read_settings()
            learn_home(self.home, self._key_files())
            self._models = None
            self.models(detect=False)
            self.store.emit("settings_reloaded")
        except InputError as error:
            self._models = good
            if self._held or isinstance(error, Held):
                raise Held(str(error)) from None
            self.store.emit("settings_rejected", reason=f"{error} The last good settings stay.")

    def create(self) -> None:
        """Make the home, where the repository can be used, and note which branch is followed."""
        trust.require(Home(self.home.root))
        checkout = repository.locate(self.home, self.settings)
        self.home.create()
        repository.note_base(self.home, checkout)
        self.store.protect()

    def set(self, **keys: Any) -> None:
        """Change keys of `config/tdr.json`, keeping the others."""
        file = self.home.settings_file
        _keep_comments(file, keys)
        write_json(file, (read_json(file) if file.exists() else {"version": 1}) | keys)
        self.store.protect(again=True)
        self.settings = self._read_settings()

    def find(self, task_id: TaskId) -> str:
        """The stem of the task's file."""
        return self.store.snapshot().find(task_id).stem

    def models(self, *, detect: bool = True) -> "Models":
        """While no model is set, `detect` picks from the keys and agents at hand and saves the choice."""
        from tdr.models.config import Models
        from tdr.service.fallbacks import drop_unchosen

        if self._untrusted and not detect:
            return Models.parse({})
        if self._models is None:
            file = self.home.models_file
            data = read_json(file, syntax=Syntax.COMMENTS) if file.exists() else {}
            self.load_keys()
            models = Models.parse(drop_unchosen(self, data), str(file))
            if not (models.warnings or any(models.chains.values())):
                if not detect:
                    return models
                data, why = self._detected()
                self.choose_models(models.data | data, why)
                models = Models.parse(models.data | data, str(file))
            self._models = models
        return self._models

    def _detected(self) -> tuple[Json, str]:
        from tdr.models.detect import detect

        if found := detect():
            return found
        raise NoModels(
            "No model is set up. Export a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or install an agent CLI, or "
            f'write {self.home.models_file}: {{"roles": {{"reviewer": MODEL, "executor": MODEL, "auditor": MODEL}}}}'
        )

    def choose_models(self, data: Json, why: str) -> None:
        self.home.create()
        _keep_comments(self.home.models_file, data)
        write_json(self.home.models_file, data)
        self._models, self._stamp = None, self._how_files_stand()
        self.store.emit("models_chosen", reason=f"{why} To change that, edit {self.home.models_file}.")

    def load_keys(self) -> None:
        """Raises Untrusted, with or without an `env_file`."""
        trust.require(Home(self.home.root))
        if name := self.settings.env_file:
            if not (files := self._key_files()):
                raise InputError(f'{self.home.settings_file}: "env_file" is wrong: there is no file {name}.')
            load_keys(files[0])

    def check_models(self, flow: Flow) -> "Models":
        """Raises InputError if a role of this flow could not be played here."""
        models = self.models()
        if not self.settings.cluster:  # its workers have their own keys
            models.check_flow(flow)
        return models

    async def branch(self) -> "Branch":
        """One for all tasks of an event loop, as its landing line is theirs in common."""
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
        from tdr.workspace import repair

        return not self.mirror_path.exists() or bool(await repair.examine(self.mirror_path))

    async def _open_branch(self) -> "Branch":
        from tdr.landing.branch import Branch
        from tdr.queue import recovery
        from tdr.workspace.mirror import Mirror

        self.create()
        checkout, base = await repository.prepare(self.home, self.settings)
        self.store.protect(again=True)  # the repository may be new
        await recovery.mend_mirror(self.home)
        return Branch(self.home, checkout, base, await Mirror.open(self.mirror_path))

    @property
    def mirror_path(self) -> Path:
        return self.home.mirror

    async def workspace(self) -> "Workspace":
        from tdr.sandbox import Sandbox
        from tdr.workspace.workspace import Workspace

        branch = await self.branch()
        sandbox = await Sandbox.open(self.settings.sandbox)
        return Workspace(branch.mirror, sandbox.logging_refusals(self.store.emit), branch.checkout)

    def open(self, task: TaskFile) -> Coroutine[Any, Any, "JobSetup"]:
        """Raises InputError at once if no model is set up for the task."""
        from tdr.flow.run import flow_of

        trust.require(self.home)  # the task may have come by a pull since the last reload
        return self._site(self.check_models(flow_of(task)))

    async def _site(self, models: "Models") -> "JobSetup":
        from tdr.landing.merge_queue import MergeQueue
        from tdr.queue.task_run import JobSetup
        from tdr.sandbox import Sandbox
        from tdr.workspace.workspace import Workspace

        git.precondition.set(lambda: trust.require_own_state(self.home))  # for the rest of this task's run
        branch, runner = await self.branch(), await self._runner()
        if self.settings.cluster:  # a coordinator runs no code, so it needs no sandbox that works
            workspace = Workspace(branch.mirror, Sandbox("bubblewrap", full=True), branch.checkout)
        else:
            workspace = await self.workspace()
        await self.warm_up()
        return JobSetup(self.settings, models.data, MergeQueue(branch), workspace, runner)

    async def _runner(self) -> "JobRunner":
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


def _keep_comments(file: Path, keys: Json) -> None:
    if has_comments(file):
        raise InputError(f"{file} has comments, so TDR does not rewrite it. Set this in it: {json.dumps(keys)}")
