"""Looking into parsed TOML, JSON and YAML, which may have any shape."""

import tomllib
from contextlib import suppress
from typing import Any

from tdr.documents import Json


def toml(text: str) -> Json:
    """Empty if it is broken: the tool that owns the file says so better, and mending it may be the task."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    return {}


def yaml(text: str) -> Any:
    """Every value comes as text. Raises ValueError."""
    import yaml as library

    try:
        return library.load(text, getattr(library, "CBaseLoader", library.BaseLoader))
    except library.YAMLError as error:
        raise ValueError(str(error)) from None


def table(data: Any, *keys: str) -> Json:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def tables(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
