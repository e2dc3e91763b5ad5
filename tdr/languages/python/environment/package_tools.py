"""What any install must know of uv, pip, Poetry, PDM, Pipenv and conda."""

import asyncio
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from uv import find_uv_bin

from tdr import hosts
from tdr.encoding import encode
from tdr.errors import EnvironmentFault
from tdr.languages.environments import named_hosts
from tdr.languages.environments.file_strings import keyed_strings, parse_file
from tdr.languages.environments.local_sources import existing_folders
from tdr.languages.environments.package_tools import Config, HostQuery, PackageTools
from tdr.languages.environments.probes import MOST_PACKAGES, OWN_INTERPRETER, HostProbe
from tdr.languages.environments.store import cached
from tdr.languages.environments.tables import TextFiles, nested_strings, table_at, toml
from tdr.languages.python.environment import configs, sources
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.environment.versions import canonical_name
from tdr.languages.python.syntax import parse, string_literals
from tdr.sandbox import Network, Sandbox, allowlist

_UV_COMPILE = f'"$0" pip compile --no-config --no-cache --no-header --python={shlex.quote(str(OWN_INTERPRETER))}'
_PROBES_AT_ONCE = 8
_CONDA = '"$0" config list --all channel_alias default_channels || "$0" config --show channel_alias default_channels'
_SOURCE_OPTION = r"""((?:@ *|git\+|(?:index[-_]url|find[-_]links|INDEX_URL|(?<!\S)-[if])[ =]+)\w[^\s"']+)"""
_SOURCE_TABLES = (
    *("project.dependencies", "project.optional-dependencies", "dependency-groups", "build-system.requires"),
    *("tool.poetry.source", "tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group"),
    *("tool.uv", "tool.pdm.source", "tool.pdm.dev-dependencies", "tool.pdm.resolution"),
)


@dataclass(frozen=True)
class _DefaultIndex:
    index: str


def own_uv() -> Path:
    return Path(find_uv_bin())


async def public_index(sandbox: Sandbox) -> str:
    """The one that uv uses when nothing names another."""

    async def ask(folder: Path) -> _DefaultIndex:
        result = await HostProbe(own_uv(), f"{_UV_COMPILE} --emit-index-url -").run(sandbox)
        if not result.ok:
            raise EnvironmentFault(f"Asking uv for its default index failed:\n{result.errors}\nInstall TDR again.")
        return _DefaultIndex(result.output.partition("--index-url")[2].split()[0])

    return (await cached("probe", ("default index", own_uv()), ask, _DefaultIndex)).record.index


class _PythonTools(PackageTools):
    def included(self, manifests: TextFiles) -> set[str]:
        return PythonManifests(manifests.contents).included()

    def install_variables(self, downloads: Path) -> dict[str, str]:
        variables = {
            "UV_CACHE_DIR": f"{downloads}/uv",
            "UV_LINK_MODE": "copy",
            "UV_SYSTEM_CERTS": "true",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_NO_PROGRESS": "1",
        }
        certificates = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
        if certificates:
            variables["REQUESTS_CA_BUNDLE"] = certificates
        return variables

    def machine_folders(self) -> list[Path]:
        return [
            Path(value) for name, value in allowlist.indexes().items() if "FIND_LINKS" in name and os.path.isabs(value)
        ]

    def users_folders(self, variables: Mapping[str, str], checkout: Path | None) -> list[Path]:
        return existing_folders(sources.of_user(variables, checkout).places)

    def users_config(self, variables: Mapping[str, str], checkout: Path | None, manifests: TextFiles) -> Config:
        return configs.for_pip(sources.of_user(variables, checkout)) | configs.for_pdm(variables, checkout)

    def users_indexes(self) -> list[str]:
        return _remote(sources.of_user(os.environ, None).places)

    async def led_by_user(self, sandbox: Sandbox, manifests: TextFiles) -> Network:
        found = Network()
        with suppress(EnvironmentFault):
            public = await public_index(sandbox)
            found = _pages(public) | await _probe(public, ["pytest"]).follow(sandbox, _pages(public), trusted=True)
        for index in await _not_public(sandbox, self.users_indexes()):
            packages = await asyncio.to_thread(_packages, manifests)
            found |= await _probe(index, ["pytest", *packages]).follow(sandbox, _pages(index), trusted=True)
        return found

    async def led_by_project(
        self, sandbox: Sandbox, manifests: TextFiles, env: Mapping[str, str], config: Config, named: Network
    ) -> Network:
        found = Network()
        packages = await asyncio.to_thread(_packages, manifests)
        if packages:
            indexes = await asyncio.to_thread(self._projects_indexes, PythonManifests(manifests.contents), env)
            for index in await _not_public(sandbox, indexes):
                found |= await _probe(index, packages).follow(sandbox, named, trusted=False)
        return found

    def _projects_indexes(self, manifests: PythonManifests, env: Mapping[str, str]) -> list[str]:
        places = sources.in_tool_tables(manifests)
        places += [value for name, value in env.items() if name in self.index_variables]
        with suppress(EnvironmentFault):
            places += sources.of_project(manifests, manifests.requirements().options, env, ()).places
        return _remote(places)


def _remote(places: Sequence[str]) -> list[str]:
    return [place for place in dict.fromkeys(places) if hosts.of_url(place)]


def _pages(index: str) -> Network:
    return Network(tuple(named_hosts.in_text(index)))


async def _not_public(sandbox: Sandbox, indexes: Sequence[str]) -> list[str]:
    """The public index is never asked for the project's names, which may be private."""
    public = hosts.of_url(await public_index(sandbox))
    return [index for index in indexes if hosts.of_url(index) != public]


def _packages(files: TextFiles) -> list[str]:
    """The project's, with those first that it ties to a source."""
    manifests = PythonManifests(files.contents)
    names = [*manifests.tied_to_sources, *map(canonical_name, manifests.declared())]
    return [name for name in dict.fromkeys(names) if name[:1].isalnum()]


def _probe(index: str, packages: Sequence[str]) -> HostProbe:
    """Each package is asked for alone, since the index may lack some."""
    ask = shlex.quote(f'echo "$1" | {_UV_COMPILE} --only-binary=:all: -')
    names = shlex.join(packages[:MOST_PACKAGES])
    script = f'printf "%s\\n" {names} | xargs -n 1 -P {_PROBES_AT_ONCE} sh -c {ask} "$0"'
    env = {"UV_DEFAULT_INDEX": index, "UV_SYSTEM_CERTS": "true", "UV_HTTP_TIMEOUT": "10", "UV_HTTP_RETRIES": "0"}
    return HostProbe(own_uv(), script, env)


def _sources_in_pyproject(text: str) -> Iterator[str]:
    data = toml(text)
    for name in _SOURCE_TABLES:
        *parents, key = name.split(".")
        yield from nested_strings(table_at(data, *parents).get(key))
    for command in nested_strings(table_at(data, "tool", "hatch", "envs")):
        yield from re.findall(_SOURCE_OPTION, command)


def _sources_in_setup_py(text: str) -> list[str]:
    """One that does not parse is searched as text: the project's Python may be newer than TDR's."""
    module = parse(encode(text))
    if module:
        text = "\n".join(string_literals(module))
    return re.findall(_SOURCE_OPTION, text)


def _sources_in_settings(name: str, text: str) -> list[str]:
    """One that does not parse is searched as text: its tool may accept more than TDR's parser."""
    data = parse_file(name, text)
    if data is not None:
        text = "\n".join(f"{key} = {value}" for key, value in keyed_strings(data))
    return re.findall(_SOURCE_OPTION, text)


TOOLS = _PythonTools(
    manifests=(
        "{pyproject.toml,setup.py,setup.cfg}",
        "*{requirements,constraints}*.{txt,in,pip}",
        "/requirements/*.{txt,in,pip}",
        "/{tox.ini,tox.toml,Pipfile,.python-version}",
        "/{uv,poetry,pdm,Pipfile}.lock",
        "/{uv,poetry,pdm}.toml",
    ),
    source_readers={
        "pyproject.toml": _sources_in_pyproject,
        "setup.py": _sources_in_setup_py,
        **{name: partial(_sources_in_settings, name) for name in ("setup.cfg", "tox.ini", "tox.toml")},
    },
    setup_files={"{.condarc,environment*.yml,environment*.yaml,pip.conf}": named_hosts.whole},
    login_files=("*.{txt,in,pip}", "/{Pipfile,pyproject.toml}"),
    programs=(r"pip[\d.x]*", "uv", "poetry", "pdm", "pipenv", "conda", "mamba", "micromamba"),
    source_options=("index[-_]url", "find[-_]links", r"^\s*(?:-[if]|[\w.,\[\]-]+\s*@)", r"\.whl\b"),
    printing_hosts=tuple(HostQuery(name, _CONDA, "channel_alias: ") for name in ("conda", "mamba", "micromamba")),
    offline_signs=("Failed to fetch", "error sending request", "network was disabled"),
    installed_folders=(".venv", "venv", "__pycache__", ".tox", ".nox"),
    checkout_folder=".venv",
    index_variables=(*configs.UV_INDEX_VARIABLES, "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"),
    project_variables={"PIP_CONFIG_FILE": os.devnull},
)
