"""A commit's Python packages: the user's or installed ones, under a thin venv of links that adds what is missing."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.languages.environments.extra_files import KEPT, InstalledFolder, read_kept
from tdr.languages.environments.install_faults import Offline
from tdr.languages.environments.language_environment import EnvironmentRequest
from tdr.languages.environments.store import Built
from tdr.languages.python.environment import cached_venvs, interpreter
from tdr.languages.python.environment.build_settings import has_compiling_backend, is_native_source, version_files
from tdr.languages.python.environment.extensions import Extensions, shadows_a_source
from tdr.languages.python.environment.installer import BuiltVenv, PythonInstaller
from tdr.languages.python.environment.interpreter import InterpreterFacts
from tdr.languages.python.environment.language_environment import VenvEnvironment
from tdr.languages.python.environment.links import LinkedFolders
from tdr.languages.python.environment.package_plan import PackagePlan
from tdr.languages.python.environment.packages import Packages, sites_of
from tdr.languages.python.environment.versions import applies, canonical_name, parse_requirement, satisfied
from tdr.sandbox import allowlist
from tdr.workspace.subfolder import seen_from


async def build_venv_environment(request: EnvironmentRequest, generated: Mapping[str, Path]) -> VenvEnvironment:
    """`generated` are the files that a build left in the user's checkout."""
    users, facts = await interpreter.choose_interpreter(request.installer)
    installer = await PythonInstaller.of(request.installer, Path(facts.base), request.approved)
    stack = _Stack(installer, facts, users, await asyncio.to_thread(_users_packages, users, facts, installer), [], [])
    built = await stack.add_project_build(generated)
    supplied = await stack.add_test_tools()
    declared = await asyncio.to_thread(_declared_here, installer, built, facts.version)
    approved = [line for line in request.approved if canonical_name(line) not in installer.manifests.siblings]
    plan = await PackagePlan.make(installer, built, approved, declared, facts.version)
    await stack.add_project_packages(plan, supplied)
    await stack.add_tools(request.tools)
    venv = await cached_venvs.thin_venv(installer, stack.sources(), is_built=built is not None)
    borrowed = await asyncio.to_thread(stack.borrowed, supplied, declared.union(map(canonical_name, request.approved)))
    return await asyncio.to_thread(stack.environment, venv, declared, borrowed, generated)


@dataclass
class _Stack:
    """The environments that the thin venv links to. Of two that have a package, the upper one wins."""

    installer: PythonInstaller
    facts: InterpreterFacts
    users_interpreter: Path | None
    theirs: Packages  # the user's
    above: list[tuple[BuiltVenv, Packages]]  # what the project declares
    below: list[tuple[BuiltVenv, Packages]]  # TDR's tools

    def sources(self) -> list[Packages]:
        return [*(packages for _, packages in self.above), self.theirs, *(packages for _, packages in self.below)]

    def versions(self) -> dict[str, str]:
        versions: dict[str, str] = {}
        for source in reversed(self.sources()):
            versions |= source.versions()
        return versions

    async def add_project_build(self, generated: Collection[str]) -> list[str] | None:
        """Build the project, unless the user's own build will do. Returns its Requires-Dist, if it was built."""
        manifests = self.installer.manifests
        if not manifests.needs_build:
            return None
        lacks_files = set(version_files(manifests)).difference(generated, self.installer.files)
        lacks_modules = any(map(is_native_source, self.installer.files)) and not _has_modules(generated)
        if manifests.name in self.theirs.versions() and not lacks_files and not lacks_modules:
            return None
        try:
            venv = await cached_venvs.project_build(self.installer)
        except Offline:
            if self.users_interpreter:
                return None
            raise
        self.above.append(await _with_packages(venv))
        return venv.record.requires

    async def add_test_tools(self) -> Packages:
        have = self.theirs.versions()
        if have.keys() >= set(map(canonical_name, cached_venvs.TEST_TOOLS)):
            return Packages()
        try:
            venv, packages = await _with_packages(await cached_venvs.with_test_tools(self.installer))
        except Offline:
            if "pytest" in have:
                return Packages()
            raise
        self.below.append((venv, packages))
        return packages

    async def add_project_packages(self, plan: PackagePlan, supplied: Packages) -> None:
        venv = await plan.install(self.theirs, supplied)
        if venv:
            self.above.append(await _with_packages(venv))
            self.theirs = replace(self.theirs, hidden=tuple(plan.against_lock(self.theirs)))
            plan.refuse_substitutes(venv.record.failed, self.versions())

    async def add_tools(self, tools: Sequence[str]) -> None:
        have = self.versions()
        missing = [tool for tool in tools if not satisfied(tool, have)]
        if missing:
            added = await _with_packages(await cached_venvs.with_tools(self.installer, missing))
            if any(canonical_name(tool) in have for tool in missing):  # another version is asked for
                self.above.insert(0, added)
            else:
                self.below.append(added)

    def borrowed(self, supplied: Packages, declared: frozenset[str]) -> dict[str, str]:
        """TDR's copy of a declared tool stands for the project's, and so does all that it depends on."""
        own = supplied.with_dependencies(declared).union(self.theirs.versions())
        for _, packages in self.above:
            own.update(packages.versions())
        return {module: name for name in supplied.versions().keys() - own for module in supplied.modules(name)}

    def environment(
        self,
        venv: Built[LinkedFolders],
        declared: frozenset[str],
        borrowed: Mapping[str, str],
        generated: Mapping[str, Path],
    ) -> VenvEnvironment:
        versions = {"python": self.facts.version} | Packages.in_venv(venv.folder).versions()
        origin = "packages installed by TDR"
        if self.users_interpreter:
            origin = f"the packages of {self.users_interpreter}"
        description = [f"Python {self.facts.version} with {origin}"]
        variables: dict[str, str] = {}
        for built, _ in self.above + self.below:
            description += built.record.notes
            variables |= built.record.env
        files, installed = self._left_in_trees(generated)
        return VenvEnvironment(
            key=(venv.folder, self.installer.manifests.roots),
            description=description,
            lacks=declared.difference(versions),
            files=files,
            installed=installed,
            installer=self.installer,
            interpreter=venv.folder / "bin/python",
            versions=versions,
            borrowed=borrowed,
            users_interpreter=self.users_interpreter,
            extensions=self._extensions(files, generated),
            venv=venv.folder,
            roots=[*self._linked_roots(venv), *self.installer.manifests.roots],
            read=self._readable(venv),
            variables=variables,
        )

    def _left_in_trees(self, generated: Mapping[str, Path]) -> tuple[dict[str, Path], list[InstalledFolder]]:
        """With the user's packages the checkout's generated files win, and else those of TDR's own installs."""
        files, installed = dict(generated), []
        for built, _ in self.above + self.below:
            kept = read_kept(built.folder)
            made = {path: source for path, source in kept.files.items() if ".egg-info/" not in path}
            files = made | files if self.users_interpreter else files | made
            installed += kept.installed
        own = self.installer.files
        return {path: source for path, source in files.items() if not shadows_a_source(path, own)}, installed

    def _extensions(self, files: Mapping[str, Path], generated: Mapping[str, Path]) -> Extensions | None:
        """It takes two signs, since C may be only a sample, and a backend that can compile need not."""
        manifests, is_supplied = self.installer.manifests, _has_modules(files)
        has_sources = any(map(is_native_source, self.installer.files))
        if not manifests.needs_build or sum([has_sources, is_supplied, has_compiling_backend(manifests.pyproject)]) < 2:
            return None
        users = [source for path, source in generated.items() if path.endswith(".so") and files.get(path) == source]
        return Extensions(self.installer, is_supplied, users)

    def _linked_roots(self, venv: Built[LinkedFolders]) -> list[str]:
        return [seen_from(self.installer.mirror.root, root) for root in venv.record.roots]

    def _readable(self, venv: Built[LinkedFolders]) -> list[Path]:
        read = [venv.folder, *map(Path, venv.record.read), *self.theirs.sites]
        for built, _ in self.above + self.below:
            read += _shown(built.folder)
        read += allowlist.installation(Path(self.facts.base))
        if self.users_interpreter:
            read += allowlist.installation(self.users_interpreter)
        return allowlist.outermost(read)


def _has_modules(paths: Collection[str]) -> bool:
    """Compiled ones."""
    return any(path.endswith(".so") for path in paths)


def _users_packages(users: Path | None, facts: InterpreterFacts, installer: PythonInstaller) -> Packages:
    if users is None:
        return Packages()
    scripts = None if facts.prefix == "/usr" else Path(facts.prefix, "bin")
    return Packages.read(list(map(Path, facts.sites)), scripts, installer.whole_checkout, users=True)


def _declared_here(installer: PythonInstaller, built: list[str] | None, python: str) -> frozenset[str]:
    """The packages that the project names anywhere for this platform."""
    lines = [line for line in installer.manifests.declared(built) if parse_requirement(line) and applies(line, python)]
    return frozenset(map(canonical_name, lines))


async def _with_packages(venv: BuiltVenv) -> tuple[BuiltVenv, Packages]:
    return venv, await asyncio.to_thread(_packages_in, venv)


def _packages_in(venv: BuiltVenv) -> Packages:
    project = Path(venv.record.tree) if venv.record.tree else None
    own = venv.folder / KEPT / ".venv"  # a `setup` command may have made one
    if own.is_dir():
        return Packages.read([*sites_of(own), *sites_of(venv.folder)], own / "bin", project)
    return Packages.in_venv(venv.folder, project)


def _shown(folder: Path) -> list[Path]:
    """Not the files that a build left. Each tree has copies of those, in which an agent finds no secret."""
    kept = folder / KEPT
    if not kept.is_dir():
        return [folder]
    parts = [*folder.iterdir(), kept / ".venv"]
    return [path for path in parts if path != kept and not path.is_symlink()]
