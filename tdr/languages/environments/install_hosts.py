"""What an install may reach: `hosts`, the sources that the user's and the project's settings name, and the defaults."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from tdr.installer_variables import is_for_any_installer
from tdr.languages.environments import default_hosts, named_hosts
from tdr.languages.environments.package_tools import Config, all_tools
from tdr.languages.environments.tables import TextFiles
from tdr.sandbox import Network, Sandbox, allowlist
from tdr.settings import Settings


@dataclass(frozen=True)
class InstallHosts:
    sandbox: Sandbox
    settings: Settings
    manifests: TextFiles
    setup_files: TextFiles  # further files that name sources, where there is a `setup` command

    def of_user(self, program: Path = Path(), read: Sequence[Path] = ()) -> Network:
        """With nothing that the repository wrote. `program` is the installer, and `read` what it needs."""
        named = named_hosts.in_text("\n".join([*self._users_indexes, *allowlist.indexes().values()]))
        return Network((*self.settings.hosts, *named), find_more=partial(self._led_by_user, program, read))

    def of_project(self, config: Config, program: Path, read: Sequence[Path]) -> Network:
        """`config` may hold what files in the checkout say, so it is trusted no more than the manifests."""
        in_config = named_hosts.in_text("\n".join([*config.files.values(), *config.variables.values()]))
        named = Network(
            self.of_user(program, read).hosts,
            sources=(*self._project_sources, *in_config),
            if_public=tuple(named_hosts.in_text(self._scripts)),
        )

        async def find_more() -> Network:
            return await self._led_by_user(program, read) | await self._led_by_project(named, config)

        return named | Network(find_more=find_more)

    @property
    def in_env(self) -> list[str]:
        """Those that installers' variables in the `env` setting name."""
        values = [value for name, value in self.settings.env.items() if is_for_any_installer(name)]
        return named_hosts.in_text("\n".join(values))

    @cached_property
    def _project_sources(self) -> list[str]:
        files = {path: data for path, data in self.setup_files.contents.items() if named_hosts.is_for_setup(path)}
        in_files = named_hosts.in_files({**files, **self.manifests.contents}, self.settings.env)
        return self.in_env + named_hosts.in_script(self._scripts) + in_files

    @cached_property
    def _scripts(self) -> str:
        """The `setup` command, and the files that it names which are no tool's settings."""
        texts = [self.settings.setup or ""]
        for path in self.setup_files.contents:
            if not named_hosts.is_for_setup(path) and path not in self.manifests.contents:
                texts.append(self.setup_files.text(path))
        return named_hosts.expanded("\n".join(texts), self.settings.env)

    @cached_property
    def _users_indexes(self) -> list[str]:
        return [index for tools in all_tools() for index in tools.users_indexes()]

    async def _led_by_user(self, program: Path, read: Sequence[Path]) -> Network:
        found = await default_hosts.that_tools_print(self.sandbox, program, read)
        for tools in all_tools():
            found |= await tools.led_by_user(self.sandbox, self.manifests)
        return found

    async def _led_by_project(self, named: Network, config: Config) -> Network:
        found = Network()
        for tools in all_tools():
            found |= await tools.led_by_project(self.sandbox, self.manifests, self.settings.env, config, named)
        variables = {**os.environ, **self.settings.env}
        return found | await default_hosts.that_tools_fetch_from(self.sandbox, self.manifests, variables)
