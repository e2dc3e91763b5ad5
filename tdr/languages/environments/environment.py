"""Test environments: what a commit's tests need besides the commit. `Workspace.environment` makes them."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tdr import redaction
from tdr.errors import EnvironmentFault
from tdr.languages.environments import extras, logins
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.store import digest
from tdr.languages.javascript.environment import node
from tdr.languages.python.environment.links import write_metadata
from tdr.languages.python.environment.manifests import Manifests
from tdr.languages.python.environment.missing import explain
from tdr.languages.python.environment.python import NATIVE, Python, prepare
from tdr.sandbox import NO_NETWORK, Network, ProcessLimits, ProcessResult, Sandbox, reach
from tdr.settings import Settings
from tdr.workspace.secret_edits import learn_rare_words
from tdr.workspace.tree import Tree

_PYTHON_PROJECT = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt|(.*/)?(test[^/]*|[^/]*_test|manage)\.py"
)


@dataclass(frozen=True)
class Environment:
    key: str  # changes whenever the same tree could give other results
    python: Path
    versions: dict[str, str]  # of Python and each of its packages, by canonical name
    description: str
    lacks: tuple[str, ...]  # what the project declares anywhere and this does not have; npm's begin with "npm:"
    _installer: Installer
    _python: Python | None  # none for a repository that is only Node's
    _files: Mapping[str, Path]  # to copy into each tree
    _modules: node.Modules
    _asked: tuple[Sequence[str], Sequence[str]]

    @staticmethod
    async def build(installer: Installer, dependencies: Sequence[str], tools: Sequence[str] = ()) -> "Environment":
        settings, manifests = installer.settings, installer.manifests
        only_node = "package.json" in manifests.contents and not any(map(_PYTHON_PROJECT.fullmatch, installer.files))
        approved, approved_npm = installer.sort(dependencies, npm=only_node)
        wanted, wanted_npm = installer.sort(tools, npm=False)
        files, carried = await extras.from_checkout(installer)
        for path, source in carried.items():
            redaction.learn_file(source, f"the carried file {path}")
        await learn_rare_words(installer.mirror.git, installer.commit)
        python, modules = None, list[tuple[str, Path]]()
        if not only_node or settings.python or settings.setup or approved or wanted:
            missing = set(extras.version_files(manifests)).difference(files, installer.files)
            python = await prepare(installer, approved, wanted, build=bool(missing))
            for made, folders in map(extras.from_layer, python.layers):
                files, modules = made | files if python.users else files | made, modules + folders
        if approved_npm or not modules:
            modules = await node.from_checkout(installer, approved_npm)
        if not modules and (approved_npm or node.is_needed(installer, only_node)):
            modules = extras.from_layer(await node.install(installer, approved_npm))[1]
        lacks = {f"npm:{name}" for name in node.absent(manifests, modules)}
        lacks |= python.declared - python.versions.keys() if python else set()
        if wanted_npm:
            modules += extras.from_layer(await node.install_tools(installer, wanted_npm))[1]
        files |= {path: source.resolve() for path, source in carried.items()}
        program = shutil.which("node") if modules or only_node else None
        stamped = [*files.values(), *(source for _, source in modules), *([Path(program).resolve()] if program else [])]
        stamps = [(path, path.lstat().st_mtime_ns, path.lstat().st_size) for path in stamped]
        running = (dict(settings.env), settings.hosts, settings.services, settings.command_seconds, settings.memory_mb)
        return Environment(
            digest(python and python.venv.folder, manifests.roots, stamps, running, installer.sandbox),
            python.venv.folder / "bin/python" if python else Path(os.path.realpath(sys.executable)),
            python.versions if python else {},
            _describe(python, modules, installer, sorted(files)),
            tuple(sorted(lacks)),
            *(installer, python, files, modules, (dependencies, tools)),
        )

    async def with_tools(self, tools: Sequence[str]) -> "Environment":
        """This one with further packages ("mypy", "npm:fast-check"). The project's own copies come first."""
        return await self.build(self._installer, self._asked[0], [*self._asked[1], *tools])

    def explains(self, message: str) -> str:
        """The package in `lacks` that accounts for a failed or skipped test's message, or "" if none does."""
        return explain(message, self.lacks)

    def version_of(self, name: str) -> str:
        """Of a package, by its canonical name or "npm:" and its name; "" if it is not here."""
        return node.version_of(name[4:], self._modules) if name.startswith("npm:") else self.versions.get(name, "")

    @property
    def borrowed(self) -> Mapping[str, str]:
        """The Python modules that are here only for the sake of TDR's tools, each with its package."""
        return self._python.borrowed if self._python else {}

    @property
    def interpreter(self) -> Path:
        return self.python

    @property
    def is_users(self) -> bool:
        """Whether the Python packages are those of the user's own environment."""
        return bool(self._python and self._python.users)

    @asynccontextmanager
    async def tree(self, commit: str) -> AsyncIterator[Tree]:
        """A disposable tree with all that its tests need. What is added is never part of a snapshot."""
        installer = self._installer
        async with installer.mirror.tree(commit) as tree:
            files = await installer.mirror.files(commit)
            for path in [path for path in files if path.endswith(".pyc") and "__pycache__/" in path]:
                (tree.path / path).unlink()  # it could stand in for the source beside it
                tree.ignored.append(path)
            added = self._files
            if any(path.endswith(".so") for path in added):
                changed = sorted(p for p in files if NATIVE.fullmatch(p) and files[p] != installer.files.get(p))
                if changed and not installer.settings.test:
                    raise EnvironmentFault(
                        f"{changed[0]} changed, so the compiled extension is out of date. "
                        'Set "test" in config/tdr.json to a command that builds it and then runs the tests.'
                    )
                added = {path: source for path, source in added.items() if not (changed and path.endswith(".so"))}
            if added or self._modules:
                await asyncio.to_thread(extras.add, tree, added, self._modules, installer.checkout)
            if self._python:
                new_manifest = files.get("pyproject.toml") != installer.files.get("pyproject.toml")
                self._add_python(tree, self._python, new_manifest)
            yield tree

    def _add_python(self, tree: Tree, python: Python, new_manifest: bool) -> None:
        if new_manifest and (path := tree.path / "pyproject.toml").is_file() and not path.is_symlink():
            project = Manifests({path.name: path.read_bytes()}).project
            write_metadata(project, tree.path.parent / "site", tree.path.parent / "bin", self.python)
        theirs = python.users and python.users.parent.parent
        own = theirs.name if theirs and theirs.parent == self._installer.checkout else None
        own = own or (".venv" if ".venv" in (self._installer.settings.setup or "") else None)
        if own and not os.path.lexists(tree.path / own):  # for commands that spell out `.venv/bin/pytest`
            (tree.path / own).symlink_to(python.venv.folder)
            tree.ignored.append(own)

    @property
    def sandbox(self) -> Sandbox:
        return self._installer.sandbox

    @property
    def task_network(self) -> Network:
        """What `"network": true` gives."""
        return Network(public=True) | self._installer.hosts.of_user()

    @property
    def audit_network(self) -> Network:
        """For asking an index, or the service that `env` names, about vulnerabilities."""
        return self.task_network | Network(tuple(self._installer.hosts.in_env))

    @property
    def settings(self) -> Settings:
        return self._installer.settings

    async def run(
        self,
        argv: Sequence[str | Path],
        tree: Tree,
        *,
        network: Network | bool = False,
        seconds: float | None = None,
        env: Mapping[str, str] = {},
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        stdin: bytes = b"",
        split: bool = False,
        services: bool = True,
        readonly: bool = False,
    ) -> ProcessResult:
        """Run in the sandbox, under the settings' limits, variables and services. The tree's code is what imports.

        `network` is a policy, or a task's "network", which stands for `task_network`.
        """
        if isinstance(network, bool):
            network = self.task_network if network else NO_NETWORK
        settings, python, beside = self._installer.settings, self._python, tree.path.parent
        words, binds = [os.fspath(word) for word in argv], {}
        read = [*read, tree.objects, *(source for _, source in self._modules)]
        path = [tree.path / "node_modules/.bin"] if self._modules else []
        own = {"PYTHONDONTWRITEBYTECODE": "1", "npm_config_update_notifier": "false"}
        if python:
            imports = self._write_imports(tree, python)
            binds, path = {Path("/.tdr-imports"): imports}, [self.python.parent, beside / "bin", *path]
            read += [*python.read, imports, beside / "site", beside / "bin"]
            own |= {"TDR_IMPORTS": str(imports), "VIRTUAL_ENV": str(python.venv.folder), "UV_NO_SYNC": "1"}
            own |= {"UV_PROJECT_ENVIRONMENT": own["VIRTUAL_ENV"]}
            own |= {name: value for layer in python.layers for name, value in layer.facts.get("env", {}).items()}
            if python.users and (python.users.parent.parent / "pyvenv.cfg").exists():
                words = [word.replace(f"{python.users.parent}/", f"{self.python.parent}/") for word in words]
        given = logins.withheld(settings.env, self._installer.manifests)
        own |= given
        if checkout := self._installer.checkout:  # a variable that points into the checkout means the tree
            place = re.compile(rf"{re.escape(str(checkout))}(?![^/:])")
            own |= {name: place.sub(lambda _: str(tree.path), value) for name, value in given.items()}
        system = reach.variables()["PATH"]
        own["PATH"] = os.pathsep.join([*map(str, path), own.get("PATH", system).replace("$PATH", system)])
        return await self.sandbox.run(
            words,
            tree.path,
            ProcessLimits(
                settings.command_seconds if seconds is None else seconds, settings.memory_mb, network, settings.disk_mb
            ),
            env=own | dict(env),
            read=read,
            write=write,
            binds=binds,
            stdin=stdin,
            services=settings.services if services else (),
            split=split,
            readonly=readonly,
        )

    def _write_imports(self, tree: Tree, python: Python) -> Path:
        """List the folders that the environment's interpreters import from, as the tree is now."""
        usual = ["."] if (tree.path / "src/__init__.py").exists() else ["src", "."]
        named = [*python.venv.facts["roots"], *self._installer.manifests.roots, *usual]
        roots = dict.fromkeys(tree.path / root for root in named if ".." not in root and (tree.path / root).is_dir())
        file = tree.path.parent / ".tdr-imports"
        text = b"\0".join(map(os.fsencode, [tree.path.parent / "site", *roots]))
        if not file.exists() or file.read_bytes() != text:
            file.write_bytes(text)
        return file


def _describe(python: Python | None, modules: node.Modules, installer: Installer, files: list[str]) -> str:
    parts = []
    if python:
        origin = f"the packages of {python.users}" if python.users else "packages installed by TDR"
        parts += [f"Python {python.versions['python']} with {origin}"]
        parts += [note for layer in python.layers for note in layer.facts.get("notes", [])]
    if modules:
        theirs = installer.checkout and modules[0][1].is_relative_to(installer.checkout)
        tool = node.NodeManager.of(installer.manifests).name
        parts.append("node_modules from the checkout" if theirs else f"node_modules installed by TDR with {tool}")
    if files:
        parts.append(f"files added to each tree: {', '.join(files[:3])}{', ...' if files[3:] else ''}")
    return "; ".join(parts) or "Node, with no packages"
