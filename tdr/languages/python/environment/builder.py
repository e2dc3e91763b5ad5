"""Python's `EnvironmentBuilder`."""

import asyncio
import posixpath
from collections.abc import Collection
from functools import partial
from pathlib import Path

from tdr.languages.environments.extra_files import untracked_files
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest
from tdr.languages.environments.lock_files import LockFile
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import is_test_module
from tdr.languages.python.environment import interpreter, managers
from tdr.languages.python.environment.build_settings import is_native_source, version_files
from tdr.languages.python.environment.installer import PythonInstaller
from tdr.languages.python.environment.language_environment import PythonEnvironment
from tdr.languages.python.environment.manager_run import ManagerRun
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.environment.package_tools import TOOLS
from tdr.languages.python.environment.venv import build_venv_environment
from tdr.languages.python.environment.versions import PREFIX, is_from_an_index
from tdr.workspace.tree import Tree

_PROJECT_FILES = PathGlobs(("/{pyproject.toml,setup.py,setup.cfg,requirements*.txt}", "/requirements*/**/*.txt"))


class PythonEnvironmentBuilder(EnvironmentBuilder):
    prefix = PREFIX
    example = "httpx>=0.27"
    is_default = True

    def __init__(self) -> None:
        super().__init__(TOOLS)

    def claims(self, installer: Installer) -> bool:
        return any(map(_shows_a_project, installer.files))

    async def check_machine(self, installer: Installer) -> None:
        await interpreter.choose_interpreter(installer)

    def is_requirement(self, text: str) -> bool:
        return is_from_an_index(text)

    async def build(self, request: EnvironmentRequest) -> PythonEnvironment:
        installer, settings = request.installer, request.installer.settings
        generated = await _generated_in_checkout(installer)
        is_asked_for = settings.python or settings.setup or request.approved or request.tools
        if request.is_claimed_by_others and not request.is_claimed and not is_asked_for:
            return PythonEnvironment(installer=installer, files=generated)
        return await build_venv_environment(request, generated)

    def has_lock_for(self, installer: Installer, changed: Collection[str]) -> bool:
        manager = managers.manager_for(PythonManifests(installer.manifests.contents))
        if not manager or not manager.locked:
            return False
        return manager.lock in changed or "Pipfile" in changed or "pyproject.toml" in map(posixpath.basename, changed)

    async def open_lock(self, installer: Installer, folder: Path, tree: Tree) -> LockFile:
        _, facts = await interpreter.choose_interpreter(installer)
        installer = await PythonInstaller.of(installer, Path(facts.base))
        manager = managers.manager_for(installer.manifests)
        assert manager, "has_lock_for found one"
        await installer.make_venv(folder)
        run = await ManagerRun.open(manager, installer, folder, tree)
        update = partial(run.run, manager.relock)
        return LockFile(path=manager.lock, command=f"{manager.name} lock", check=run.check_lock, update=update)


def _shows_a_project(path: str) -> bool:
    if path.endswith(".py") and (is_test_module(path) or posixpath.basename(path) == "manage.py"):
        return True
    return _PROJECT_FILES.match(path)


async def _generated_in_checkout(installer: Installer) -> dict[str, Path]:
    """The checkout's ignored files that a build made, and that the code may import."""
    if not any(path.endswith(".py") for path in installer.files):
        return {}
    ignored = await untracked_files(installer, "--exclude-standard", "--directory")
    return await asyncio.to_thread(_made_by_build, ignored, installer)


def _made_by_build(files: dict[str, Path], installer: Installer) -> dict[str, Path]:
    named = version_files(installer.manifests)
    endings = ["/_version.py", "/__version__.py", ".mo"]
    if any(map(is_native_source, installer.files)):
        endings.append(".so")
    return {path: source for path, source in files.items() if path in named or f"/{path}".endswith(tuple(endings))}
