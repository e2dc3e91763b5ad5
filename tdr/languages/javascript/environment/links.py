"""Giving a tree a `node_modules` that is made of links, so that nothing is installed or copied for it."""

import os
import posixpath
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tdr.languages.environments.tables import TextFiles
from tdr.languages.javascript.environment.installed import NodeModules
from tdr.languages.javascript.package_json import NpmDependency, declared
from tdr.languages.javascript.workspaces.members import NpmWorkspace, manifest_in
from tdr.workspace.tree import Tree

_CACHES = (".cache", ".vite", ".tmp", ".astro")


@dataclass(frozen=True)
class LocalPackage:
    """A dependency that is a folder of the repository. Its tool may have installed a copy, which no change reaches."""

    dependency: NpmDependency
    folder: str

    def link_in(self, tree: Tree) -> None:
        scope, name = posixpath.split(self.dependency.name)
        parent = tree.locate(posixpath.join(self.dependency.folder, "node_modules", scope))
        if tree.locate(self.dependency.folder).is_dir() and not os.path.lexists(parent / name):
            parent.mkdir(parents=True, exist_ok=True)
            (parent / name).symlink_to(os.path.relpath(tree.path / self.folder, parent))


def local_packages(manifests: TextFiles, paths: Collection[str], modules: NodeModules) -> list[LocalPackage]:
    """Those that are installed."""
    members = NpmWorkspace.read(manifests).by_name
    found = []
    for dependency in declared(manifests):
        protocol, _, place = dependency.wanted.rpartition(":")
        folder = None
        if protocol == "workspace":
            folder = members.get(dependency.name)
        elif protocol == "file" or place.startswith("."):
            folder = posixpath.normpath(posixpath.join(dependency.folder, place))
        is_a_package = folder is not None and posixpath.normpath(manifest_in(folder)) in paths
        if folder is not None and is_a_package and modules.find(dependency.name, dependency.folder):
            found.append(LocalPackage(dependency, folder))
    return found


def link_modules(source: Path, target: Path, checkout: Path | None, tree: Path) -> None:
    """Link each package of `source` into `target`. Workspace packages lead to the tree, and caches are the tree's."""
    if target.is_symlink() or target.is_file():  # the commit's own
        return
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        link = target / entry.name
        if _holds_packages(entry):
            link_modules(entry, link, checkout, tree)
        elif not os.path.lexists(link) and not entry.name.startswith(_CACHES):
            link.symlink_to(_destination(entry, checkout, tree))


def _holds_packages(entry: Path) -> bool:
    is_scope_or_programs = entry.name == ".bin" or entry.name.startswith("@")
    return is_scope_or_programs and entry.is_dir() and not entry.is_symlink()


def _destination(entry: Path, checkout: Path | None, tree: Path) -> Path:
    if entry.is_symlink():
        entry = entry.readlink()
    if checkout and entry.is_relative_to(checkout) and "node_modules" not in entry.parts:
        return tree / os.path.relpath(entry, checkout)
    return entry
