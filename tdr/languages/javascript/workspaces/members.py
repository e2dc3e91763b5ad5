"""The packages of a workspace, as its manifests name them. A lone package is a workspace with no members."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from wcmatch import glob

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, strings, table_at, yaml
from tdr.languages.javascript.package_json import DEPENDENCY_TABLES, is_test_script, package_folders

ROOT = ""  # the folder of the workspace's own package
PNPM_WORKSPACE = "pnpm-workspace.yaml"
_EXAMPLE_FOLDERS = {"example", "examples", "fixtures"}
_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.NEGATE | glob.FORCEUNIX


@dataclass(frozen=True)
class NpmWorkspace:
    packages: Mapping[str, Json]  # each package.json by its folder, the root's included

    @classmethod
    def read(cls, manifests: TextFiles) -> Self:
        folders = [ROOT, *members_among(package_folders(manifests), manifests)]
        return cls({folder: manifests.json(manifest_in(folder)) for folder in folders})

    @property
    def members(self) -> list[str]:
        return [folder for folder in self.packages if folder != ROOT]

    @cached_property
    def by_name(self) -> dict[str, str]:
        """Each package's folder."""
        return {str(package["name"]): folder for folder, package in self.packages.items() if "name" in package}

    def owner(self, path: str) -> str:
        """The folder of the innermost package that holds a file or a folder."""
        while path.strip("/") and path not in self.packages:
            path = posixpath.dirname(path)
        return path.strip("/")

    def scripts(self, folder: str) -> dict[str, str]:
        scripts = table_at(self.packages[folder], "scripts")
        return {name: text for name, text in scripts.items() if isinstance(text, str)}

    def has_test_script(self, folder: str) -> bool:
        return is_test_script(self.scripts(folder).get("test", ""))

    def dependencies_first(self, folders: Collection[str]) -> list[str]:
        """These packages, each after those that it depends on. A circle is cut anywhere."""
        ordered: list[str] = []
        seen: set[str] = set()

        def visit(folder: str) -> None:
            if folder not in seen:
                seen.add(folder)
                for sibling in sorted(self.declared_siblings(folder)):
                    visit(sibling)
                ordered.append(folder)

        for folder in sorted(folders):
            visit(folder)
        return [folder for folder in ordered if folder in folders]

    def declared_siblings(self, folder: str) -> set[str]:
        """The folders of the packages that this one names as its dependencies."""
        names = {name for key in DEPENDENCY_TABLES for name in table_at(self.packages[folder], key)}
        return {sibling for name, sibling in self.by_name.items() if name in names} - {folder}


def is_example(folder: str) -> bool:
    """Whether a member only shows or tries out the others."""
    return not _EXAMPLE_FOLDERS.isdisjoint(folder.split("/"))


def manifest_in(folder: str) -> str:
    return posixpath.join(folder, "package.json")


def members_among(folders: Iterable[str], manifests: TextFiles) -> list[str]:
    """Those of these folders, each with a package.json, that the root's manifests take in."""
    patterns = [_manifest_pattern(pattern) for pattern in _member_patterns(manifests)]
    below = sorted(folder for folder in folders if folder != ROOT and "node_modules" not in folder.split("/"))
    return [folder for folder in below if glob.globmatch(manifest_in(folder), patterns, flags=_GLOB_FLAGS)]


def _member_patterns(manifests: TextFiles) -> list[str]:
    listed = manifests.json("package.json").get("workspaces")
    patterns = strings(listed) + strings(table_at(listed).get("packages"))
    if PNPM_WORKSPACE not in manifests.contents:
        return patterns
    try:
        return strings(table_at(yaml(manifests.text(PNPM_WORKSPACE))).get("packages")) or patterns
    except ValueError:  # pnpm will say what is wrong with it
        return patterns


def _manifest_pattern(pattern: str) -> str:
    """`!./packages/old/` is `!packages/old/package.json`."""
    if pattern.startswith("!"):
        return "!" + _manifest_pattern(pattern[1:])
    return posixpath.normpath(manifest_in(pattern))
