"""Reading the user's own settings for installers."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from tdr import redaction
from tdr.encoding import read_text
from tdr.errors import EnvironmentFault

VARIABLE = re.compile(r"\$\{(\w+)\}")


def config_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def read_settings(path: Path) -> str:
    """Empty if it cannot be read. From here on, its secrets are redacted wherever they show."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    redaction.learn_file(path)
    return read_text(path)


def fill_variables(address: str, env: Mapping[str, str]) -> str:
    """Raises EnvironmentFault for a `${NAME}` that is not set."""
    for name in VARIABLE.findall(address):
        if name not in env:
            raise EnvironmentFault(
                f'The address of a package index needs the variable {name}. Set it under "env" in config/tdr.json.'
            )
    return VARIABLE.sub(lambda found: env[found[1]], address)
