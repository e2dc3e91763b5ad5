"""The packages outside a project's folder that it needs: `file:../lib`, and one above it that holds its tools."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from tdr.languages.environments.extra_files import InstalledFolder
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.tables import TextFiles, nested_strings, table_at
from tdr.languages.javascript.environment.language_environment import NodeEnvironment
from tdr.languages.javascript.environment.links import LocalPackage
from tdr.languages.javascript.package_json import declared
from tdr.languages.javascript.workspaces.members import manifest_in


async def linked_packages(installer: Installer) -> list[LocalPackage]:
    """The dependencies that are folders of the repository, and whose manifests are not the project's own."""
    found = []
    for dependency in declared(installer.manifests):
        protocol, _, place = dependency.wanted.rpartition(":")
        folder = posixpath.normpath(posixpath.join(dependency.folder, place))
        manifest = posixpath.normpath(manifest_in(folder))
        is_a_path = protocol == "file" or place.startswith(".")
        is_anothers = is_a_path and (manifest.startswith("../") or manifest in installer.beside.contents)
        if is_anothers and await installer.mirror.read(installer.commit, manifest):
            found.append(LocalPackage(dependency, folder))
    return found


def folders_with_its_tools(installer: Installer) -> Iterator[str]:
    """Those above it whose package.json declares a program that its scripts run, and its own does not."""
    scripts = table_at(installer.manifests.json("package.json"), "scripts")
    words = {word for script in nested_strings(scripts) for word in script.split()}
    words -= {dependency.name for dependency in declared(installer.manifests)}
    above = {path: text for path, text in installer.beside.contents.items() if set(path.split("/")[:-1]) == {".."}}
    yield from {dependency.folder for dependency in declared(TextFiles(above)) if dependency.name in words}


def with_neighbour(own: NodeEnvironment, folder: str, other: NodeEnvironment) -> NodeEnvironment:
    """So that the code in that folder finds its own packages."""

    def from_here(path: str) -> str:
        return posixpath.normpath(posixpath.join(folder, path))

    folders = [InstalledFolder(from_here(each.parent), each.source) for each in other.modules.folders]
    local = [
        LocalPackage(replace(each.dependency, folder=from_here(each.dependency.folder)), from_here(each.folder))
        for each in other.local
    ]
    modules = replace(own.modules, folders=[*own.modules.folders, *folders])
    return replace(own, key=(own.key, folder, other.key), modules=modules, local=[*own.local, *local])
