"""Reading JSON files as people save and type them, and writing files so that a crash leaves the old or the new."""

import functools
import json
import math
import os
import re
import secrets
import sys
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any

from tdr import stray_keys
from tdr.errors import EnvironmentFault, InputError
from tdr.text import one_line

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64
SCHEMAS = Path(__file__).parent / "schemas"

Json = dict[str, Any]

_MOST_WARNINGS = 10  # for one file
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


class Held(InputError):
    """Settings that can be read, but must not be acted on. No work starts, not even under the last good ones."""


class Syntax(Enum):
    """How much more than JSON a text may hold."""

    STRICT = auto()  # another program's format
    COMMAS = auto()  # trailing commas, for a file that TDR rewrites: they mean nothing, but a comment would be lost
    COMMENTS = auto()  # trailing commas and comments, for a file that TDR only reads


_COMMENT_FAULTS = {
    Syntax.STRICT: "a comment, which JSON does not allow. Remove it",
    Syntax.COMMAS: 'a comment, which would be lost when TDR rewrites this file. Move it into a key, such as "note"',
    Syntax.COMMENTS: "a comment of the wrong kind, or in the wrong place. Write // text, or /* text */",
}


def read_json(path: Path, limit: int = MAX_BYTES, syntax: Syntax = Syntax.COMMAS) -> Json:
    """The object in a file of at most `limit` bytes. FileNotFoundError passes through; other faults are InputError."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is not a regular file. Move it away.")
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(content) > limit:
        raise InputError(f"{path}: the file is over the limit of {limit / MAX_BYTES:g} MiB. Make it smaller.")
    data = parse_json(content, str(path), syntax)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected one JSON object, in {{...}}.")
    return data


def read_input(file: str, mib: int) -> bytes:
    """What a person names on the command line: a file or a pipe, or with "-" standard input."""
    source = "Standard input" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
            content = stream.read(mib * 2**20 + 1)
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from None
    if len(content) > mib * 2**20:
        raise InputError(f"{source} is over the limit of {mib} MiB. Give it in parts.")
    return content


def parse_json(content: bytes | str, source: str, syntax: Syntax = Syntax.STRICT) -> Any:
    """Any JSON value, in UTF-8, -16 or -32. A fault is named with its line and column."""
    too_deep = InputError(f"{source}: nested more than {MAX_DEPTH} deep. Flatten it.")
    try:
        data = _loads(content, syntax)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}: {_syntax_fault(error, syntax)}") from None
    except UnicodeError:
        raise InputError(f"{source}: the text is not UTF-8 or UTF-16. Save it as UTF-8.") from None
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise InputError(f"{source}: a number has too many digits. Put it in quotes.") from None
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return data
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep


def _loads(content: bytes | str, syntax: Syntax) -> Any:
    """Plain JSON is left to `json`, which alone reads all that TDR writes, such as half of a surrogate pair."""
    try:
        return json.loads(content, object_pairs_hook=None if syntax == Syntax.STRICT else stray_keys.keep_repeats)
    except json.JSONDecodeError as error:
        if syntax == Syntax.STRICT or not error.doc.strip():
            raise
        text = error.doc.replace("\r\n", "\n").replace("\r", "\n")  # rapidjson ends a comment only at "\n"
    import rapidjson

    class Decoder(rapidjson.Decoder):
        def start_object(self) -> list[tuple[str, Any]]:
            return []

        def end_object(self, pairs: list[tuple[str, Any]]) -> Json:
            return stray_keys.keep_repeats(pairs)

    mode: int = rapidjson.PM_TRAILING_COMMAS
    if syntax == Syntax.COMMENTS:
        mode |= rapidjson.PM_COMMENTS
    encoded = text.encode()
    try:
        return Decoder(parse_mode=mode)(encoded)
    except rapidjson.JSONDecodeError as error:
        place, _, cause = str(error).partition(": ")  # "Parse error at offset 12: Invalid value."
        before = encoded[: int(place.split()[-1])].decode(errors="ignore")
        raise json.JSONDecodeError(cause.removesuffix("."), text, len(before)) from None


def _syntax_fault(error: json.JSONDecodeError, syntax: Syntax) -> str:
    if not error.doc.strip():
        return "the file is empty. Fill it in or delete it."
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and rest[:1] in ("}", "]"):
        error = json.JSONDecodeError(error.msg, error.doc, len(before) - 1)
        rest = error.doc[error.pos :]
    causes = {
        r",\s*[]}]": "a trailing comma. Remove it",
        r"//|/\*|#": _COMMENT_FAULTS[syntax],
        r"\\": "a backslash that begins no escape. Double it, or write a path with /",
        "['“”‘’]": 'the wrong kind of quotes. Use straight double quotes (")',
        "[，：\u00a0\u3000]": "a full-width or non-breaking character. Type it in ASCII",
        "```": "a Markdown fence. Keep only the JSON inside it",
        r"\s*\Z": "the file ends too early. Finish it",
    }
    cause = next((text for start, text in causes.items() if re.match(start, rest)), error.msg.removesuffix(" at"))
    return f"not valid JSON at line {error.lineno}, column {error.colno}: {cause}."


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

    Where the schema is closed, a stray key raises Held, unless the caller only looks and is `tolerant`.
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
        raise Held(" ".join([*warnings, "No work starts until that is mended."]))
    return clean, warnings


def _best_complaint(errors: list[Any], name: str) -> str:
    from jsonschema.exceptions import best_match

    error = best_match(errors)
    path = [str(part) for part in error.absolute_path]
    key = schema(name)["properties"].get(path[0], {}) if path else {}
    if key.get("writeOnly"):
        return f'"{path[0]}" is wrong. {key["description"]}'
    meaning = error.schema.get("description", "") if isinstance(error.schema, dict) else ""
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
            if len(warnings) < _MOST_WARNINGS and (fault := stray_keys.fault(key, item, rule, root, at)):
                warnings.append(fault)
            if not repeated:
                yield key, item
        elif item is not None and not (item == "" and key in known):
            yield key, _coerce(item, inner, root, f"{at}{key}.", warnings)


def write_atomic(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Replace the file in one step, keeping its mode. Without `durable`, a power cut may lose the write."""
    import safer  # an idle tick writes nothing, and should not wait for this

    path = Path(os.path.realpath(path))
    scratch = path.with_name(f".{secrets.token_hex(6)}.tmp")  # hidden, so that nothing takes it for a task
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        with safer.open(path, "wb", temp_file=str(scratch), make_parents=True) as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
    except OSError as error:
        raise EnvironmentFault(f"Cannot write {path}: {error.strerror}. The file is as it was.") from None


def write_json(path: Path, data: Any, *, durable: bool = True) -> None:
    write_atomic(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n", durable=durable)


def has_comments(path: Path) -> bool:
    """Whether a rewrite of this file would lose a comment. Raises InputError if it cannot be read at all."""
    if not path.exists():
        return False
    try:
        read_json(path)
    except InputError:
        read_json(path, syntax=Syntax.COMMENTS)
        return True
    return False


def check_version(data: Json, supported: int, source: object) -> None:
    """Refuse one of TDR's stored formats if a newer TDR wrote it."""
    version = data.get("version", 1)
    if not isinstance(version, int) or version > supported:
        raise InputError(f"{source}: format version {version} is newer than this TDR reads ({supported}). Upgrade TDR.")
