"""Where crates come from: the project's settings, and the user's less their logins."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from tdr.documents import Json
from tdr.languages.environments import named_hosts
from tdr.languages.environments.file_strings import keyed_strings
from tdr.languages.environments.logins import without_url_logins
from tdr.languages.environments.package_tools import Config, HostQuery, PackageTools
from tdr.languages.environments.tables import TextFiles, table_at, toml
from tdr.languages.environments.user_settings import read_settings
from tdr.languages.rust.environment.toolchain import TOOLCHAIN_FILES, cargo_home
from tdr.languages.rust.manifests import MANIFEST

OFFLINE_VARIABLE = "CARGO_NET_OFFLINE"
_CONFIG_FILES = ("config", "config.toml")  # Cargo reads the first that is there
_FOLDER_KEYS = ("directory", "local-registry")
_SOURCE_KEYS = ("replace-with", "registry", "index", "protocol", "git", "branch", "tag", "rev", *_FOLDER_KEYS)
_FETCH_A_CRATE = (
    """"$0" init -q --vcs=none --name=probe; echo 'cfg-if = "1"' >>Cargo.toml; CARGO_NET_RETRY=0 "$0" fetch"""
)


def users_sources() -> dict[tuple[str, str, str], str]:
    """By table, name and key: the settings of the user's mirrors and registries."""
    config = _users_config()
    settings: dict[tuple[str, str, str], str] = {}
    for table in ("source", "registries"):
        for name, row in table_at(config, table).items():
            settings |= {(table, name, key): value for key, value in _source_settings(table_at(row))}
    return settings


def users_source_folders() -> list[Path]:
    return [Path(value) for (_, _, key), value in users_sources().items() if key in _FOLDER_KEYS]


def as_config(settings: Mapping[tuple[str, str, str], str]) -> str:
    """The text of a config.toml."""
    lines = []
    for keys, value in settings.items():
        *names, text = (json.dumps(word, ensure_ascii=False) for word in (*keys, value))
        lines.append(f"{'.'.join(names)} = {text}\n")
    return "".join(lines)


def _source_settings(row: Json) -> Iterator[tuple[str, str]]:
    for key, value in row.items():
        if key in _FOLDER_KEYS:
            yield key, str(cargo_home().parent / str(value))
        elif key in _SOURCE_KEYS:
            yield key, without_url_logins(str(value))


def _users_config() -> Json:
    texts = (read_settings(cargo_home() / name) for name in _CONFIG_FILES)
    return toml(next(filter(None, texts), ""))


def _sources_in_manifest(text: str) -> list[str]:
    return [value for key, value in keyed_strings(toml(text)) if key in ("git", "registry-index")]


class _CargoTools(PackageTools):
    def included(self, manifests: TextFiles) -> set[str]:
        if MANIFEST not in manifests.contents:
            return set()
        return {*TOOLCHAIN_FILES, *(f".cargo/{name}" for name in _CONFIG_FILES)}

    def users_folders(self, variables: Mapping[str, str], checkout: Path | None) -> list[Path]:
        return users_source_folders()

    def is_offline(self, variables: Mapping[str, str], manifests: TextFiles) -> bool:
        """The first that says anything decides, as in Cargo."""
        if OFFLINE_VARIABLE in variables:
            return variables[OFFLINE_VARIABLE] == "true"
        configs = [*(manifests.toml(f".cargo/{name}") for name in _CONFIG_FILES), _users_config()]
        said = [table_at(config, "net")["offline"] for config in configs if "offline" in table_at(config, "net")]
        return said[:1] == [True]

    def users_config(self, variables: Mapping[str, str], checkout: Path | None, manifests: TextFiles) -> Config:
        return Config(variables={OFFLINE_VARIABLE: "true"}) if self.is_offline(variables, manifests) else Config()

    def users_indexes(self) -> list[str]:
        return [value.removeprefix("sparse+") for value in users_sources().values() if "://" in value]


TOOLS = _CargoTools(
    manifests=("Cargo.{toml,lock}",),
    source_readers={MANIFEST: _sources_in_manifest},
    setup_files={".cargo/config{,.toml}": named_hosts.whole},
    programs=("cargo",),
    fetching_hosts=(HostQuery("cargo", _FETCH_A_CRATE, manifest=MANIFEST),),
    offline_signs=("spurious network error",),
    setup_downloads={"CARGO_HOME": "cargo"},
)
