"""Reading how the user has set an agent up: their variables, their files and the `args` that they give it."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from tdr import hosts
from tdr.encoding import read_text
from tdr.models.faults import ModelFailed
from tdr.models.spec import ModelSpec


def exported_variables(*names: str) -> dict[str, str]:
    """Those of these variables that are set and not empty."""
    return {name: value for name, value in os.environ.items() if value and name in names}


def variables_matching(pattern: str) -> dict[str, str]:
    """The variables whose whole name matches, and that are not empty."""
    return {name: value for name, value in os.environ.items() if value and re.fullmatch(pattern, name)}


def option_values(arguments: Sequence[str], *options: str) -> list[str]:
    """The values given to these options, in order, whether as `--name value` or as `--name=value`."""
    values = []
    for previous, word in pairwise(["", *arguments]):
        option, _, value = word.partition("=")
        if previous in options:
            values.append(word)
        elif option in options:
            values.append(value)
    return [value for value in values if value]


def hosts_of(*urls: object) -> tuple[str, ...]:
    """The "host:port" of each value that is a URL."""
    endpoints = [hosts.of_url(url) for url in urls if isinstance(url, str)]
    return tuple(str(endpoint) for endpoint in endpoints if endpoint)


def shared_paths(spec: ModelSpec) -> list[Path]:
    """The `paths` that the user shares with the agent."""
    return sorted(Path(os.path.abspath(os.path.expanduser(path))) for path in spec.paths)


def users_folder(usual: str, variable: str) -> Path:
    """An agent's own folder: under the user's home, unless that variable moves it."""
    return Path(os.environ.get(variable) or Path.home() / usual)


def users_file(file: Path) -> str:
    """The text of one of the user's files; empty if there is none."""
    try:
        return read_text(file.expanduser()) if file.expanduser().is_file() else ""
    except OSError as error:
        raise ModelFailed("unavailable", f"cannot read {file}: {error.strerror}") from None


def users_files(source: Path, folder: str, *names: str) -> dict[str, str]:
    """Those that are in the user's folder, by their place in the agent's."""
    return {os.path.join(folder, name): users_file(source / name) for name in names if (source / name).is_file()}
