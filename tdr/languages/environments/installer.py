"""Running installers. That runs packages' code and the repository's, so it happens in the sandbox."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tdr.activities import doing
from tdr.concurrency import finish_in_thread
from tdr.home import cache_dir
from tdr.installer_variables import is_for_own_installers
from tdr.languages.environments.file_strings import keys_and_strings
from tdr.languages.environments.install_hosts import InstallHosts
from tdr.languages.environments.local_sources import package_folders_in
from tdr.languages.environments.manifests import read_manifests, read_setup_files
from tdr.languages.environments.own_share import settings_at, without_inner_projects
from tdr.languages.environments.package_tools import Config, all_tools
from tdr.languages.environments.store import cached, digest_of_parts
from tdr.languages.environments.tables import TextFiles
from tdr.languages.identify import is_code
from tdr.languages.layout import read_layout
from tdr.sandbox import NO_NETWORK, Network, ProcessLimits, ProcessResult, Sandbox, allowlist
from tdr.sandbox.scratch import async_scratch_folder
from tdr.settings import Settings
from tdr.workspace.git import Git
from tdr.workspace.mirror import Mirror, TreeEntry
from tdr.workspace.subfolder import TOP, in_repository, mirror_at
from tdr.workspace.tree import Tree

_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".patch")  # a manifest may install from one in the repository
_LEAST_SECONDS = 1800
_LEAST_MEMORY_MB = 4096
_LEAST_DISK_MB = 30720  # packages for graphics cards are large


@dataclass(frozen=True)
class _ProgramVersion:
    version: str


@dataclass(frozen=True)
class _Access:
    """What one run of an installer is given."""

    variables: dict[str, str]
    read: list[Path]
    network: Network


@dataclass(frozen=True)
class Installer:
    """For one commit, and the project at its mirror's root."""

    sandbox: Sandbox
    mirror: Mirror
    checkout: Path | None  # the project's folder in the user's
    commit: str
    settings: Settings
    files: Mapping[str, TreeEntry]
    manifests: TextFiles
    hosts: InstallHosts
    beside: TextFiles  # the markers of the repository's other projects, by paths such as "../lib/go.mod"
    setup_inputs: object  # for a key: the files outside the project that the `setup` command may read
    runtime: Path | None = None  # the interpreter that a language's installs use, once it is chosen

    @staticmethod
    async def open(
        sandbox: Sandbox, mirror: Mirror, checkout: Path | None, commit: str, settings: Settings
    ) -> "Installer":
        """`checkout` and `settings` are the whole repository's."""
        root, whole = mirror.root, mirror.whole
        layout = await read_layout(whole, [commit], settings)
        manifests = without_inner_projects(await read_manifests(mirror, commit), layout, root)
        setup_files = await read_setup_files(whole, commit, settings.setup)
        beside = TextFiles(layout.beside(root))
        with_hosts = TextFiles({**beside.contents, **manifests.contents})
        return Installer(
            sandbox=sandbox,
            mirror=mirror,
            checkout=checkout and checkout / root,
            commit=commit,
            settings=settings_at(root, settings, checkout),
            files=await mirror.files(commit),
            manifests=manifests,
            hosts=InstallHosts(sandbox, settings, with_hosts, setup_files),
            beside=beside,
            setup_inputs=(setup_files, beside) if settings.setup and not layout.is_one_project else None,
        )

    async def at(self, folder: str) -> "Installer":
        """For another folder of the repository, such as "../lib". It reaches this one's hosts."""
        whole, root = self.mirror.whole, in_repository(self.mirror.root, folder)
        settings = replace(self.settings, setup=None)
        other = await Installer.open(self.sandbox, mirror_at(whole, root), self.whole_checkout, self.commit, settings)
        return replace(other, hosts=self.hosts)

    @property
    def whole_checkout(self) -> Path | None:
        if self.checkout is None or self.mirror.root == TOP:
            return self.checkout
        return self.checkout.parents[self.mirror.root.count("/")]

    @property
    def repository(self) -> Path:
        return self.whole_checkout or self.mirror.path

    @property
    def identity(self) -> object:
        """For the key of what is built from the repository's own files."""
        archives = {path: entry.id for path, entry in self.files.items() if path.endswith(_ARCHIVES)}
        manifests = {path: hashlib.sha256(text).hexdigest() for path, text in self.manifests.contents.items()}
        return self.repository, self.mirror.root, archives | manifests, self.given_variables, self.setup_inputs

    @cached_property
    def given_variables(self) -> dict[str, str]:
        """Those of the `env` setting that are an installer's, or that a manifest names."""
        given = {}
        for name, value in self.settings.env.items():
            mention = f"${{{name}".encode()
            if is_for_own_installers(name) or any(mention in text for text in self.manifests.contents.values()):
                given[name] = value
        return given

    @property
    def users_variables(self) -> dict[str, str]:
        """Those with which the user's own installers would run."""
        return dict(os.environ) | self.given_variables

    @cached_property
    def package_folders(self) -> list[Path]:
        """The folders of packages, outside the repository, that its manifests name."""
        strings = list(self.given_variables.values())
        for path in self.manifests.contents:
            if not is_code(path):
                strings += keys_and_strings(path, self.manifests.text(path))
        return package_folders_in(strings)

    async def came_with_the_clone(self, *paths: Path) -> bool:
        """Whether git put one of these in the checkout, or a link on the way. The user did not install it, then."""
        checkout = self.whole_checkout
        if checkout is None or not (checkout / ".git").exists():
            return False
        inside = [path.relative_to(checkout) for path in paths if checkout in path.parents]
        if not inside:
            return False
        listing = await Git(checkout)("ls-files", "-z", "--", *{path.parts[0] for path in inside})
        on_the_way = {str(part) for path in inside for part in (path, *path.parents)}
        return not on_the_way.isdisjoint(listing.split("\0"))

    async def run(
        self,
        argv: Sequence[str | Path],
        folder: Path,
        tree: Tree | None = None,
        *,
        config: Config | None = None,
        read: Sequence[Path] = (),
        env: Mapping[str, str] = {},
        stdin: str = "",
        offline: bool = False,
        work: str = "installing packages",
    ) -> ProcessResult:
        """Run in a tree, or in the folder that is being built; both are writable.

        What is installed for the project has a `config`. TDR's own tools come from the machine's main index.
        """
        downloads = self._downloads(for_tools=config is None and tree is None)
        program = Path(argv[0])
        async with async_scratch_folder() as home:
            if config is None:
                access = await asyncio.to_thread(self._access_for_tools, program, read, downloads)
            else:
                await finish_in_thread(_write_files, home, config.files)
                access = await asyncio.to_thread(self._access_for_project, program, read, downloads, config, home)
            workdir, readable = folder, access.read
            if tree:
                workdir, readable = tree.top, [*readable, tree.objects]
            with doing(work):
                return await self.sandbox.run(
                    argv,
                    workdir,
                    self._limits(NO_NETWORK if offline else access.network),
                    folder=tree.path if tree else None,
                    env=access.variables | dict(env),
                    read=readable,
                    write=[folder, downloads, home],
                    stdin=stdin.encode(),
                )

    async def installed_version(self, name: str) -> str:
        """The version of a program on the user's PATH; "" if there is none, or if it does not run in the sandbox."""
        program = shutil.which(name)
        if not program:
            return ""

        async def ask(folder: Path) -> _ProgramVersion:
            result = await self.sandbox.run([program, "--version"], folder, ProcessLimits(60), split=True)
            found = re.search(r"\d+\.\d+\.\d+", result.output)
            return _ProgramVersion(found[0] if found and result.ok else "")

        key = (program, os.stat(program).st_mtime)
        return (await cached("probe", key, ask, _ProgramVersion)).record.version

    def _access_for_tools(self, program: Path, read: Sequence[Path], downloads: Path) -> _Access:
        variables = allowlist.indexes() | {"NO_COLOR": "1", "CI": "1"}
        readable = list(read)
        if self.runtime:
            readable += allowlist.installation(self.runtime)
        for tools in all_tools():
            variables |= tools.install_variables(downloads)
            readable += tools.machine_folders()
        return _Access(variables, readable, self.hosts.of_user(program, read))

    def _access_for_project(
        self, program: Path, read: Sequence[Path], downloads: Path, config: Config, home: Path
    ) -> _Access:
        """The machine's choice of index reaches it only through `config`, where the project's own comes first."""
        common = self._access_for_tools(program, read, downloads)
        variables = common.variables | {"HOME": str(home), "XDG_CONFIG_DIRS": f"{home}/.system"}
        readable = [*common.read, *self.package_folders]
        if program.is_absolute():
            readable += allowlist.installation(program)
        index_variables: set[str] = set()
        for tools in all_tools():
            variables.update(tools.project_variables)
            index_variables.update(tools.index_variables)
            readable += tools.users_folders(self.users_variables, self.checkout)
        variables |= self.given_variables
        variables = {name: value for name, value in variables.items() if name not in index_variables}
        return _Access(variables | dict(config.variables), readable, self.hosts.of_project(config, program, read))

    def _downloads(self, *, for_tools: bool) -> Path:
        """Whatever runs in an install can write this cache. So only TDR's own tools share one between repositories."""
        runtime_is_the_projects = self.runtime and self.runtime.is_relative_to(self.repository)
        folder = cache_dir() / "downloads" / f"repository-{digest_of_parts(self.repository)}"
        if for_tools and not runtime_is_the_projects:
            folder = folder.with_name("tools")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _limits(self, network: Network) -> ProcessLimits:
        seconds = max(self.settings.command_seconds, _LEAST_SECONDS)
        memory = max(self.settings.memory_mb, _LEAST_MEMORY_MB)
        return ProcessLimits(seconds, memory, network, max(self.settings.disk_mb, _LEAST_DISK_MB))


def _write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
