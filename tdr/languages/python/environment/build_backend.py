"""The project's build backend, in a venv of its own. It builds with no network and no cache, as tests run."""

import json
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import parse_json
from tdr.languages.environments import logins
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.store import NoRecord, cached
from tdr.languages.environments.tables import strings, table_at
from tdr.languages.leftovers import litter
from tdr.languages.python.environment.installer import PRETEND_VERSION, PythonInstaller
from tdr.languages.python.environment.pip import Pip
from tdr.languages.python.environment.requirement_files import Requirements
from tdr.sandbox import ProcessLimits, ProcessResult, allowlist
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace.tree import Tree

# For a project that names none.
_DEFAULT_BACKEND, _DEFAULT_REQUIREMENTS = "setuptools.build_meta:__legacy__", ["setuptools"]
_CALL_HOOK = """import functools, importlib, json, sys
backend, folders, hook, *arguments = json.loads(sys.argv[1])
sys.path[:1] = folders
module, _, attributes = backend.partition(":")
backend = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
answer = getattr(backend, hook, list)(*arguments)
print("", json.dumps(answer), sep="\\n")
"""
_LEAST_SECONDS = 1800


@dataclass(frozen=True)
class BuildBackend:
    installer: PythonInstaller
    venv: Path

    @staticmethod
    async def install(installer: PythonInstaller) -> "BuildBackend":
        async def build(folder: Path) -> NoRecord:
            await installer.make_venv(folder)
            async with installer.mirror.tree(installer.commit, litter()) as tree:
                await BuildBackend(installer, folder)._install_requirements(tree)
            return NoRecord()

        key = (installer.runtime, installer.identity, installer.users_sources)
        return BuildBackend(installer, (await cached("backend", key, build, NoRecord)).folder)

    async def build_wheel(self, tree: Tree, folder: Path) -> ProcessResult:
        return await self._call(tree, folder, "build_wheel", str(folder))

    async def _install_requirements(self, tree: Tree) -> None:
        """Those that the manifest lists, and then those that the backend asks for."""
        manifests = self.installer.manifests
        pip = await Pip.open(self.installer, self.venv, tree, Requirements(options=manifests.requirements().options))
        listed = strings(table_at(manifests.pyproject, "build-system").get("requires")) or _DEFAULT_REQUIREMENTS
        require_success(await pip.attempt(listed), "Installing the build's requirements")
        async with async_scratch_folder() as folder:
            result = await self._call(tree, folder, "get_requires_for_build_wheel")
        require_success(result, "Asking the build backend for its requirements")
        further = strings(parse_json(result.output.splitlines()[-1], "the build backend's answer"))
        if further:
            require_success(await pip.attempt([*listed, *further]), "Installing the build's requirements")

    async def _call(self, tree: Tree, writable: Path, hook: str, *arguments: str) -> ProcessResult:
        installer, settings = self.installer, self.installer.settings
        system = table_at(installer.manifests.pyproject, "build-system")
        call = [system.get("build-backend", _DEFAULT_BACKEND), strings(system.get("backend-path")), hook, *arguments]
        python = self.venv / "bin/python"
        variables = {"PATH": f"{python.parent}:{allowlist.variables()['PATH']}", **PRETEND_VERSION}
        return await installer.sandbox.run(
            [python, "-uc", _CALL_HOOK, json.dumps(call)],
            tree.path,
            ProcessLimits(max(settings.command_seconds, _LEAST_SECONDS), settings.memory_mb, disk_mb=settings.disk_mb),
            env=logins.withheld(settings.env, installer.manifests) | variables,
            read=[self.venv, tree.objects, *allowlist.installation(python)],
            write=[writable],
        )
