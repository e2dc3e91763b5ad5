"""Reading somebody else's JSON, which may have any shape."""

import json
from typing import Any

from tdr.documents import Json


def at(value: Any, *path: str | int) -> Any:
    """What stands at this path of keys and indexes, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    """The text at this path; empty if anything else is there."""
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def section(value: Any, *path: str) -> Json:
    """The object at this path; empty if anything else is there."""
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def objects_in(value: Any) -> list[Json]:
    """The objects in a list; none in anything else."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def json_objects(*texts: str) -> list[Json]:
    """The objects that these texts hold, alone or in a list. Keys whose value is null are left out."""
    found = []
    for text in texts:
        try:
            value = json.loads(text, object_hook=_without_nulls)
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict):
            found.append(value)
        else:
            found += objects_in(value)
    return found


def json_object(text: str) -> Json:
    """The first of `json_objects`; empty if there is none."""
    found = json_objects(text)
    return found[0] if found else {}


def _without_nulls(item: Json) -> Json:
    return {key: value for key, value in item.items() if value is not None}
