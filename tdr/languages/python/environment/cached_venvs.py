"""The venvs that hold TDR's tools, the project's own build, and the links to all the others."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.extra_files import keep_new_files
from tdr.languages.environments.install_faults import printable
from tdr.languages.environments.store import Built, cached
from tdr.languages.leftovers import litter
from tdr.languages.python.environment.build_settings import build_inputs, has_compiling_backend, is_native_source
from tdr.languages.python.environment.installer import (
    BUILD_LITTER,
    PRETEND_VERSION,
    BuiltVenv,
    InstallRecord,
    PythonInstaller,
)
from tdr.languages.python.environment.links import LinkedFolders, link_packages, write_metadata
from tdr.languages.python.environment.packages import Packages, requires_dist, sites_of
from tdr.languages.python.environment.pip import Pip
from tdr.languages.python.environment.requirement_files import Requirements
from tdr.sandbox import ProcessLimits
from tdr.text import one_line
from tdr.workspace.subfolder import seen_from

TEST_TOOLS = ("pytest", "coverage[toml]", "hypothesis")
_VERSION_SOURCE = re.compile(r"([^/]+/){0,2}(__init__\.py|_*(version|about)_*\.py|VERSION(\.txt)?|version\.txt)")
_METADATA_KEYS = ("name", "version", "scripts", "entry-points", "description")


async def with_test_tools(installer: PythonInstaller) -> BuiltVenv:
    """Built once for each interpreter, for all repositories."""

    async def build(folder: Path) -> InstallRecord:
        await installer.install_tools(folder, TEST_TOOLS)
        await finish_in_thread(_drop_hypothesis_plugin, folder)
        return InstallRecord()

    return await cached("tools", (installer.runtime, TEST_TOOLS), build, InstallRecord)


async def with_tools(installer: PythonInstaller, tools: Sequence[str]) -> BuiltVenv:
    async def build(folder: Path) -> InstallRecord:
        await installer.install_tools(folder, tools)
        return InstallRecord()

    return await cached("tools", (installer.runtime, tools), build, InstallRecord)


async def project_build(installer: PythonInstaller) -> BuiltVenv:
    """An editable install, for its metadata, its scripts and the files that it generates."""

    async def build(folder: Path) -> InstallRecord:
        await installer.make_venv(folder)
        async with installer.mirror.tree(installer.commit, litter()) as tree:
            pip = await Pip.open(
                installer, folder, tree, Requirements(options=installer.manifests.requirements().options)
            )
            result = await pip.attempt(["-e ."], "--no-deps")
            if not result.ok:  # often a version that is read from tags, and no tag
                result = await pip.attempt(["-e ."], "--no-deps", env=PRETEND_VERSION)
            if not result.ok:
                reason = one_line(printable(result.output)[-300:], 300)
                return InstallRecord(notes=[f"the project does not build: {reason}"])
            await keep_new_files(tree, folder, litter=BUILD_LITTER)
        return InstallRecord(tree=str(tree.top), requires=await asyncio.to_thread(_requirements_in, folder))

    paths = list(filter(_VERSION_SOURCE.fullmatch, installer.files))
    if any(map(is_native_source, installer.files)) or has_compiling_backend(installer.manifests.pyproject):
        paths += build_inputs(installer.files)
    inputs = {path: installer.files[path].id for path in paths}
    key = (installer.runtime, installer.identity, installer.users_sources, inputs)
    return await cached("project", key, build, InstallRecord)


async def thin_venv(installer: PythonInstaller, sources: list[Packages], *, is_built: bool) -> Built[LinkedFolders]:
    """Links to the packages of `sources`. Unless the project `is_built`, its metadata is written from the manifest."""
    manifests = installer.manifests
    paths = await installer.mirror.whole.files(installer.commit) if manifests.siblings else {}
    own_modules = await asyncio.to_thread(_installed_own_modules, installer, sources, paths)
    metadata = {} if is_built else {key: manifests.project.get(key) for key in _METADATA_KEYS}

    async def build(folder: Path) -> LinkedFolders:
        await installer.make_venv(folder)
        site = sites_of(folder)[0]
        project = {key: value for key, value in metadata.items() if value}
        await finish_in_thread(write_metadata, project, site, folder / "bin", folder / "bin/python")
        linked = await finish_in_thread(link_packages, folder, sources, manifests.name, own_modules)
        await installer.sandbox.run([str(installer.runtime), "-Im", "compileall", "-q", site], folder, ProcessLimits())
        return linked

    return await cached("venv", (installer.runtime, *_key_of(sources), own_modules, metadata), build, LinkedFolders)


def _key_of(sources: list[Packages]) -> tuple[object, ...]:
    fields = ("sites", "scripts", "project", "users", "hidden")
    described, listing, stamps = [], [], []
    for source in sources:
        if source.sites:
            described.append({name: getattr(source, name) for name in fields})
        listing.append([entry.name for entry in source.entries])
        stamps += [site.stat().st_mtime for site in source.sites if site.is_dir()]
    return described, listing, stamps


def _installed_own_modules(installer: PythonInstaller, sources: list[Packages], around: Iterable[str]) -> list[str]:
    """The project's top-level modules of which some source has a copy, which must not stand in for the tree's.

    Those of its siblings count too. They are among the repository's paths `around` it.
    """
    folders = {"", "src", *installer.manifests.roots}
    own = set()
    for path in (*installer.files, *(seen_from(installer.mirror.root, path) for path in around)):
        if path.endswith(".py"):
            folder, _, module = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")
            if folder in folders:
                own.add(module)
    installed = {entry.name.removesuffix(".py") for source in sources for entry in source.entries}
    return sorted(own & installed)


def _drop_hypothesis_plugin(venv: Path) -> None:
    """It would slow every run of pytest, and property tests do not need it."""
    for entry_points in venv.glob("lib/*/site-packages/hypothesis-*.dist-info/entry_points.txt"):
        entry_points.unlink()


def _requirements_in(venv: Path) -> list[str]:
    return [line for info in Packages.in_venv(venv).infos().values() for line in requires_dist(info)]
