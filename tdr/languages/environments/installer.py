"""Running installers. That runs packages' code and the repository's, so it happens in the sandbox."""

import asyncio
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tdr.documents import Json
from tdr.errors import EnvironmentFault, InputError
from tdr.home import cache_dir
from tdr.languages.environments import logins, sources
from tdr.languages.environments.install_hosts import InstallHosts, read_for_setup
from tdr.languages.environments.sources import Config, Sources
from tdr.languages.environments.store import cached, digest
from tdr.languages.environments.tables import TextFiles
from tdr.languages.python.environment.manifests import MANIFEST, Manifests
from tdr.languages.python.environment.versions import parse
from tdr.redaction import redact
from tdr.sandbox import NO_NETWORK, Network, ProcessLimits, ProcessResult, Sandbox, reach
from tdr.sandbox.network import refusals
from tdr.sandbox.scratch import remove, scratch_folder
from tdr.settings import Settings
from tdr.text import clip, one_line, plain
from tdr.workspace.git import Git
from tdr.workspace.mirror import Mirror, TreeEntry
from tdr.workspace.tree import Tree

_OFFLINE = re.compile(r"Failed to fetch|error sending request|network was disabled|ENOTFOUND|EAI_AGAIN|ECONNRE")
_NPM = re.compile(r"(@[a-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*(@[\w^~<>=*][\w.^~<>=*|+ -]*)?(?<!\.tgz)(?<!\.tar)(?<!\.gz)")
_ABSOLUTE_PLACE = re.compile(r"""file:/[^\s"'#,;]+|(?<=[\s"'=])/[^\s"'#,;]+""")
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".patch")
_OWN_INSTALL = "install the packages in the checkout (.venv or node_modules), which TDR then uses"


class Offline(EnvironmentFault):
    """The index could not be reached, so nothing is learnt about the packages and nothing is cached."""


@dataclass(frozen=True)
class Installer:
    sandbox: Sandbox
    mirror: Mirror
    checkout: Path | None
    commit: str
    settings: Settings
    files: Mapping[str, TreeEntry]
    manifests: Manifests
    hosts: InstallHosts
    python: Path | None = None  # the base interpreter, once it is chosen
    required_uv: Path | None = None  # where the project rules out TDR's own

    @classmethod
    async def open(
        cls, sandbox: Sandbox, mirror: Mirror, checkout: Path | None, commit: str, settings: Settings
    ) -> "Installer":
        files = await mirror.files(commit)
        contents: dict[str, bytes] = {}
        wanted = set(filter(MANIFEST.fullmatch, files))
        while found := await mirror.read_many(commit, sorted(wanted - contents.keys())):
            contents |= found
            wanted = Manifests(contents).included()
        manifests, for_setup = Manifests(contents), await read_for_setup(mirror, commit, files, settings.setup)
        hosts = InstallHosts(sandbox, Path(uv()), settings, manifests, for_setup)
        return cls(sandbox, mirror, checkout, commit, settings, files, manifests, hosts)

    def with_hosts_of(self, base: "Installer") -> "Installer":
        """For a commit that is under review, so that a change cannot open a host for itself."""
        return replace(self, hosts=base.hosts)

    @property
    def repository(self) -> Path:
        return self.checkout or self.mirror.path

    @property
    def uv(self) -> Path:
        return self.required_uv or Path(uv())

    @property
    def identity(self) -> object:
        """For the key of what is built from the repository's own files."""
        paths = [path for path in self.files if path in self.manifests.contents or path.endswith(_ARCHIVES)]
        return self.repository, {path: self.files[path].id for path in paths}, self.given

    @cached_property
    def given(self) -> dict[str, str]:
        """The variables of the `env` setting that are an installer's, or that a manifest names."""
        return {
            name: value
            for name, value in self.settings.env.items()
            if logins.FOR_INSTALLERS.fullmatch(name)
            or any(f"${{{name}".encode() in text for text in self.manifests.contents.values())
        }

    @property
    def variables(self) -> dict[str, str]:
        """Those with which the user's own installers would run."""
        return dict(os.environ) | self.given

    @cached_property
    def users_sources(self) -> Sources:
        return sources.of_user(self.variables, self.checkout)

    @cached_property
    def package_folders(self) -> list[Path]:
        """The folders of packages, outside the repository, that its manifests name."""
        texts = [self.manifests.text(path) for path in self.manifests.contents if not path.endswith(".py")]
        return sources.readable(set(_ABSOLUTE_PLACE.findall(" ".join(["", *texts, *self.given.values()]))))

    async def came_with_the_clone(self, *paths: Path) -> bool:
        """Whether git put one of these in the checkout, or a link on the way. The user did not install it, then."""
        checkout = self.checkout
        if checkout is None or not (checkout / ".git").exists():
            return False
        inside = [path.relative_to(checkout) for path in paths if checkout in path.parents]
        if not inside:
            return False
        listing = await Git(checkout)("ls-files", "-z", "--", *{path.parts[0] for path in inside})
        on_the_way = {str(part) for path in inside for part in (path, *path.parents)}
        return not on_the_way.isdisjoint(listing.split("\0"))

    def sort(self, requirements: Sequence[str], npm: bool) -> tuple[list[str], list[str]]:
        """Python's and npm's, checked to be names with versions: never an option, a path or a URL."""
        python, node = list[str](), list[str]()
        for text in sorted({text.strip() for text in requirements}):
            bare = text.removeprefix("npm:").removeprefix("pypi:")
            to_npm = text.startswith("npm:") or (npm and not text.startswith("pypi:"))
            if not (_NPM.fullmatch(bare) if to_npm else _is_requirement(bare)):
                raise InputError(
                    f"The dependency {one_line(text)!r} is not a package's name with an optional version. "
                    'Write it like "httpx>=0.27" or "npm:zod@^3".'
                )
            (node if to_npm else python).append(bare)
        return python, node

    async def run(
        self,
        argv: Sequence[str | Path],
        layer: Path,
        tree: Tree | None = None,
        *,
        config: Config | None = None,
        read: Sequence[Path] = (),
        env: Mapping[str, str] = {},
        stdin: str = "",
        offline: bool = False,
    ) -> ProcessResult:
        """Run in a tree, or in the layer that is being built; both are writable.

        What is installed for the project has a `config`. TDR's own tools come from the machine's main index.
        """
        downloads = self._downloads(for_tools=config is None and tree is None)
        own = reach.indexes() | _variables(downloads)
        program = Path(argv[0])
        network = self.hosts.of_user(program, read) if config is None else self.hosts.of_project(config, program, read)
        read = [*read, *([tree.objects] if tree else []), *(reach.installation(self.python) if self.python else [])]
        read += [Path(value) for name, value in own.items() if "FIND_LINKS" in name and os.path.isabs(value)]
        with scratch_folder() as home:
            if config is not None:
                for path, text in config.files.items():
                    (home / path).parent.mkdir(parents=True, exist_ok=True)
                    (home / path).write_text(text, "utf-8")
                own = {name: value for name, value in own.items() if name not in sources.INHERITED}
                own |= {"HOME": str(home), "XDG_CONFIG_DIRS": f"{home}/.system", "PIP_CONFIG_FILE": os.devnull}
                own |= {name: value for name, value in self.given.items() if name not in sources.INHERITED}
                own |= config.variables
                read += reach.installation(program) if program.is_absolute() else []
                read += [*self.package_folders, *sources.readable(self.users_sources.places, trusted=True)]
            return await self.sandbox.run(
                argv,
                tree.path if tree else layer,
                self._limits(NO_NETWORK if offline else network),
                env=own | dict(env),
                read=read,
                write=[layer, downloads, home],
                stdin=stdin.encode(),
            )

    def _downloads(self, *, for_tools: bool) -> Path:
        """Whatever runs in an install can write this cache. So only TDR's own tools share one between repositories."""
        own_python = self.python and self.checkout and self.python.is_relative_to(self.checkout)
        name = "tools" if for_tools and not own_python else f"repository-{digest(self.repository)}"
        folder = cache_dir() / "downloads" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _limits(self, network: Network) -> ProcessLimits:
        settings = self.settings
        seconds, memory = max(settings.command_seconds, 1800), max(settings.memory_mb, 4096)
        return ProcessLimits(seconds, memory, network, max(settings.disk_mb, 30720))  # CUDA's wheels are large

    def require(self, result: ProcessResult, what: str, cure: str = "Mend the manifest") -> None:
        if result.ok:
            return
        output = clip(printable(result.output), 2500) + (f"\n({result.ended})" if result.ended else "")
        if result.refused:
            raise Offline(f"{what} failed. {refusals.describe(result.refused)}\n{output}\nOr {_OWN_INSTALL}.")
        if is_offline(result):
            raise Offline(
                f"{what} failed: a package index cannot be reached.\n{output}\nCheck the network, or {_OWN_INSTALL}."
            )
        raise EnvironmentFault(
            f'{what} failed:\n{output}\n{cure}; or {_OWN_INSTALL}; or set "python" or "setup" in config/tdr.json. '
            "Then check it with: tdr doctor"
        )

    async def venv(self, folder: Path, *options: str) -> None:
        argv = [uv(), "venv", "--quiet", "--no-project", "--no-config", "--allow-existing", f"--python={self.python}"]
        result = await self.run([*argv, *options, folder], folder, offline="--seed" not in options)
        self.require(result, f"Making an environment for {self.python}")

    async def install_tools(self, venv: Path, tools: Sequence[str]) -> None:
        """Make a venv of TDR's own tools."""
        await self.venv(venv)
        argv = [uv(), "pip", "install", "--quiet", "--compile-bytecode", f"--python={venv}/bin/python", *tools]
        self.require(await self.run(argv, venv), f"Installing {', '.join(tools)}", "Check your package index")

    async def installed_version(self, name: str) -> str:
        """The version of a program on the user's PATH; "" if there is none, or if it does not run in the sandbox."""
        program = shutil.which(name)
        if not program:
            return ""

        async def ask(folder: Path) -> Json:
            result = await self.sandbox.run([program, "--version"], folder, ProcessLimits(60), split=True)
            found = re.search(r"\d+\.\d+\.\d+", result.output)
            return {"version": found[0] if found and result.ok else ""}

        return str((await cached("probe", (program, os.stat(program).st_mtime), ask)).facts["version"])


async def read_manifests(mirror: Mirror, commit: str) -> TextFiles:
    contents: dict[str, bytes] = {}
    wanted = set(filter(MANIFEST.fullmatch, await mirror.files(commit)))
    while found := await mirror.read_many(commit, sorted(wanted - contents.keys())):
        contents |= found
        wanted = Manifests(contents).included()
    return TextFiles(contents)


def is_offline(result: ProcessResult) -> bool:
    return not result.ok and bool(result.refused or result.unreachable or _OFFLINE.search(result.output))


def printable(output: str) -> str:
    """An installer's output without colours, keys, or the passwords of URLs."""
    return logins.without_url_logins(redact(plain(output))).strip()


def _variables(downloads: Path) -> dict[str, str]:
    found = {"UV_CACHE_DIR": f"{downloads}/uv", "npm_config_cache": f"{downloads}/npm", "UV_LINK_MODE": "copy"}
    found |= {"UV_SYSTEM_CERTS": "true", "UV_PYTHON_DOWNLOADS": "never"}
    found |= dict.fromkeys(("UV_NO_PROGRESS", "NO_COLOR", "CI"), "1")
    found |= {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
    certificates = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
    return found | ({"REQUESTS_CA_BUNDLE": certificates} if certificates else {})


async def keep_new_files(tree: Tree, layer: Path, *, only_modules: bool = False) -> None:
    """Move what a command added to a tree into the layer's `files`."""
    remove(layer / "files")  # the command could have left a link there
    litter = ("__pycache__", "*.egg-info", ".eggs", "/build/lib*", "/build/temp*", "/build/bdist*")
    listing = await tree.git("ls-files", "-zo", "--directory", *(f"--exclude={pattern}" for pattern in litter))
    for path in map(Path, listing.split("\0")[:-1]):
        if path.name == "node_modules" or not only_modules:
            (layer / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread(shutil.move, tree.path / path, layer / "files" / path)


def uv() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def _is_requirement(text: str) -> bool:
    found = parse(text)
    return text.isprintable() and "--hash" not in text and found is not None and not found.url
