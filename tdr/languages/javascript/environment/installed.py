"""Folders of installed npm packages, and whether the checkout's are what a commit asks for."""

import asyncio
import json
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.languages.environments.extra_files import InstalledFolder
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.environments.version_ranges import in_range
from tdr.languages.javascript.environment import locks
from tdr.languages.javascript.environment.managers import NodeManager
from tdr.languages.javascript.environment.node_needs import NodeNeed, of_package
from tdr.languages.javascript.package_json import (
    DEPENDENCY_TABLES,
    PREFIX,
    NpmDependency,
    declared,
    package_folders,
    package_json_in,
    split_requirement,
)
from tdr.languages.javascript.workspaces.members import members_among

_PACKAGE_FOLDERS = ("*", "@*/*", ".pnpm/node_modules/*", ".pnpm/node_modules/@*/*")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")


@dataclass(frozen=True)
class NodeModules:
    folders: Sequence[InstalledFolder] = ()

    def find(self, name: str, start: str = "") -> Path | None:
        """As Node looks from the tree's folder `start`: in the nearest `node_modules` first."""
        above = [folder for folder in self.folders if Path(start).is_relative_to(folder.parent)]
        for folder in sorted(above, key=lambda folder: -len(folder.parent)):
            if os.path.lexists(folder.source / name):
                return folder.source / name
        return None

    def version_of(self, name: str, start: str = "") -> str:
        package = self.find(name, start)
        if package is None:
            return ""
        return str(package_json_in(package).get("version", ""))

    def absent(self, manifests: TextFiles) -> frozenset[str]:
        """The packages that some package.json declares, and that no `node_modules` in or above its folder holds."""
        return frozenset(PREFIX + each.name for each in declared(manifests) if not self.find(each.name, each.folder))

    def node_needs(self, manifests: TextFiles) -> list[NodeNeed]:
        """Those of the packages that the project declares."""
        found = {each.name: self.find(each.name, each.folder) for each in declared(manifests)}
        return [of_package(name, package_json_in(folder)) for name, folder in found.items() if folder]

    def has_compiled_addons(self) -> bool:
        return any(any(package.glob("build/Release/*.node")) for package in self._packages())

    def with_install_scripts(self) -> list[str]:
        names = set()
        for package in self._packages():
            about = package_json_in(package)
            if table_at(about, "scripts").keys() & _INSTALL_SCRIPTS or (package / "binding.gyp").exists():
                names.add(str(about.get("name", package.name)))
        return sorted(names)

    def _packages(self) -> Iterator[Path]:
        for folder in self.folders:
            for pattern in (*_PACKAGE_FOLDERS, "*/node_modules/*", "@*/*/node_modules/*"):
                yield from folder.source.glob(pattern)

    def still_to_add(self, manifests: TextFiles, approved: Sequence[str]) -> list[str]:
        wanted = {dependency.name: dependency.wanted for dependency in declared(manifests)}
        to_add = []
        for requirement in approved:
            name, versions = split_requirement(requirement)
            if in_range(self.version_of(name), versions):
                continue
            if _is_place(wanted.get(name, "")) and self.find(name):
                raise EnvironmentFault(
                    f"{requirement} was approved, but the project takes {name} from a path or a URL, which a registry "
                    "must not replace. Change it in package.json, and approve that edit."
                )
            to_add.append(requirement)
        return to_add


async def from_checkout(installer: Installer, approved: Sequence[str]) -> list[InstalledFolder]:
    """The checkout's `node_modules` folders, unless they are not what the commit and the approvals ask for."""
    checkout = installer.checkout
    if checkout is None:
        return []
    paths = {parent: checkout / parent / "node_modules" for parent in _package_parents(installer)}
    if await installer.came_with_the_clone(*filter(_is_behind_a_link, paths.values())):
        return []  # such a link could show the sandbox any folder of the user's
    folders = [InstalledFolder(parent, path.resolve()) for parent, path in paths.items() if path.is_dir()]
    if not folders:
        return []
    are_right = await asyncio.to_thread(_are_right, NodeModules(folders), installer.manifests, approved, checkout)
    return folders if are_right else []


def _package_parents(installer: Installer) -> list[str]:
    """With the members of a workspace that lie too deep to be among the manifests, or in a folder of examples."""
    every = [posixpath.dirname(path) for path in installer.files if posixpath.basename(path) == "package.json"]
    return sorted({*package_folders(installer.manifests), *members_among(every, installer.manifests)})


def _is_behind_a_link(path: Path) -> bool:
    return os.path.realpath(path) != str(path)


def _is_place(wanted: str) -> bool:
    return (":" in wanted or "/" in wanted) and not wanted.startswith("catalog:")


def _are_right(modules: NodeModules, manifests: TextFiles, approved: Sequence[str], checkout: Path) -> bool:
    if modules.still_to_add(manifests, approved):
        return False
    in_use = {"", *(folder.parent for folder in modules.folders)}
    in_use.update(members_among(package_folders(manifests), manifests))
    needed = [each for each in declared(manifests, ("dependencies", "devDependencies")) if each.folder in in_use]
    return all(_is_met(each, modules, checkout) for each in needed) and _match_lock(manifests, checkout)


def _is_met(dependency: NpmDependency, modules: NodeModules, checkout: Path) -> bool:
    if not modules.find(dependency.name, dependency.folder):
        return False
    fits = in_range(modules.version_of(dependency.name, dependency.folder), dependency.wanted)
    if fits is not None:
        return fits
    # A path, a tag or a revision is right if the user installed it from the same words.
    theirs = package_json_in(checkout / dependency.folder)
    return any(table_at(theirs, key).get(dependency.name) == dependency.wanted for key in DEPENDENCY_TABLES)


def _match_lock(manifests: TextFiles, checkout: Path) -> bool:
    manager = NodeManager.of(manifests)
    if not manager.lock:
        return True
    if manager.name == "bun":
        theirs = checkout / manager.lock
        return theirs.is_file() and theirs.read_bytes() == manifests.contents[manager.lock]
    text = manifests.text(manager.lock)
    try:
        pins = locks.pins(manager.lock, text)
    except ValueError as error:
        raise EnvironmentFault(
            f"{manager.lock} cannot be read: {error}. Run `{manager.name} install` and commit it."
        ) from None
    laid_out_by_npm = manager.name == "npm" and not (checkout / "node_modules/.pnpm").exists()
    if laid_out_by_npm and not _match_folders(json.loads(text), checkout):
        return False
    return _match_pins(pins, checkout)


def _match_folders(npm_lock: Json, checkout: Path) -> bool:
    for folder, pin in locks.npm_pins_by_folder(npm_lock).items():
        if not pin.local and package_json_in(checkout / folder).get("version", pin.version) != pin.version:
            return False
    return True


def _match_pins(pins: frozenset[Pin], checkout: Path) -> bool:
    pinned = {(pin.name, pin.version) for pin in pins}
    names = {pin.name for pin in pins} - {pin.name for pin in pins if pin.local}
    for pattern in _PACKAGE_FOLDERS:
        for about in map(package_json_in, (checkout / "node_modules").glob(pattern)):
            name = f"{PREFIX}{about.get('name')}"
            if name in names and (name, about.get("version")) not in pinned:
                return False
    return True
