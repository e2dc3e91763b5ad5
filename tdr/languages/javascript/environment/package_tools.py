"""What any install must know of npm, pnpm, Yarn and Bun."""

import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from tdr.languages.environments import named_hosts
from tdr.languages.environments.file_strings import keyed_strings
from tdr.languages.environments.package_tools import Config, HostQuery, PackageTools
from tdr.languages.environments.probes import MOST_PACKAGES, HostProbe
from tdr.languages.environments.tables import TextFiles, nested_strings, parse_json_table
from tdr.languages.javascript.environment import sources
from tdr.languages.javascript.package_json import DEPENDENCY_TABLES, declared
from tdr.sandbox import Network, Sandbox

_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*")
_HOSTED_REPOSITORY = re.compile(r"(?:(\w+):)?\w[\w.-]*/[\w.-]+(#|$)")  # as "gitlab:owner/name#v1"
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}


class _NodeTools(PackageTools):
    def install_variables(self, downloads: Path) -> dict[str, str]:
        switched_off = {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
        return {"npm_config_cache": f"{downloads}/npm", "YARN_GLOBAL_FOLDER": f"{downloads}/yarn", **switched_off}

    def users_config(self, variables: Mapping[str, str], checkout: Path | None, manifests: TextFiles) -> Config:
        return sources.users_config(variables, checkout, manifests)

    async def led_by_project(
        self, sandbox: Sandbox, manifests: TextFiles, env: Mapping[str, str], config: Config, named: Network
    ) -> Network:
        npm = shutil.which("npm")
        npmrc = f"{config.files.get('.npmrc', '')}\n{manifests.text('.npmrc')}"
        if not npm or not named_hosts.in_text(npmrc):
            return Network()
        variables = {name: value for name, value in env.items() if f"${{{name}" in npmrc}
        variables["npm_config_update_notifier"] = "false"
        names = shlex.join(_one_of_each_scope(manifests)[:MOST_PACKAGES])
        script = f'for name in {names}; do "$0" cache add --ignore-scripts --fetch-retries=0 -- "$name"; done'
        probe = HostProbe(Path(npm), script, variables, files={".npmrc": npmrc})
        return await probe.follow(sandbox, named, trusted=False)


def _one_of_each_scope(manifests: TextFiles) -> list[str]:
    """A scope may have a registry of its own."""
    names = [dependency.name for dependency in declared(manifests) if not dependency.folder]
    by_scope = {name.rpartition("/")[0]: name for name in filter(_NAME.fullmatch, names)}
    return list(by_scope.values())


def _sources_in_package_json(text: str) -> Iterator[str]:
    data = parse_json_table(text)
    for wanted in nested_strings([data.get(key) for key in (*DEPENDENCY_TABLES, "overrides", "resolutions", "pnpm")]):
        hosted = _HOSTED_REPOSITORY.match(wanted)
        host = hosted and _HOSTS.get(hosted[1] or "github")
        if host:
            yield f"https://{host}"
        else:
            yield named_hosts.as_https(wanted)


def _sources_in_npm_lock(text: str) -> Iterator[str]:
    for key, value in keyed_strings(parse_json_table(text)):
        if key in ("resolved", "version"):
            yield named_hosts.as_https(value)


TOOLS = _NodeTools(
    manifests=(
        "package.json",
        "/{package-lock,npm-shrinkwrap}.json",
        "/pnpm-{lock,workspace}.yaml",
        "/{yarn.lock,bun.lock,bun.lockb,bunfig.toml,.npmrc,.yarnrc,.yarnrc.yml}",
        "/{.nvmrc,.node-version,.pnpmfile.cjs}",
    ),
    source_readers={
        "package.json": _sources_in_package_json,
        "{package-lock,npm-shrinkwrap}.json": _sources_in_npm_lock,
        "bun.lock{,b}": named_hosts.whole,
        "pnpm-lock.yaml": named_hosts.in_lock_file,
    },
    login_files=("/{.npmrc,.yarnrc,.yarnrc.yml,bunfig.toml}",),
    programs=("npm", "pnpm", "yarn", "bun"),
    printing_hosts=(
        HostQuery("npm", '"$0" config get registry', also=("nodejs.org:443",)),  # Node's headers, to compile an add-on
        HostQuery("yarn", 'echo {} >package.json; "$0" config get registry; "$0" config get npmRegistryServer'),
    ),
    offline_signs=("ENOTFOUND", "EAI_AGAIN", "ECONNRE"),
    installed_folders=("node_modules",),
    checkout_folder="node_modules",
    index_variables=("npm_config_registry", "NPM_CONFIG_REGISTRY"),
)
