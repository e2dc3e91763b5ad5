"""The strings of other programs' files as those programs read them: with no quotes, escapes or comments."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomli

from tdr.languages.environments.tables import ini, yaml

Keys = tuple[str, ...]  # those that lead to a value. The items of a list have the list's
_YAML_LOCK_KEYS = ("lockfileVersion:", "__metadata:")  # pnpm's, and Yarn's from version 2


def parse_file(path: str, text: str) -> Any:
    """None if the file is broken, or is not TOML, JSON, YAML or INI."""
    with suppress(ValueError, RecursionError):
        match path.rpartition(".")[2]:
            case "toml":
                return tomli.loads(text)
            case "json":
                return json.loads(text)
            case "yaml" | "yml":
                return yaml(text)
            case "ini" | "cfg":
                return ini(text) or None
            case "lock":
                return parse_lock(text)
    return None


def parse_lock(text: str) -> Any:
    """A lock file's name seldom tells its format. None if it is broken, or has a format of its own."""
    for parse in (json.loads, tomli.loads, _yaml_lock):
        with suppress(ValueError, RecursionError):
            return parse(text)
    return None


def _yaml_lock(text: str) -> list[Any] | None:
    """Its documents. It takes a known key to tell, since most flat text is valid YAML too."""
    if not any(line.startswith(_YAML_LOCK_KEYS) for line in text.splitlines()):
        return None
    return [yaml(document) for document in text.split("\n---\n")]


def entries(data: Any) -> Iterator[tuple[Keys, Any]]:
    """Each value at any depth, tables and lists too, in order. What YAML repeats by an alias is entered once."""
    waiting: list[tuple[Keys, Any]] = [((), data)]
    entered = set()
    while waiting:
        keys, value = waiting.pop()
        yield keys, value
        if not isinstance(value, dict | list) or id(value) in entered:
            continue
        entered.add(id(value))
        if isinstance(value, dict):
            waiting += [((*keys, key), item) for key, item in reversed(value.items())]
        else:
            waiting += [(keys, item) for item in reversed(value)]


def keyed_strings(data: Any) -> list[tuple[str, str]]:
    """Each string, after the key that it stands under."""
    return [(keys[-1], value.strip()) for keys, value in entries(data) if keys and isinstance(value, str)]


def keys_and_strings(path: str, text: str) -> list[str]:
    """Of a file that does not parse, its whole text."""
    data = parse_file(path, text)
    if data is None:
        return [text]
    found: list[str] = []
    for _, value in entries(data):
        if isinstance(value, dict):
            found += value.keys()
        elif isinstance(value, str):
            found.append(value)
    return found
