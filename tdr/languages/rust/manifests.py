"""What is read from Cargo.toml without Cargo: which folders are projects, and what they depend on."""

import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, strings, table_at
from tdr.languages.parts.roots import ProjectRoots

MANIFEST = "Cargo.toml"
LOCK_FILE = "Cargo.lock"
_DEPENDENCY_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")


class CargoRoots(ProjectRoots):
    markers = (MANIFEST,)

    def includes(self, folder: TextFiles, inner: str) -> bool:
        """A member is listed, or else another member depends on it by its path."""
        root = folder.toml(MANIFEST)
        if "workspace" not in root:
            return False
        listed = {path for path in map(posixpath.dirname, folder.contents) if _is_listed(path, root)}
        if inner in listed:
            return True
        excluded = strings(table_at(root, "workspace").get("exclude"))
        if any(PurePosixPath(inner).is_relative_to(path) for path in excluded):
            return False
        return inner in _with_path_dependencies(listed | {""}, folder)


def dependency_rows(manifest: Json) -> Iterator[tuple[str, object]]:
    """Each dependency's name, with its version or its table."""
    for holder in (manifest, table_at(manifest, "workspace"), *table_at(manifest, "target").values()):
        for name in _DEPENDENCY_TABLES:
            yield from table_at(holder, name).items()
            yield from table_at(holder, name.replace("-", "_")).items()


def _is_listed(folder: str, root: Json) -> bool:
    patterns = [posixpath.normpath(member) for member in strings(table_at(root, "workspace").get("members"))]
    return any(PurePosixPath("/", folder).match(f"/{pattern}") for pattern in patterns)


def _with_path_dependencies(members: set[str], files: TextFiles) -> set[str]:
    found, waiting = set(members), list(members)
    while waiting:
        member = waiting.pop()
        rows = [table_at(row) for _, row in dependency_rows(files.toml(posixpath.join(member, MANIFEST)))]
        folders = {posixpath.normpath(posixpath.join(member, str(row["path"]))) for row in rows if "path" in row}
        waiting += folders - found
        found |= folders
    return found
