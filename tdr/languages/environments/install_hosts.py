"""What an install may reach: `hosts`, the sources that the user's and the project's settings name, and the defaults."""

import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from tdr import hosts
from tdr.errors import EnvironmentFault
from tdr.languages.environments import default_hosts, logins, named_hosts, probes, sources
from tdr.languages.environments.sources import Config
from tdr.languages.environments.tables import table
from tdr.languages.python.environment.manifests import NPM_TABLES, Manifests
from tdr.languages.python.environment.versions import canonical
from tdr.sandbox import Network, Sandbox, reach
from tdr.settings import Settings
from tdr.workspace.mirror import Mirror

_LARGEST_SCRIPT = 1 << 20
_NPM_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*")


@dataclass(frozen=True)
class InstallHosts:
    sandbox: Sandbox
    uv: Path
    settings: Settings
    manifests: Manifests
    for_setup: Mapping[str, bytes]  # further files that name sources

    def of_user(self, program: Path = Path(), read: Sequence[Path] = ()) -> Network:
        """With nothing that the repository wrote. `program` is the installer, and `read` what it needs."""
        named = named_hosts.in_text("\n".join([*self._users_indexes, *reach.indexes().values()]))
        return Network((*self.settings.hosts, *named), find_more=partial(self._led_by_user, program, read))

    def of_project(self, config: Config, program: Path, read: Sequence[Path]) -> Network:
        """`config` may hold what files in the checkout say, so it is trusted no more than the manifests."""
        told = named_hosts.in_text("\n".join([*config.files.values(), *config.variables.values()]))
        users = self.of_user(program, read)
        mentioned = named_hosts.in_text(self._scripts)
        named = Network(users.hosts, sources=(*self._projects, *told), if_public=tuple(mentioned))

        async def find_more() -> Network:
            found = await self._led_by_user(program, read) | await self._led_by_project(named, config)
            if self.settings.setup:
                found |= await default_hosts.that_tools_fetch_from(self.sandbox, list(self.manifests.contents))
            return found

        return named | Network(find_more=find_more)

    @property
    def in_env(self) -> list[str]:
        """Those that installers' variables in the `env` setting name."""
        values = [value for name, value in self.settings.env.items() if logins.is_installers(name)]
        return named_hosts.in_text("\n".join(values))

    @cached_property
    def _projects(self) -> list[str]:
        files = {path: content for path, content in self.for_setup.items() if named_hosts.is_for_setup(path)}
        in_files = named_hosts.in_files({**files, **self.manifests.contents}, self.settings.env)
        return self.in_env + named_hosts.in_script(self._scripts) + in_files

    @cached_property
    def _scripts(self) -> str:
        """The `setup` command, and the files that it names which are no tool's settings."""
        paths = [path for path in self.for_setup if not named_hosts.is_for_setup(path)]
        texts = [Manifests(self.for_setup).text(path) for path in paths if path not in self.manifests.contents]
        return named_hosts.expanded("\n".join([self.settings.setup or "", *texts]), self.settings.env)

    @cached_property
    def _users_indexes(self) -> list[str]:
        return _remote(sources.of_user(os.environ, None).places)

    @cached_property
    def _packages(self) -> list[str]:
        """Python's, with those first that the project ties to a source."""
        names = [*self.manifests.bound, *map(canonical, self.manifests.declared())]
        return [name for name in dict.fromkeys(names) if re.fullmatch(r"\w[\w.-]*", name)]

    async def _led_by_user(self, program: Path, read: Sequence[Path]) -> Network:
        found = await default_hosts.that_tools_print(self.sandbox, program, read)
        with suppress(EnvironmentFault):
            found |= await default_hosts.of_python(self.sandbox, self.uv)
        for index in await self._not_the_default(self._users_indexes):
            probe = probes.of_python_index(self.uv, index, ["pytest", *self._packages])
            found |= await probe.follow(self.sandbox, Network(tuple(named_hosts.in_text(index))), trusted=True)
        return found

    async def _led_by_project(self, named: Network, config: Config) -> Network:
        manifests, env, found = self.manifests, self.settings.env, Network()
        places = sources.in_tool_tables(manifests)
        places += [value for name, value in env.items() if name in sources.INHERITED]
        with suppress(EnvironmentFault):
            places += sources.of_project(manifests, manifests.needs(None).options, env, ()).places
        asked = []
        for index in await self._not_the_default(_remote(places)) if self._packages else ():
            asked.append(probes.of_python_index(self.uv, index, self._packages))
        npm, npmrc = shutil.which("npm"), f"{config.files.get('.npmrc', '')}\n{manifests.text('.npmrc')}"
        if npm and named_hosts.in_text(npmrc):
            declared = [name for key in NPM_TABLES for name in table(manifests.package_json(), key)]
            given = {name: value for name, value in env.items() if f"${{{name}" in npmrc}
            asked.append(probes.of_npm_registries(Path(npm), npmrc, given, list(filter(_NPM_NAME.fullmatch, declared))))
        for probe in asked:
            found |= await probe.follow(self.sandbox, named, trusted=False)
        return found

    async def _not_the_default(self, indexes: Sequence[str]) -> list[str]:
        """The public index is never asked for the project's names, which may be private."""
        default = hosts.of_url(await default_hosts.python_index(self.sandbox, self.uv))
        return [index for index in indexes if hosts.of_url(index) != default]


def _remote(places: Sequence[str]) -> list[str]:
    return [place for place in dict.fromkeys(places) if hosts.of_url(place)]


async def read_for_setup(mirror: Mirror, commit: str, files: Collection[str], setup: str | None) -> dict[str, bytes]:
    """The files that the command names, and the settings of the tools that it may run."""
    if not setup:
        return {}
    named = {word.removeprefix("./") for word in re.split(r"[\s;&|'\"=]+", setup)}
    found = await mirror.read_many(commit, [path for path in files if path in named or named_hosts.is_for_setup(path)])
    return {path: content for path, content in found.items() if len(content) <= _LARGEST_SCRIPT}
