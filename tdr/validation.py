"""Checking what users write against the schemas in `schemas/`, and reading each value as it was meant."""

import functools
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tdr import stray_keys
from tdr.documents import Json, check_version
from tdr.errors import InputError, SettingsNotUsable
from tdr.text import one_line

SCHEMAS = Path(__file__).parent / "schemas"

_MOST_WARNINGS = 10  # for one file
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


@functools.cache
def schema(name: str) -> Json:
    loaded: Json = json.loads((SCHEMAS / f"{name}.json").read_bytes())
    return loaded


@functools.cache
def _validator(name: str) -> Any:
    import jsonschema

    return jsonschema.Draft202012Validator(schema(name))


def conform(data: Json, name: str, source: str, *, tolerant: bool = False) -> tuple[Json, list[str]]:
    """A clean copy of `data` that fits the named schema, and a message for each of its stray keys (`stray_keys`).

    Where the schema is closed, a stray key raises SettingsNotUsable, unless the caller only looks and is `tolerant`.
    Values are read as typed: "3" is 3, "Pending" is "pending", one item is a list of one, null is absent.
    A schema's `x-aliases` maps further lower-case spellings to a value. No message quotes a `writeOnly` key's value.
    """
    warnings: list[str] = []
    clean = _coerce(data, schema(name), schema(name), "", warnings)
    errors = list(_validator(name).iter_errors(clean))
    if errors:
        raise InputError(f"{source}: {_best_complaint(errors, name)}")
    warnings = [f"{source}: {warning}" for warning in dict.fromkeys(warnings)]
    if warnings and schema(name).get("x-closed") and not tolerant:
        check_version(clean, 1, source)  # a newer format has keys of its own
        raise SettingsNotUsable(" ".join([*warnings, "No work starts until that is mended."]))
    return clean, warnings


def _best_complaint(errors: list[Any], name: str) -> str:
    from jsonschema.exceptions import best_match

    error = best_match(errors)
    path = [str(part) for part in error.absolute_path]
    key = schema(name)["properties"].get(path[0], {}) if path else {}
    if key.get("writeOnly"):
        return f'"{path[0]}" is wrong. {key["description"]}'
    meaning = error.schema.get("description", "") if isinstance(error.schema, dict) else ""
    if error.validator == "additionalProperties":
        meaning = f"Its keys are {', '.join(error.schema['properties'])}."
    where = f'"{".".join(path)}" is wrong: ' if path else ""
    return f"{where}{one_line(error.message, 240)}. {meaning}".strip()


def _coerce(value: Any, rule: Json, root: Json, at: str, warnings: list[str]) -> Any:
    """The value as its writer meant it, as far as `rule` tells. `at` is its place, such as "budget."."""
    rule = stray_keys.resolved(rule, root)
    declared = rule.get("type", [])
    types = [declared] if isinstance(declared, str) else declared
    if isinstance(value, dict) and "object" in types:
        return dict(_coerce_keys(value, rule, root, at, warnings))
    if types == ["array"] and not isinstance(value, list):
        value = [] if value == "" else [value]
    if isinstance(value, list):
        return [_coerce(item, rule.get("items", {}), root, at, warnings) for item in value if item is not None]
    if "enum" in rule:
        return _choice(value, rule)
    return _scalar(value, types)


def _scalar(value: Any, types: list[str]) -> Any:
    if isinstance(value, str) and "string" not in types:
        value = _unquoted(value, types)
    return _number(value, types) if isinstance(value, int | float) else value


def _choice(value: Any, rule: Json) -> Any:
    spellings = {str(choice).lower(): choice for choice in rule["enum"]} | rule.get("x-aliases", {})
    return spellings.get(str(value).strip().lower(), value)


def _unquoted(text: str, types: list[str]) -> str | bool | float:
    word = text.strip().lower()
    if "boolean" in types:
        return _BOOLEANS.get(word, text)
    if ("integer" in types or "number" in types) and _NUMBER.fullmatch(word):
        return float(word)
    return text


def _number(value: float, types: list[str]) -> float | str:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # NaN and infinity would pass every bound
    if isinstance(value, float) and value.is_integer() and "integer" in types:
        return int(value)
    return json.dumps(value) if types == ["string"] else value


def _coerce_keys(value: Json, rule: Json, root: Json, at: str, warnings: list[str]) -> Iterator[tuple[str, Any]]:
    known, others = rule.get("properties", {}), rule.get("additionalProperties")
    if not isinstance(others, dict) or rule.get("x-closed-by") in value:
        others = None
    for key, item in value.items():
        inner = known.get(key, others)
        repeated = isinstance(key, stray_keys.Shadowed)
        if repeated or inner is None:
            if len(warnings) < _MOST_WARNINGS and (fault := stray_keys.describe_bad_key(key, item, rule, root, at)):
                warnings.append(fault)
            if not repeated:
                yield key, item
        elif item is not None and not (item == "" and key in known):
            yield key, _coerce(item, inner, root, f"{at}{key}.", warnings)
