"""A commit's `node_modules`: the checkout's if they are what it pins, or else installed by the project's own tool."""

import asyncio
import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.languages.environments import sources
from tdr.languages.environments.installer import Installer, keep_new_files
from tdr.languages.environments.store import Layer, cached
from tdr.languages.environments.tables import table
from tdr.languages.environments.version_ranges import in_range
from tdr.languages.javascript.environment import locks
from tdr.languages.python.environment.manifests import NPM_TABLES, Manifests
from tdr.sandbox import ProcessResult, reach
from tdr.workspace.tree import Tree

Modules = list[tuple[str, Path]]  # a folder of the tree, and a `node_modules` to link there

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_PNPM_FOR_LOCK = {"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}
_YARN_FOR_LOCK = {"4": "2", "5": "3", "6": "3"}
_NOT_FROM_A_REGISTRY = re.compile(r"(?!catalog:).*[:/].*")


@dataclass(frozen=True)
class Commands:
    locked: str  # installs exactly the lock file, and fails if that is out of date
    add: str
    check: str  # fails if the lock file is out of date
    relock: str


_COMMANDS = {
    "npm": Commands("ci", "install", "ci --dry-run --ignore-scripts", "install --package-lock-only --ignore-scripts"),
    "pnpm": Commands(
        "install --frozen-lockfile",
        "add --ignore-workspace-root-check",
        "install --frozen-lockfile --lockfile-only --ignore-scripts",
        "install --no-frozen-lockfile --lockfile-only --ignore-scripts",
    ),
    "yarn": Commands(
        "install --frozen-lockfile", "add -W", "install --frozen-lockfile --ignore-scripts", "install --ignore-scripts"
    ),
    "@yarnpkg/cli-dist": Commands(
        "install --immutable", "add", "install --immutable --mode=skip-build", "install --mode=update-lockfile"
    ),
    "bun": Commands(
        "install --frozen-lockfile", "add", "install --frozen-lockfile --dry-run", "install --lockfile-only"
    ),
}


@dataclass(frozen=True)
class NodeManager:
    name: str
    package: str  # on npm
    versions: str  # those that can do the job
    lock: str  # "" if the project has none

    @classmethod
    def of(cls, manifests: Manifests) -> "NodeManager":
        """By `packageManager` in package.json, or else by the lock file."""
        named = re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", str(manifests.package_json().get("packageManager")))
        present = [lock for lock in _LOCKS if lock in manifests.contents]
        own = [lock for lock in present if named and _LOCKS[lock] == named[1]]
        lock = [*own, *present, ""][0]
        usual = "pnpm" if "pnpm-workspace.yaml" in manifests.contents else "npm"
        name = _LOCKS.get(lock) or (named[1] if named else usual)
        versions = named[2] if named and named[1] == name else _versions_for(name, manifests, lock)
        modern_yarn = name == "yarn" and not versions.startswith("1")
        return cls(name, "@yarnpkg/cli-dist" if modern_yarn else name, versions, lock)

    @property
    def commands(self) -> Commands:
        return _COMMANDS[self.package]

    @property
    def cure(self) -> str:
        return f"If {self.lock} is out of date, run `{self.name} install` and commit it"

    async def run(self, installer: Installer, arguments: Sequence[str], layer: Path, tree: Tree) -> ProcessResult:
        program, read = await self._program(installer)
        env = sources.unset_variables(installer.manifests, installer.given)
        env["PATH"] = f"{program.parent}:{reach.variables()['PATH']}"
        if self.name == "pnpm":
            env |= {"npm_config_store_dir": f"{layer}/store", "npm_config_manage_package_manager_versions": "false"}
        elif self.package == "@yarnpkg/cli-dist":  # the same packages, in a form that can be linked into a tree
            env |= {"YARN_NODE_LINKER": "node-modules", "YARN_ENABLE_IMMUTABLE_INSTALLS": "false"}
        config = sources.for_node(installer.variables, installer.checkout, installer.manifests)
        return await installer.run([program, *arguments], layer, tree, config=config, read=read, env=env)

    async def _program(self, installer: Installer) -> tuple[Path, list[Path]]:
        """The user's copy if that will do, or else one in TDR's cache; and what it must read."""
        if self.name == "npm":
            return Path(_npm()), []
        version = await installer.installed_version(self.name)
        if version and in_range(version, self.versions):
            program = Path(shutil.which(self.name) or self.name)
            return program, [folder for folder in program.resolve().parents if folder.name == "node_modules"][:1]
        layer = await install_tools(installer, [f"{self.package}@{self.versions}"])
        return layer.folder / "files/node_modules/.bin" / self.name, [layer.folder]


def _versions_for(name: str, manifests: Manifests, lock: str) -> str:
    head = manifests.text(lock)[:500]
    if name == "pnpm":
        found = re.search(r"lockfileVersion: '?([\d.]+)", head)
        return _PNPM_FOR_LOCK.get(found[1] if found else "", "^9 || ^10")
    found = re.search(r"__metadata:\s+version: (\d+)", head)
    if name == "yarn" and (found or ".yarnrc.yml" in manifests.contents):
        return _YARN_FOR_LOCK.get(found[1] if found else "", "4")
    return "1" if name == "yarn" else "*"


async def install(installer: Installer, approved: Sequence[str]) -> Layer:
    """The commit's npm packages, as `files/**/node_modules` in a layer."""
    manager = NodeManager.of(installer.manifests)

    async def build(folder: Path) -> Json:
        async with installer.mirror.tree(installer.commit) as tree:
            if "package.json" not in installer.files:
                tree.write("package.json", "{}")
            command = manager.commands.locked if manager.lock else "install"
            result = await manager.run(installer, command.split(), folder, tree)
            installer.require(
                result, f"`{manager.name} {command}`", manager.cure if manager.lock else "Mend package.json"
            )
            if absent := _still_to_add(installer.manifests, approved, [("", tree.path / "node_modules")]):
                result = await manager.run(installer, [*manager.commands.add.split(), *absent], folder, tree)
                installer.require(result, f"Adding {', '.join(absent)}", "Approve a version that the project allows")
            await keep_new_files(tree, folder, only_modules=True)
        shutil.rmtree(folder / "store", ignore_errors=True)
        return {}

    config = sources.for_node(installer.variables, installer.checkout, installer.manifests)
    return await cached("node", (installer.identity, approved, config, os.path.realpath(_npm())), build)


async def install_tools(installer: Installer, packages: Sequence[str]) -> Layer:
    """TDR's own, which no project's scopes or pins concern."""

    async def build(folder: Path) -> Json:
        result = await installer.run([_npm(), "install", "--prefix", folder / "files", *packages], folder)
        installer.require(result, f"npm install {' '.join(packages)}", "Check your npm registry")
        return {}

    return await cached("node", (packages, os.path.realpath(_npm())), build)


def is_needed(installer: Installer, only_node: bool) -> bool:
    """A Python project whose package.json only builds its assets does not pay for an install."""
    manifests = installer.manifests
    declared = any(map(manifests.package_json().get, (*NPM_TABLES, "workspaces")))
    declared = declared or "pnpm-workspace.yaml" in manifests.contents
    return declared and (only_node or any(re.search(r"(test|spec).*\.[cm]?[jt]sx?$", path) for path in installer.files))


async def from_checkout(installer: Installer, approved: Sequence[str]) -> Modules:
    """The checkout's `node_modules` folders, unless they are not what the commit and the approvals ask for."""
    checkout, manifests = installer.checkout, installer.manifests
    if checkout is None:
        return []
    folders = [(at, checkout / at / "node_modules") for at in _folders(manifests)]
    if await installer.came_with_the_clone(
        *(folder for _, folder in folders if os.path.realpath(folder) != str(folder))
    ):
        return []  # such a link could show the sandbox any folder of the user's
    modules = [(at, folder.resolve()) for at, folder in folders if folder.is_dir()]
    if not modules:
        return []
    are_right = await asyncio.to_thread(_are_right, manifests, approved, modules, checkout)
    return modules if are_right else []


def _are_right(manifests: Manifests, approved: Sequence[str], modules: Modules, checkout: Path) -> bool:
    if _still_to_add(manifests, approved, modules):
        return False
    return not (any(_against_manifests(manifests, modules, checkout)) or any(_against_lock(manifests, checkout)))


def absent(manifests: Manifests, modules: Modules) -> set[str]:
    """The packages that some package.json declares, and that no `node_modules` in or above its folder holds."""
    return {name for at, name, _ in _declared(manifests, NPM_TABLES) if not _find(name, at, modules)}


def version_of(name: str, modules: Modules, at: str = "") -> str:
    found = _find(name, at, modules)
    return str(_about(found).get("version", "")) if found else ""


def _still_to_add(manifests: Manifests, approved: Sequence[str], modules: Modules) -> list[str]:
    declared = {name: spec for _, name, spec in _declared(manifests, NPM_TABLES)}
    found = []
    for line in approved:
        name, _, versions = re.sub(r"(?<=.)@", " ", line, count=1).partition(" ")
        if in_range(version_of(name, modules), versions):
            continue
        if _NOT_FROM_A_REGISTRY.fullmatch(declared.get(name, "")) and _find(name, "", modules):
            raise EnvironmentFault(
                f"{line} was approved, but the project takes {name} from a path or a URL, which a registry must not "
                "replace. Change it in package.json, and approve that edit."
            )
        found.append(line)
    return found


def _against_manifests(manifests: Manifests, modules: Modules, checkout: Path) -> Iterator[str]:
    in_use = {"", *(at for at, _ in modules)}
    for at, name, spec in _declared(manifests, ("dependencies", "devDependencies")):
        workspace = os.path.basename(at) and _is_workspace(manifests, at)
        if at not in in_use and not workspace:
            continue
        fits = in_range(version_of(name, modules, at), spec)
        if fits is None:  # a path, a tag or a revision: right if the user installed it from the same words
            theirs = _about(checkout / at)
            fits = any(table(theirs, key).get(name) == spec for key in NPM_TABLES)
        if not (fits and _find(name, at, modules)):
            yield name


def _is_workspace(manifests: Manifests, at: str) -> bool:
    listed = manifests.package_json().get("workspaces")
    patterns = re.findall(r"[\w*./-]+", json.dumps(listed) + manifests.text("pnpm-workspace.yaml"))
    return any(Path("/", at).match(f"/{pattern.removeprefix('./')}") for pattern in patterns)


def _against_lock(manifests: Manifests, checkout: Path) -> Iterator[str]:
    manager = NodeManager.of(manifests)
    text = manifests.text(manager.lock)
    if not manager.lock:
        return
    if manager.name == "bun":
        theirs = checkout / manager.lock
        if not theirs.is_file() or theirs.read_bytes() != manifests.contents[manager.lock]:
            yield manager.lock
        return
    try:
        pins = locks.pins(manager.lock, text)
    except ValueError as error:
        raise EnvironmentFault(
            f"{manager.lock} cannot be read: {error}. Run `{manager.name} install` and commit it."
        ) from None
    if manager.name == "npm" and not (checkout / "node_modules/.pnpm").exists():
        for place, pin in locks.npm_pins_by_folder(json.loads(text)).items():
            if not pin.local and _about(checkout / place).get("version", pin.version) != pin.version:
                yield place
    pinned = {(pin.name, pin.version) for pin in pins}
    names = {pin.name for pin in pins} - {pin.name for pin in pins if pin.local}
    for pattern in ("*", "@*/*", ".pnpm/node_modules/*", ".pnpm/node_modules/@*/*"):
        for folder in (checkout / "node_modules").glob(pattern):
            about = _about(folder)
            name = f"npm:{about.get('name')}"
            if name in names and (name, about.get("version")) not in pinned:
                yield name


def _folders(manifests: Manifests) -> list[str]:
    return [posixpath.dirname(path) for path in manifests.contents if posixpath.basename(path) == "package.json"]


def _declared(manifests: Manifests, keys: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """The folder, the name and the range of each dependency."""
    for at in _folders(manifests):
        manifest = manifests.package_json(posixpath.join(at, "package.json"))
        for key in keys:
            yield from ((at, name, str(spec)) for name, spec in table(manifest, key).items())


def _find(name: str, at: str, modules: Modules) -> Path | None:
    """As Node looks: in the nearest `node_modules` first."""
    near = sorted((pair for pair in modules if Path(at).is_relative_to(pair[0])), key=lambda pair: -len(pair[0]))
    return next((source / name for _, source in near if os.path.lexists(source / name)), None)


def _about(folder: Path) -> Json:
    with suppress(OSError, ValueError):
        return table(json.loads((folder / "package.json").read_bytes()))
    return {}


def _npm() -> str:
    if npm := shutil.which("npm"):
        return npm
    raise EnvironmentFault("This repository needs npm packages, and npm is not installed. Install Node.js.")
