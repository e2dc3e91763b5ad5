"""Looking into other programs' TOML, JSON, YAML and INI files, which may have any shape."""

import configparser
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tomli  # it reads TOML 1.1, as uv and ruff do, and `tomllib` does not

from tdr.documents import Json, parse_json
from tdr.encoding import decode
from tdr.errors import InputError


@dataclass(frozen=True)
class TextFiles:
    """Some files of a commit, by path. One that is absent or broken reads as empty."""

    contents: Mapping[str, bytes]

    def text(self, path: str) -> str:
        return decode(self.contents.get(path, b""))

    def toml(self, path: str) -> Json:
        return toml(self.text(path))

    def json(self, path: str) -> Json:
        return parse_json_table(self.text(path))

    def ini(self, path: str) -> dict[str, dict[str, str]]:
        """By section."""
        return ini(self.text(path))


def ini(text: str) -> dict[str, dict[str, str]]:
    """By section. Empty if it is broken."""
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {section: dict(parser.items(section)) for section in parser.sections()}


def toml(text: str) -> Json:
    """Empty if it is broken: the tool that owns the file says so better, and mending it may be the task."""
    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError:
        return {}


def parse_json_table(text: str) -> Json:
    """Empty if it is broken, or holds anything else."""
    try:
        return table_at(parse_json(text, "a manifest"))
    except InputError:
        return {}


def yaml(text: str) -> Any:
    """Every value comes as text. Raises ValueError."""
    import yaml as library  # slow to import, and seldom needed

    try:
        return library.load(text, getattr(library, "CBaseLoader", library.BaseLoader))
    except library.YAMLError as error:
        raise ValueError(str(error)) from None


def table_at(data: Any, *keys: str) -> Json:
    """The table under these keys, or an empty one."""
    for key in keys:
        if not isinstance(data, dict):
            return {}
        data = data.get(key)
    if not isinstance(data, dict):
        return {}
    return data


def tables(value: Any) -> list[Json]:
    """The tables in a list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def strings(value: Any) -> list[str]:
    """The strings in a list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str)]


def nested_strings(data: Any) -> Iterator[str]:
    """The string values at any depth."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        yield from nested_strings(list(data.values()))
    elif isinstance(data, list):
        for item in data:
            yield from nested_strings(item)
