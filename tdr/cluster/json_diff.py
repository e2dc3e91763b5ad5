"""One JSON value as its difference from another, so that a growing conversation is not sent whole at each reply."""

from typing import Any

from tdr.documents import Json


def between(old: Any, new: Any) -> Json:
    """Empty if they are equal. Otherwise the `keys` of an object, the `items` of a list and `more`, or a `value`."""
    if old == new:
        return {}
    if isinstance(old, dict) and isinstance(new, dict):
        return {"keys": {key: _of_key(old, new, key) for key in new}}
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return {"items": list(map(between, old, new)), "more": new[len(old) :]}
    return {"value": new}


def _of_key(old: Json, new: Json, key: str) -> Json:
    if key in old:
        return between(old[key], new[key])
    return {"value": new[key]}


def applied(old: Any, diff: Json) -> Any:
    if "keys" in diff:
        return {key: applied(old.get(key), inner) for key, inner in diff["keys"].items()}
    if "items" in diff:
        return [*map(applied, old, diff["items"]), *diff["more"]]
    return diff.get("value", old)
