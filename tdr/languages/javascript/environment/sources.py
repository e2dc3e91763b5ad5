"""Where npm's packages come from, as the user's and the project's settings say. Login tokens are not copied."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.tables import TextFiles, table_at, yaml
from tdr.languages.environments.user_settings import VARIABLE, config_home, fill_variables, read_settings

_REGISTRY_VARIABLE = re.compile(r"(p?npm_config|yarn)_(@.+:)?registry|YARN_NPM_REGISTRY_SERVER", re.IGNORECASE)
_COPIED_SETTING = re.compile(r"""\s*["']?((@[^:\s]+:)?registry|legacy-peer-deps|omit-lockfile-registry-resolved)\b""")
_MACHINE_FILES = (Path("/etc/npmrc"), Path("/usr/etc/npmrc"), Path("/usr/local/etc/npmrc"))


def users_config(env: Mapping[str, str], checkout: Path | None, manifests: TextFiles) -> Config:
    """The user's registries and scopes, at the level of a user, so that the project's own files come first."""

    def users_files(name: str) -> list[Path]:
        if checkout and name not in manifests.contents:
            return [Path.home() / name, checkout / name]
        return [Path.home() / name]

    lower = {name.lower(): value for name, value in env.items()}
    named = [Path(lower[name]) for name in ("npm_config_globalconfig", "npm_config_userconfig") if name in lower]
    npm_files = [*_MACHINE_FILES, config_home(env) / "pnpm/rc", *users_files(".npmrc"), *named]
    files = {
        ".npmrc": _copied_lines(npm_files),
        ".yarnrc": _copied_lines(users_files(".yarnrc")),
        ".yarnrc.yml": json.dumps(_yarn_registries(users_files(".yarnrc.yml"))),
    }
    variables = {name: value for name, value in env.items() if _REGISTRY_VARIABLE.fullmatch(name)}
    return Config({path: fill_variables(text, env) for path, text in files.items()}, variables)


def empty_tokens(manifests: TextFiles, given: Mapping[str, str]) -> dict[str, str]:
    """Empty values for the tokens that npm's files name. Over an unset one, pnpm would ignore the whole file."""
    text = "\n".join(map(manifests.text, (".npmrc", ".yarnrc", ".yarnrc.yml")))
    for line in text.splitlines():
        if _COPIED_SETTING.match(line) or line.strip().startswith("npmRegistryServer"):
            fill_variables(line, given)  # a registry's address must not be left empty
    return {name: "" for name in VARIABLE.findall(text) if name not in given}


def _copied_lines(paths: Iterable[Path]) -> str:
    lines = [line for path in paths for line in read_settings(path).splitlines()]
    return "".join(f"{line}\n" for line in filter(_COPIED_SETTING.match, lines))


def _yarn_registries(paths: Iterable[Path]) -> Json:
    found: Json = {}
    for text in filter(None, map(read_settings, paths)):
        try:
            settings = table_at(yaml(text))
        except ValueError:
            raise EnvironmentFault("Your .yarnrc.yml is not YAML, so its registries are unknown. Mend it.") from None
        found |= {key: settings[key] for key in ("npmRegistryServer", "unsafeHttpWhitelist") if key in settings}
        for scope, row in table_at(settings, "npmScopes").items():
            if "npmRegistryServer" in table_at(row):
                found.setdefault("npmScopes", {})[scope] = {"npmRegistryServer": row["npmRegistryServer"]}
    return found
