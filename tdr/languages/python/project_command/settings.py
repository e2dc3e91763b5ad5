"""Values in a project's TOML, JSON and INI files. A file that does not parse has none."""

import configparser
import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import tomli  # it reads TOML 1.1, as uv and ruff do, and `tomllib` does not

from tdr.encoding import decode

# Where a tool's settings may be: the keys of a table in TOML, or the one name of a section in INI.
_PYTEST_TABLES = (("tool", "pytest", "ini_options"), ("tool", "pytest"), ("pytest",), ("tool:pytest",))
_COVERAGE_TABLES = (("tool", "coverage", "report"), ("coverage:report",), ("report",))


def read_settings_table(path: str, text: str, *keys: str) -> dict[str, Any]:
    """Empty if the file has no such table."""
    try:
        found = _parse(path, text)
    except (ValueError, RecursionError, configparser.Error):
        return {}
    for key in keys:
        if not isinstance(found.get(key), dict):
            return {}
        found = found[key]
    return found


def added_options(files: Mapping[str, bytes]) -> list[str]:
    """The words of pytest's `addopts` in any of these files."""
    words = []
    for value in _values(files, _PYTEST_TABLES, "addopts"):
        if isinstance(value, list):
            words += [str(word) for word in value]
        else:
            with suppress(ValueError):  # pytest refuses such a setting too
                words += shlex.split(str(value))
    return words


def has_pytest_setting(files: Mapping[str, bytes], name: str) -> bool:
    """The names in an INI file come in lower case."""
    return any([*_values(files, _PYTEST_TABLES, name), *_values(files, _PYTEST_TABLES, name.lower())])


def fails_under(files: Mapping[str, bytes]) -> bool:
    """Whether any of these files gives coverage a `fail_under` above zero."""
    for value in _values(files, _COVERAGE_TABLES, "fail_under"):
        with suppress(ValueError):
            if float(str(value)) > 0:
                return True
    return False


def _values(files: Mapping[str, bytes], tables: Sequence[tuple[str, ...]], name: str) -> Iterator[object]:
    for path, content in files.items():
        for keys in tables:
            settings = read_settings_table(path, decode(content), *keys)
            if name in settings:
                yield settings[name]


def _parse(path: str, text: str) -> dict[str, Any]:
    if path.endswith(".toml"):
        return tomli.loads(text)
    if path.endswith(".json"):
        document = json.loads(text)
        return document if isinstance(document, dict) else {}
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
