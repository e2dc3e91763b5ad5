"""Variables that came from a file of keys, told apart from those of the user's shell."""

import os
from collections.abc import Mapping

_in_file: dict[str, str] = {}  # what the file says
_loaded: dict[str, str] = {}  # the part of that which went into the environment


def load_variables(values: Mapping[str, str]) -> None:
    """Put a file's values into the environment. What the user's shell has set stays."""
    _in_file.clear()
    _in_file.update(values)
    for name, value in values.items():
        if os.environ.get(name, "") in ("", _loaded.get(name)):
            os.environ[name] = _loaded[name] = value


def get(name: str) -> str:
    return os.environ.get(name, "").strip()


def beside(name: str, other: str) -> str:
    """The value of `name` that belongs with `other`. An address from a file does not draw the shell's key to it."""
    return _in_file.get(name, "").strip() if is_from_file(other) else get(name)


def is_from_file(name: str) -> bool:
    return bool(get(name)) and _loaded.get(name) == os.environ[name]
