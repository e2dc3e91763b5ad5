"""Files of API keys, for runs that see no shell: cron, a service, a worker."""

import io
from pathlib import Path

from dotenv import dotenv_values

from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.home import Home
from tdr.models import variables
from tdr.queue import trust
from tdr.redaction import mark_secret
from tdr.service.open_home import OpenHome


def load_keys(file: Path) -> None:
    """Put a file's NAME=value lines into the environment, as secrets. What the user's shell has set stays."""
    values = dotenv_values(stream=io.StringIO(read_text(file)))
    if any("\0" in f"{variable}{value}" for variable, value in values.items()):
        raise InputError(f"{file} is not UTF-8. Save it as UTF-8.")
    for variable in values:
        mark_secret(variable)
    variables.load_variables({variable: value or "" for variable, value in values.items()})


def load_home_keys(opened: OpenHome) -> None:
    """Load the home's `env_file`. An untrusted home raises Untrusted, whether it has one or not."""
    trust.require_trusted(Home(opened.home.root))
    name = opened.settings.env_file
    if not name:
        return
    files = opened.key_files()
    if not files:
        raise InputError(f'{opened.home.settings_file}: "env_file" is wrong: there is no file {name}.')
    load_keys(files[0])
