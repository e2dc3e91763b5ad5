"""The packages outside a project that it depends on by their paths, as in `file:../lib`."""

import posixpath
from collections.abc import Callable

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles
from tdr.languages.javascript.package_json import declared
from tdr.languages.javascript.workspaces.members import ROOT, manifest_in

_ARCHIVES = (".tgz", ".tar", ".gz")


def linked_folders(manifests: TextFiles) -> list[str]:
    """Those that these manifests name."""
    folders = set()
    for dependency in declared(manifests):
        place = dependency.wanted.rpartition(":")[2]
        folders.add(posixpath.normpath(posixpath.join(dependency.folder, place)))
    return sorted(folder for folder in folders if folder.partition("/")[0] == ".." and not folder.endswith(_ARCHIVES))


def linked_packages_in_order(content: Callable[[str], bytes]) -> dict[str, Json]:
    """Each package.json by its folder, after those that it links to in turn. `content` reads a file."""
    packages: dict[str, Json] = {}
    seen = {ROOT}

    def visit(folder: str) -> None:
        path = manifest_in(folder)
        manifest = TextFiles({path: content(path)})
        for linked in linked_folders(manifest):
            if linked not in seen:
                seen.add(linked)
                visit(linked)
        if folder != ROOT:
            packages[folder] = manifest.json(path)

    visit(ROOT)
    return packages
