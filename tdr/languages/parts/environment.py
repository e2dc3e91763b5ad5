"""The part of a language that installs what its tests need."""

from collections.abc import Collection
from pathlib import Path

from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, LanguageEnvironment
from tdr.languages.environments.lock_files import LockFile
from tdr.languages.environments.package_tools import PackageTools
from tdr.workspace.tree import Tree


class EnvironmentBuilder:
    """As it is, it only describes tools that a `setup` command may run. A subclass installs packages by itself."""

    prefix = ""  # marks a requirement as this language's, as "npm:" does
    example = ""  # of a requirement, for messages
    # The default language's environment is built first. It serves a repository that no language claims, runs `setup`,
    # and takes the requirements that have no prefix unless just one language claims the repository.
    is_default = False

    def __init__(self, tools: PackageTools) -> None:
        self.tools = tools

    def claims(self, installer: Installer) -> bool:
        """Whether the commit is a project of this language."""
        return False

    async def check_machine(self, installer: Installer) -> None:
        """Raises EnvironmentFault if this machine cannot work on the project, as when its toolchain is missing.

        It is asked of each language that claims the commit before any of them installs anything.
        """

    def is_requirement(self, text: str) -> bool:
        """Whether it is a package's name with an optional version: never an option, a path or a URL."""
        return False

    async def build(self, request: EnvironmentRequest) -> LanguageEnvironment:
        """Asked for every repository, so it must be quick where the language is absent. Raises EnvironmentFault."""
        return LanguageEnvironment()

    def has_lock_for(self, installer: Installer, changed: Collection[str]) -> bool:
        """Whether the commit has a lock file that these changed manifests concern."""
        return False

    async def open_lock(self, installer: Installer, folder: Path, tree: Tree) -> LockFile:
        """Asked only after `has_lock_for`. `folder` is an empty one for the tool's use."""
        raise NotImplementedError
