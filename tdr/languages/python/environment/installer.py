"""An installer that has chosen its Python, and makes venvs with uv."""

import asyncio
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path

import msgspec

from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.probes import OWN_INTERPRETER
from tdr.languages.environments.store import Built, NoRecord, cached
from tdr.languages.environments.tables import TextFiles
from tdr.languages.python.environment import sources
from tdr.languages.python.environment.job_installs import JOB_FILES
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.environment.package_tools import own_uv
from tdr.languages.python.environment.siblings import with_siblings
from tdr.languages.python.environment.versions import canonical_name, parse_requirement, satisfied

# What a build leaves in a tree, and no test needs.
BUILD_LITTER = ("__pycache__", "*.egg-info", ".eggs", "/build/lib*", "/build/temp*", "/build/bdist*")
PRETEND_VERSION = {"SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0", "PBR_VERSION": "0.0.0"}  # for a build that finds no tag


class InstallRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    tree: str = ""  # where the repository lay during the install
    failed: list[str] = []  # optional lines that cannot be met
    notes: list[str] = []
    env: dict[str, str] = {}  # variables for the tests
    requires: list[str] | None = None  # of the project's own metadata, if this is its build


BuiltVenv = Built[InstallRecord]


@dataclass(frozen=True, kw_only=True)
class PythonInstaller(Installer):
    manifests: PythonManifests
    uv: Path

    @staticmethod
    async def of(installer: Installer, python: Path, approved: Sequence[str] = ()) -> "PythonInstaller":
        """With TDR's own uv, or another if the project's `required-version` rules that out."""
        jobs = await installer.mirror.read_many(installer.commit, filter(JOB_FILES.match, installer.files))
        own = TextFiles({**installer.manifests.contents, **jobs})
        manifests = await asyncio.to_thread(with_siblings, own, installer.beside, approved)
        given = {field.name: getattr(installer, field.name) for field in fields(Installer)}
        given.update(manifests=manifests, runtime=python, uv=own_uv())
        made = PythonInstaller(**given)
        versions = str(manifests.uv_settings.get("required-version", ""))
        if versions[:1].isdigit():
            versions = f"=={versions}"
        if not versions or satisfied(f"uv{versions}", {"uv": metadata.version("uv")}):
            return made
        return replace(made, uv=await made.find_program(f"uv{versions}"))

    @cached_property
    def users_sources(self) -> sources.Sources:
        return sources.of_user(self.users_variables, self.checkout)

    async def make_venv(self, folder: Path, *, with_pip: bool = False) -> None:
        argv: list[str | Path] = [own_uv(), "venv", "--quiet", "--no-project", "--no-config", "--allow-existing"]
        argv.append(f"--python={self.runtime}")
        if with_pip:
            argv.append("--seed")
        result = await self.run([*argv, folder], folder, offline=not with_pip)
        require_success(result, f"Making an environment for {self.runtime}")

    async def install_tools(self, venv: Path, tools: Sequence[str]) -> None:
        """Make a venv of TDR's own tools."""
        await self.make_venv(venv)
        options = ["--quiet", "--compile-bytecode", f"--python={venv}/bin/python"]
        result = await self.run([own_uv(), "pip", "install", *options, *tools], venv)
        require_success(result, f"Installing {', '.join(tools)}", "Check your package index")

    async def find_program(self, requirement: str) -> Path:
        """The user's copy of a tool if that will do, or else one in TDR's cache."""
        name, wanted = canonical_name(requirement), parse_requirement(requirement)
        version = await self.installed_version(name)
        if wanted and version and satisfied(f"{name}{wanted.specifier}", {name: version}):
            return Path(shutil.which(name) or name)

        async def build(folder: Path) -> NoRecord:
            await replace(self, runtime=OWN_INTERPRETER).install_tools(folder, [requirement])
            return NoRecord()

        return (await cached("manager", (OWN_INTERPRETER, requirement), build, NoRecord)).folder / "bin" / name
