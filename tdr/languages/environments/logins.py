"""The variables of the `env` setting that are for installers, and keeping their logins from all else."""

import re
from collections.abc import Mapping

from tdr.languages.environments import named_hosts
from tdr.languages.python.environment.manifests import Manifests
from tdr.redaction.values import is_secret_name

FOR_INSTALLERS = re.compile(r"(uv|pip|poetry|pdm|pipenv|p?npm_config|yarn)_.*", re.IGNORECASE)
_FOR_SETUP = re.compile(r"GOPROXY|(cargo|rustup|maven|conda|mamba|bundle|corepack|bun_config)_.*", re.IGNORECASE)
_SOURCE_SETTINGS = re.compile(r".*\.(txt|in|pip)|\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|Pipfile|pyproject\.toml")


def is_installers(variable: str) -> bool:
    return bool(FOR_INSTALLERS.fullmatch(variable) or _FOR_SETUP.fullmatch(variable))


def without_url_logins(text: str) -> str:
    return re.sub(r"//[^/\s]+@", "//", text)


def withheld(env: Mapping[str, str], manifests: Manifests) -> dict[str, str]:
    """A token is left empty and not unset, since Yarn does not start if its settings name an unset one."""
    if not env:
        return {}
    files = {path: content for path, content in manifests.contents.items() if _SOURCE_SETTINGS.fullmatch(path)}
    named = set(re.findall(r"\$\{(\w+)", named_hosts.about_sources(files)))
    found = dict(env)
    for name, value in env.items():
        if is_installers(name) or name in named:
            found[name] = "" if is_secret_name(name) else without_url_logins(value)
    return found
