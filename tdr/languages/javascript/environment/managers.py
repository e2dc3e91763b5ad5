"""The tool that installs a project's npm packages: npm, pnpm, Yarn or Bun."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tdr.errors import EnvironmentFault
from tdr.languages.environments.extra_files import KEPT
from tdr.languages.environments.install_faults import require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.store import NoRecord, cached
from tdr.languages.environments.tables import TextFiles
from tdr.languages.environments.version_ranges import in_range
from tdr.languages.javascript.environment import sources
from tdr.languages.javascript.package_json import LOCK_FILES
from tdr.sandbox import ProcessResult, allowlist
from tdr.workspace.tree import Tree

PNPM_STORE = "store"  # in the folder that is being built
_MODERN_YARN = "@yarnpkg/cli-dist"
_PACKAGE_MANAGER = re.compile(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)")
_PNPM_FOR_LOCK = {"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}
_YARN_FOR_LOCK = {"4": "2", "5": "3", "6": "3"}


@dataclass(frozen=True, kw_only=True)
class NodeCommands:
    locked: str  # installs exactly the lock file, and fails if that is out of date
    add: str
    check: str  # fails if the lock file is out of date
    relock: str


_COMMANDS = {
    "npm": NodeCommands(
        locked="ci",
        add="install",
        check="ci --dry-run --ignore-scripts",
        relock="install --package-lock-only --ignore-scripts",
    ),
    "pnpm": NodeCommands(
        locked="install --frozen-lockfile",
        add="add --ignore-workspace-root-check",
        check="install --frozen-lockfile --lockfile-only --ignore-scripts",
        relock="install --no-frozen-lockfile --lockfile-only --ignore-scripts",
    ),
    "yarn": NodeCommands(
        locked="install --frozen-lockfile",
        add="add -W",
        check="install --frozen-lockfile --ignore-scripts",
        relock="install --ignore-scripts",
    ),
    _MODERN_YARN: NodeCommands(
        locked="install --immutable",
        add="add",
        check="install --immutable --mode=skip-build",
        relock="install --mode=update-lockfile",
    ),
    "bun": NodeCommands(
        locked="install --frozen-lockfile",
        add="add",
        check="install --frozen-lockfile --dry-run",
        relock="install --lockfile-only",
    ),
}


@dataclass(frozen=True)
class NodeManager:
    name: str
    versions: str  # those that can do the job
    lock: str  # "" if the project has none

    @classmethod
    def of(cls, manifests: TextFiles) -> Self:
        """By `packageManager` in package.json, or else by the lock file."""
        named = _PACKAGE_MANAGER.match(str(manifests.json("package.json").get("packageManager")))
        locks = [lock for lock in LOCK_FILES if lock in manifests.contents]
        if named:
            name, version = named.groups()
            own = [lock for lock in locks if LOCK_FILES[lock] == name]
            if own or not locks:
                return cls(name, version, next(iter(own), ""))
        if locks:
            name, lock = LOCK_FILES[locks[0]], locks[0]
        elif "pnpm-workspace.yaml" in manifests.contents:
            name, lock = "pnpm", ""
        else:
            name, lock = "npm", ""
        return cls(name, _versions_for(name, manifests, lock), lock)

    @property
    def package(self) -> str:
        """Its name on npm."""
        if self.name == "yarn" and not self.versions.startswith("1"):
            return _MODERN_YARN
        return self.name

    @property
    def commands(self) -> NodeCommands:
        return _COMMANDS[self.package]

    async def run(self, installer: Installer, arguments: Sequence[str], folder: Path, tree: Tree) -> ProcessResult:
        program, read = await self._program(installer)
        env = sources.empty_tokens(installer.manifests, installer.given_variables)
        env["PATH"] = f"{program.parent}:{allowlist.variables()['PATH']}"
        if self.name == "pnpm":
            env["npm_config_store_dir"] = str(folder / PNPM_STORE)
            env["npm_config_manage_package_manager_versions"] = "false"
        elif self.package == _MODERN_YARN:  # the same packages, in a form that can be linked into a tree
            env |= {"YARN_NODE_LINKER": "node-modules", "YARN_ENABLE_IMMUTABLE_INSTALLS": "false"}
        config = sources.users_config(installer.users_variables, installer.checkout, installer.manifests)
        return await installer.run([program, *arguments], folder, tree, config=config, read=read, env=env)

    async def _program(self, installer: Installer) -> tuple[Path, list[Path]]:
        """The user's copy if that will do, or else one in TDR's cache; and what it must read."""
        if self.name == "npm":
            return Path(find_npm()), []
        version = await installer.installed_version(self.name)
        if version and in_range(version, self.versions):
            program = Path(shutil.which(self.name) or self.name)
            return program, _modules_above(program)
        folder = await install_tools(installer, [f"{self.package}@{self.versions}"])
        return folder / KEPT / "node_modules/.bin" / self.name, [folder]


async def install_tools(installer: Installer, packages: Sequence[str]) -> Path:
    """A built folder with TDR's own tools, which no project's scopes or pins concern."""

    async def build(folder: Path) -> NoRecord:
        result = await installer.run([find_npm(), "install", "--prefix", folder / KEPT, *packages], folder)
        require_success(result, f"npm install {' '.join(packages)}", "Check your npm registry")
        return NoRecord()

    return (await cached("node", (packages, real_npm()), build, NoRecord)).folder


def find_npm() -> str:
    npm = shutil.which("npm")
    if not npm:
        raise EnvironmentFault("This repository needs npm packages, and npm is not installed. Install Node.js.")
    return npm


def real_npm() -> str:
    """For a key, since packages may be compiled for one installation of Node."""
    return os.path.realpath(find_npm())


def _modules_above(program: Path) -> list[Path]:
    """The nearest `node_modules` that holds it, if any."""
    return [folder for folder in program.resolve().parents if folder.name == "node_modules"][:1]


def _versions_for(name: str, manifests: TextFiles, lock: str) -> str:
    """Those that read the lock file. Its format is in its first lines, which spares parsing a large file."""
    head = manifests.text(lock)[:500]
    if name == "pnpm":
        return _PNPM_FOR_LOCK.get(_number_after("lockfileVersion:", head), "^9 || ^10")
    if name != "yarn":
        return "*"
    lock_format = _number_after("version:", head.partition("__metadata:")[2])
    if lock_format or ".yarnrc.yml" in manifests.contents:
        return _YARN_FOR_LOCK.get(lock_format, "4")
    return "1"


def _number_after(key: str, text: str) -> str:
    return text.partition(key)[2].partition("\n")[0].strip(" '\r")
