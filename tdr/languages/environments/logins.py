"""Keeping the logins that the `env` setting holds for installers from all else."""

import re
from collections.abc import Mapping

from tdr.installer_variables import is_for_any_installer
from tdr.languages.environments import named_hosts
from tdr.languages.environments.package_tools import all_tools, matches
from tdr.languages.environments.tables import TextFiles
from tdr.redaction.values import is_secret_name

_URL_LOGIN = re.compile(r"//[^/\s]+@")
_VARIABLE = re.compile(r"\$\{(\w+)")


def without_url_logins(text: str) -> str:
    return _URL_LOGIN.sub("//", text)


def withheld(env: Mapping[str, str], manifests: TextFiles) -> dict[str, str]:
    """The `env` setting as tests and agents get it.

    A token is left empty and not unset, since some tools do not start if their settings name an unset one.
    """
    if not env:
        return {}
    globs = [glob for tools in all_tools() for glob in tools.login_files]
    files = {path: content for path, content in manifests.contents.items() if matches(path, globs)}
    named = set(_VARIABLE.findall(named_hosts.about_sources(files)))
    variables = dict(env)
    for name, value in env.items():
        if is_for_any_installer(name) or name in named:
            variables[name] = "" if is_secret_name(name) else without_url_logins(value)
    return variables
