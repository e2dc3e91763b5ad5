"""What the code that runs installers must know of a language's package managers."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr.languages.environments.tables import TextFiles
from tdr.languages.path_globs import PathGlobs
from tdr.languages.registry import languages
from tdr.sandbox import Network, Sandbox

SourceReader = Callable[[str], Iterable[str]]  # from a file's text, the parts that say where packages come from


@dataclass(frozen=True)
class Config:
    """What an installer is told about sources. It cannot see the user's home, so it gets copies of their settings."""

    files: Mapping[str, str] = field(default_factory=dict)  # by their path in its home folder
    variables: Mapping[str, str] = field(default_factory=dict)

    def __or__(self, other: "Config") -> "Config":
        return Config({**self.files, **other.files}, {**self.variables, **other.variables})


@dataclass(frozen=True)
class HostQuery:
    """A shell script that shows which hosts a program uses when it has no settings. The program is $0."""

    program: str
    script: str
    label: str = ""  # may stand before an address that it prints
    also: tuple[str, ...] = ()  # hosts that it needs and does not print
    manifest: str = ""  # a script that fetches runs only for a project with this file


@dataclass(frozen=True, kw_only=True, eq=False)
class PackageTools:
    """Facts that hold for any repository. Every install gets those of every language, since `setup` may run any tool.

    File names are `PathGlobs`. The methods matter only to a language that TDR installs for by itself.
    """

    manifests: tuple[str, ...] = ()  # the files that decide what is installed
    source_readers: Mapping[str, SourceReader] = field(default_factory=dict)  # any other manifest is read whole
    setup_files: Mapping[str, SourceReader] = field(default_factory=dict)  # these name sources only for `setup`
    login_files: tuple[str, ...] = ()  # manifests that can name a variable with a login
    programs: tuple[str, ...] = ()  # patterns for the installers' names in a shell script
    source_options: tuple[str, ...] = ()  # patterns for a command or a line that names a source, whatever its program
    printing_hosts: tuple[HostQuery, ...] = ()
    fetching_hosts: tuple[HostQuery, ...] = ()  # these print none, so they fetch something small
    offline_signs: tuple[str, ...] = ()  # in the output of an installer that could not reach its index
    installed_folders: tuple[str, ...] = ()  # names of folders of installed packages or caches, which are never copied
    checkout_folder: str = ""  # of those, where TDR looks for the user's own packages
    index_variables: tuple[str, ...] = ()  # the machine's, which would overrule a project's own choice of source
    project_variables: Mapping[str, str] = field(default_factory=dict)  # for an install of the project's packages
    setup_downloads: Mapping[str, str] = field(default_factory=dict)  # a variable, to a folder that outlasts `setup`

    def included(self, manifests: TextFiles) -> set[str]:
        """Further files that the manifests include."""
        return set()

    def install_variables(self, downloads: Path) -> dict[str, str]:
        """For every install. `downloads` is where caches go."""
        return {}

    def machine_folders(self) -> list[Path]:
        """Folders of packages that every install may read."""
        return []

    def users_folders(self, variables: Mapping[str, str], checkout: Path | None) -> list[Path]:
        """Folders of packages that the user's own settings name."""
        return []

    def users_config(self, variables: Mapping[str, str], checkout: Path | None, manifests: TextFiles) -> Config:
        """The user's choice of sources, without logins."""
        return Config()

    def is_offline(self, variables: Mapping[str, str], manifests: TextFiles) -> bool:
        """Whether the user or the project has told the installer to contact nothing. TDR then does not, either."""
        return False

    def users_indexes(self) -> list[str]:
        """The URLs of the indexes in the user's own settings."""
        return []

    async def led_by_user(self, sandbox: Sandbox, manifests: TextFiles) -> Network:
        """The further hosts that the default index and the user's lead to."""
        return Network()

    async def led_by_project(
        self, sandbox: Sandbox, manifests: TextFiles, env: Mapping[str, str], config: Config, named: Network
    ) -> Network:
        """The further hosts that the project's indexes lead to, starting from `named`. `env` is that setting."""
        return Network()


@functools.cache
def all_tools() -> Sequence[PackageTools]:
    return [language.environment.tools for language in languages() if language.environment]


def matches(path: str, globs: Iterable[str]) -> bool:
    return _compiled(tuple(globs)).match(path)


@functools.cache
def _compiled(globs: tuple[str, ...]) -> PathGlobs:
    return PathGlobs(globs)
