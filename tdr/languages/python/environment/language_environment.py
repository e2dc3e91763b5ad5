"""What Python adds to a test environment."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import LanguageEnvironment, ProcessAccess
from tdr.languages.environments.probes import OWN_INTERPRETER
from tdr.languages.python.environment.build_settings import is_native_source
from tdr.languages.python.environment.extensions import Extensions
from tdr.languages.python.environment.links import write_metadata
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.environment.missing import explain
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree

_NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}


@dataclass(frozen=True, kw_only=True)
class PythonEnvironment(LanguageEnvironment):
    """As it is, for another language's repository: TDR's own interpreter, and no packages."""

    installer: Installer
    interpreter: Path = OWN_INTERPRETER
    versions: Mapping[str, str] = field(default_factory=dict)  # of "python" and each package, by canonical name
    borrowed: Mapping[str, str] = field(default_factory=dict)  # modules here only for TDR's tools, with their packages
    users_interpreter: Path | None = None
    extensions: Extensions | None = None  # if the project's build compiles any

    @property
    def is_users(self) -> bool:
        """Whether the packages are those of the user's own environment."""
        return self.users_interpreter is not None

    def version_of(self, package: str) -> str:
        return self.versions.get(package, "")

    def explains(self, message: str) -> str:
        return explain(message, self.lacks)

    def still_valid(self, files: Mapping[str, Path], entries: Mapping[str, TreeEntry]) -> Mapping[str, Path]:
        """A compiled extension that TDR cannot build again is not, once its sources have changed."""
        uncompiled = {path: source for path, source in files.items() if not path.endswith(".so")}
        if self.extensions or len(uncompiled) == len(files):
            return files
        changed = [
            path for path in filter(is_native_source, entries) if entries[path] != self.installer.files.get(path)
        ]
        if not changed:
            return files
        if not self.installer.settings.test:
            raise EnvironmentFault(
                f"{min(changed)} changed, so the compiled extension is out of date. "
                'Set "test" in config/tdr.json to a command that builds it and then runs the tests.'
            )
        return uncompiled

    async def before_run(self, tree: Tree) -> None:
        if self.extensions:
            await self.extensions.update(tree)

    def compiler_errors(self, tree: Tree) -> str:
        """Empty unless the extension failed to compile, before the last run in this tree."""
        return self.extensions.errors_in(tree) if self.extensions else ""

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        for path in entries:
            if path.endswith(".pyc") and "__pycache__/" in path:  # it could stand in for the source beside it
                (tree.path / path).unlink()
                tree.ignored.append(path)

    def access(self, tree: Tree) -> ProcessAccess:
        return ProcessAccess(variables=_NO_BYTECODE)


@dataclass(frozen=True, kw_only=True)
class VenvEnvironment(PythonEnvironment):
    """A venv that imports the project's code from whichever tree it runs in."""

    venv: Path
    roots: Sequence[str]  # the folders of a tree that hold importable code, besides the usual ones
    read: Sequence[Path]
    variables: Mapping[str, str]  # that the installs ask for

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        super().add_to(tree, entries)
        manifest, beside = tree.path / "pyproject.toml", tree.folder
        has_changed = entries.get(manifest.name) != self.installer.files.get(manifest.name)
        if has_changed and manifest.is_file() and not manifest.is_symlink():
            project = PythonManifests({manifest.name: manifest.read_bytes()}).project
            write_metadata(project, beside / "site", beside / "bin", self.interpreter)
        name = self._name_in_checkout()
        if name and not os.path.lexists(tree.path / name):  # for commands that spell out `.venv/bin/pytest`
            (tree.path / name).symlink_to(self.venv)
            tree.ignored.append(name)

    def access(self, tree: Tree) -> ProcessAccess:
        imports, beside = self._write_imports(tree), tree.folder
        variables = {
            **_NO_BYTECODE,
            "TDR_IMPORTS": str(imports),
            "VIRTUAL_ENV": str(self.venv),
            "UV_PROJECT_ENVIRONMENT": str(self.venv),
            "UV_NO_SYNC": "1",
            **self.variables,
        }
        return ProcessAccess(
            variables=variables,
            path=[self.interpreter.parent, beside / "bin"],
            read=[*self.read, imports, beside / "site", beside / "bin"],
            binds={Path("/.tdr-imports"): imports},
        )

    def command(self, argv: list[str]) -> list[str]:
        """A program of the user's venv means this one's."""
        users = self.users_interpreter
        if users and (users.parent.parent / "pyvenv.cfg").exists():
            return [word.replace(f"{users.parent}/", f"{self.interpreter.parent}/") for word in argv]
        return argv

    def _name_in_checkout(self) -> str:
        """The name by which the user's commands know their venv; "" if they do not."""
        users = self.users_interpreter
        if users and users.parent.parent.parent == self.installer.checkout:
            return users.parent.parent.name
        if ".venv" in (self.installer.settings.setup or ""):
            return ".venv"
        return ""

    def _ordered(self, usual: list[str]) -> list[str]:
        """Other projects' folders come last, since they have modules such as `tests` too."""
        return sorted([*self.roots, *usual], key=lambda root: root.startswith(".."))

    def _write_imports(self, tree: Tree) -> Path:
        """List the folders that the venv's interpreters import from, as the tree is now."""
        usual = ["."] if (tree.path / "src/__init__.py").exists() else ["src", "."]
        # A project in a subfolder may be tested from the top, with its own folder for a package.
        folders = [Path(os.path.normpath(tree.path / root)) for root in self._ordered(usual)] + [tree.top]
        roots = dict.fromkeys(folder for folder in folders if folder.is_relative_to(tree.top) and folder.is_dir())
        file = tree.folder / ".tdr-imports"
        content = b"\0".join(map(os.fsencode, [tree.folder / "site", *roots]))
        if not file.exists() or file.read_bytes() != content:
            file.write_bytes(content)
        return file


def python_in(environment: Environment) -> PythonEnvironment:
    [python] = [each for each in environment.language_environments if isinstance(each, PythonEnvironment)]
    return python
