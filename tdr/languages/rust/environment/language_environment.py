"""What Rust adds to a test environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.languages.environments.environment import Environment
from tdr.languages.environments.language_environment import LanguageEnvironment, ProcessAccess
from tdr.languages.rust.dependencies import PREFIX
from tdr.languages.rust.environment.toolchain import RustToolchain
from tdr.languages.rust.manifests import LOCK_FILE
from tdr.languages.shared.build_cache import BuildCache
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree


@dataclass(frozen=True, kw_only=True)
class RustEnvironment(LanguageEnvironment):
    toolchain: RustToolchain
    home: Path  # Cargo's, with the crates that were fetched. No test can write it
    source_folders: Sequence[Path]  # of crates that the user's settings name
    cache: BuildCache
    versions: Mapping[str, str]  # by a crate's name, with its prefix
    features: Mapping[str, Sequence[str]]  # by package: those that are off by default, and build together here

    def version_of(self, package: str) -> str:
        return self.versions.get(package, "")

    def explains(self, message: str) -> str:
        """The compiler quotes a path that leads nowhere."""
        for package in sorted(self.lacks):
            crate = package.removeprefix(PREFIX).replace("-", "_")
            if f"`{crate}`" in message or f"`{crate}::" in message:
                return package
        return ""

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        self.cache.add_to(tree)
        if LOCK_FILE not in entries and LOCK_FILE not in tree.ignored:
            tree.ignored.append(LOCK_FILE)  # Cargo writes one

    def access(self, tree: Tree) -> ProcessAccess:
        target = self.cache.folder_in(tree)
        variables = {"CARGO_HOME": str(self.home), "CARGO_TARGET_DIR": str(target), "CARGO_NET_OFFLINE": "true"}
        return ProcessAccess(
            variables=self.toolchain.variables | variables,
            path=self.toolchain.path,
            read=[self.home, *self.source_folders, *self.toolchain.readable],
            write=[target],
        )


def rust_in(environment: Environment) -> RustEnvironment | None:
    """None where the `test` setting runs Cargo in a way of its own."""
    return next((each for each in environment.language_environments if isinstance(each, RustEnvironment)), None)
