"""The dependencies that a commit's `package.json` files declare."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, table_at

PREFIX = "npm:"  # before a package's name, wherever it stands beside other languages' packages
DEPENDENCY_TABLES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
# Each with the tool that owns it. Where a project has several, the first counts.
LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}


@dataclass(frozen=True)
class NpmDependency:
    folder: str  # of the package.json that declares it
    name: str
    wanted: str  # a range of versions, a tag, a path or a URL


def package_folders(manifests: TextFiles) -> list[str]:
    """The folders that hold a package.json. The root is ""."""
    return [posixpath.dirname(path) for path in manifests.contents if posixpath.basename(path) == "package.json"]


def is_test_script(text: str) -> bool:
    """Not the one that `npm init` writes."""
    return bool(text.strip()) and "no test specified" not in text


def package_json_in(folder: Path) -> Json:
    """That of an installed package. Empty if it cannot be read."""
    try:
        return table_at(json.loads((folder / "package.json").read_bytes()))
    except (OSError, ValueError):
        return {}


def declared(manifests: TextFiles, keys: Sequence[str] = DEPENDENCY_TABLES) -> Iterator[NpmDependency]:
    for folder in package_folders(manifests):
        package_json = manifests.json(posixpath.join(folder, "package.json"))
        for key in keys:
            for name, wanted in table_at(package_json, key).items():
                yield NpmDependency(folder, name, str(wanted))


def split_requirement(requirement: str) -> tuple[str, str]:
    """The name and the versions of `zod@^3` or `@types/node@22`."""
    rest_of_name, _, versions = requirement[1:].partition("@")
    return requirement[:1] + rest_of_name, versions
