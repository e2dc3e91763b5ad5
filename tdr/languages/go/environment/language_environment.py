"""What Go adds to each tree, and to each process in it."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.languages.environments.language_environment import LanguageEnvironment, ProcessAccess
from tdr.languages.go.environment.stand_in import stand_in_for
from tdr.languages.go.environment.toolchain import GoToolchain
from tdr.languages.go.modules import MODULE, PREFIX, WORKSPACE, is_passed_over
from tdr.languages.go.syntax import SUFFIXES
from tdr.languages.parts.runner import read_report
from tdr.languages.shared.build_cache import BuildCache
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree

TOOLCHAIN = f"{PREFIX}go"  # its name as a package
_STAND_IN = "go-module"  # a folder beside the tree
_OVERLAY = "overlay.json"


@dataclass(frozen=True, kw_only=True)
class GoEnvironment(LanguageEnvironment):
    toolchain: GoToolchain
    modules: Path  # the downloaded ones, which no test can write
    versions: Mapping[str, str]  # of those
    cache: BuildCache | None = None

    def version_of(self, package: str) -> str:
        if package == TOOLCHAIN:
            return self.toolchain.version
        return self.versions.get(package.removeprefix(PREFIX), "") if package.startswith(PREFIX) else ""

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        if self.cache:
            self.cache.add_to(tree)
        if MODULE not in entries and WORKSPACE not in entries:
            folder = tree.folder / _STAND_IN
            folder.mkdir(exist_ok=True)
            (folder / MODULE).write_text(stand_in_for(_sources_in(tree, entries)), "utf-8")
            write_overlay(folder / _OVERLAY, stand_ins(tree))

    def access(self, tree: Tree) -> ProcessAccess:
        variables = self.variables | {"GOPROXY": "off", "GOSUMDB": "off"}
        if not (tree.path / WORKSPACE).is_file():
            variables["GOWORK"] = "off"  # or that of a folder above would be obeyed
        if stand_ins(tree):
            variables["GOFLAGS"] = f"-overlay={tree.folder / _STAND_IN / _OVERLAY}"
        caches = [self.cache.folder_in(tree)] if self.cache else []
        if caches:
            variables["GOCACHE"] = str(caches[0])
        return ProcessAccess(
            variables=variables,
            path=[self.toolchain.program.parent],
            read=[self.toolchain.root, self.modules, tree.folder / _STAND_IN],
            write=caches,
        )

    @property
    def variables(self) -> dict[str, str]:
        return {"GOROOT": str(self.toolchain.root), "GOTOOLCHAIN": "local", "GOMODCACHE": str(self.modules)}


@dataclass(frozen=True, kw_only=True)
class UnusableGo(LanguageEnvironment):
    """Its fault is raised only once Go's tests are to run."""

    fault: EnvironmentFault


def _sources_in(tree: Tree, paths: Iterable[str]) -> dict[str, bytes]:
    own = [path for path in paths if path.endswith(SUFFIXES) and not is_passed_over(path)]
    return {path: read_report(tree.path / path) for path in own}


def stand_ins(tree: Tree) -> dict[Path, Path]:
    """The go.mod that `go` is shown in a tree that has none. It is not written there, where it could land."""
    stand_in = tree.folder / _STAND_IN / MODULE
    if not stand_in.exists() or os.path.lexists(tree.path / MODULE):
        return {}
    return {tree.path / MODULE: stand_in}


def write_overlay(file: Path, replacements: Mapping[Path, Path]) -> None:
    """For `go -overlay`, which reads each value in place of its key."""
    file.write_text(json.dumps({"Replace": {str(path): str(other) for path, other in replacements.items()}}))
