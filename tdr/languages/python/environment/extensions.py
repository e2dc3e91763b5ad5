"""Compiling a project's extension modules from a tree's own sources."""

import asyncio
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path, PurePosixPath

from tdr.activities import doing
from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault, InputError
from tdr.languages.environments.extra_files import KEPT, copy_into, read_kept
from tdr.languages.environments.install_faults import printable
from tdr.languages.environments.store import Built, cached
from tdr.languages.leftovers import litter
from tdr.languages.python.environment.build_backend import BuildBackend
from tdr.languages.python.environment.build_settings import build_inputs, is_native_source
from tdr.languages.python.environment.installer import PythonInstaller
from tdr.sandbox.scratch import async_scratch_folder
from tdr.workspace.tree import Tree

_Sources = Mapping[str, bytes]  # by path: all that the compilers read, and the files that say how to run them
_ERROR_CHARACTERS = 6000  # that are kept, of the end of a build's output


@dataclass(frozen=True)
class _Compiled:
    errors: str = ""


@dataclass(frozen=True)
class Extensions:
    """Keeps the compiled modules of each tree up to date with its files."""

    installer: PythonInstaller
    is_supplied: bool  # whether each tree starts with those that were built from the installer's commit
    users_modules: Sequence[Path] = ()  # those of them that come from the user's checkout, and so may be out of date
    _in_tree: dict[Path, Built[_Compiled]] = field(default_factory=dict)

    def errors_in(self, tree: Tree) -> str:
        """The end of the last build's output, if that failed."""
        built = self._in_tree.get(tree.path)
        return built.record.errors if built else ""

    async def update(self, tree: Tree) -> None:
        installer, placed = self.installer, self._in_tree.get(tree.path)
        old = await installer.mirror.read_many(installer.commit, build_inputs(installer.files))
        new = await asyncio.to_thread(_sources_in, tree.path, await tree.paths())
        may_do = new == old and self.is_supplied and not placed
        if may_do and await asyncio.to_thread(self._are_made_from, old):
            return
        built = await self._compiled(old, new)
        if not await asyncio.to_thread(_modules_in, built):
            if may_do and not built.record.errors:  # something other than the backend makes the user's modules
                return
            await self._require_a_compiler(old)
        if built != placed:
            await finish_in_thread(_replace_modules, tree, built)
            self._in_tree[tree.path] = built

    def _are_made_from(self, sources: _Sources) -> bool:
        """As make would judge the user's modules: the checkout has these sources, and none is newer."""
        checkout = self.installer.checkout
        if not checkout or not self.users_modules:
            return True
        code = {path: content for path, content in sources.items() if is_native_source(path)}
        if not code.items() <= _sources_in(checkout, list(code)).items():
            return False
        built = min((module.stat().st_mtime for module in self.users_modules if module.exists()), default=0)
        return all((checkout / path).stat().st_mtime <= built for path in code)

    async def _require_a_compiler(self, old: _Sources) -> None:
        """A change is to blame only if the sources that it started from can be compiled here."""
        built = await self._compiled(old, old)
        is_lost = self.is_supplied and not await asyncio.to_thread(_modules_in, built)
        if built.record.errors or is_lost:
            raise EnvironmentFault(
                "The project's extension cannot be compiled here, even without the change. Install the compiler and "
                f"the headers that it needs.\n{built.record.errors[-1500:]}".strip()
            )

    async def _compiled(self, old: _Sources, new: _Sources) -> Built[_Compiled]:
        """Built in a tree of the installer's commit, so that nothing of a change counts but what is in the key."""
        installer = self.installer
        backend = await BuildBackend.install(installer)

        async def build(folder: Path) -> _Compiled:
            async with installer.mirror.tree(installer.commit, litter()) as tree, async_scratch_folder() as wheels:
                await finish_in_thread(_rewrite, tree, old, new)
                with doing("compiling the extension"):
                    result = await backend.build_wheel(tree, wheels)
                if result.ended:
                    raise EnvironmentFault(f'Compiling the extension met a limit ({result.ended}). Raise "limits".')
                if not result.ok:
                    return _Compiled(printable(result.output)[-_ERROR_CHARACTERS:] or "no output")
                await finish_in_thread(self._unpack, wheels, folder / KEPT)
            return _Compiled()

        digests = {path: sha256(content).hexdigest() for path, content in new.items()}
        key = (backend.venv, installer.repository, installer.commit, digests)
        return await cached("extension", key, build, _Compiled)

    def _unpack(self, wheels: Path, target: Path) -> None:
        for file in wheels.glob("*.whl"):
            if file.is_symlink() or not zipfile.is_zipfile(file):
                continue
            with zipfile.ZipFile(file) as wheel:
                names = [name for name in wheel.namelist() if ".so" in PurePosixPath(name).suffixes]
                for name in names:
                    root = self._root_of(name)
                    if not shadows_a_source(str(root / name), self.installer.files):
                        wheel.extract(name, target / root)

    def _root_of(self, name: str) -> PurePosixPath:
        """The folder of the tree that holds the package of a wheel's file."""
        package = name.partition("/")[0]
        for root in ["src", *self.installer.manifests.roots]:
            if ".." not in root and any(path.startswith(f"{root}/{package}/") for path in self.installer.files):
                return PurePosixPath(root)
        return PurePosixPath()


def shadows_a_source(path: str, files: Collection[str]) -> bool:
    """Whether it is compiled from a Python module, as by mypyc. The tests must import that module, which may change."""
    file = PurePosixPath(path)
    return file.suffix == ".so" and str(file.with_name(f"{file.name.partition('.')[0]}.py")) in files


def _sources_in(folder: Path, paths: Sequence[str]) -> dict[str, bytes]:
    files = {path: folder / path for path in build_inputs(paths)}
    root = folder.resolve()
    return {path: file.read_bytes() for path, file in files.items() if _is_file_in(root, file)}


def _is_file_in(root: Path, file: Path) -> bool:
    return file.is_file() and file.resolve().is_relative_to(root)


def _rewrite(tree: Tree, old: _Sources, new: _Sources) -> None:
    for path in old.keys() - new.keys():
        (tree.path / path).unlink(missing_ok=True)
    for path, content in new.items():
        if content != old.get(path):
            tree.write(path, content)


def _modules_in(built: Built[_Compiled]) -> dict[str, Path]:
    return read_kept(built.folder).files


def _replace_modules(tree: Tree, built: Built[_Compiled]) -> None:
    for path in [path for path in tree.ignored if ".so" in PurePosixPath(path).suffixes]:
        with suppress(InputError):  # a link has taken its place
            tree.locate(path).unlink(missing_ok=True)
        tree.ignored.remove(path)
    copy_into(tree, _modules_in(built))
