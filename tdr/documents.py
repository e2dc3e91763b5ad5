"""Reading JSON files as people save and type them, and writing them."""

import json
import re
import sys
from enum import Enum, auto
from pathlib import Path
from typing import Any

from tdr import stray_keys
from tdr.atomic import write_atomic
from tdr.errors import InputError

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64

Json = dict[str, Any]


class JsonDialect(Enum):
    """How much more than JSON a text may hold."""

    STRICT = auto()  # another program's format
    COMMAS = auto()  # trailing commas, for a file that TDR rewrites: they mean nothing, but a comment would be lost
    COMMENTS = auto()  # trailing commas and comments, for a file that TDR only reads


_COMMENT_FAULTS = {
    JsonDialect.STRICT: "a comment, which JSON does not allow. Remove it",
    JsonDialect.COMMAS: (
        'a comment, which would be lost when TDR rewrites this file. Move it into a key, such as "note"'
    ),
    JsonDialect.COMMENTS: "a comment of the wrong kind, or in the wrong place. Write // text, or /* text */",
}


def read_json(path: Path, limit: int = MAX_BYTES, syntax: JsonDialect = JsonDialect.COMMAS) -> Json:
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


def parse_json(content: bytes | str, source: str, syntax: JsonDialect = JsonDialect.STRICT) -> Any:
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


def _loads(content: bytes | str, syntax: JsonDialect) -> Any:
    """Plain JSON is left to `json`, which alone reads all that TDR writes, such as half of a surrogate pair."""
    try:
        return json.loads(content, object_pairs_hook=None if syntax == JsonDialect.STRICT else stray_keys.keep_repeats)
    except json.JSONDecodeError as error:
        if syntax == JsonDialect.STRICT or not error.doc.strip():
            raise
        text = error.doc.replace("\r\n", "\n").replace("\r", "\n")  # rapidjson ends a comment only at "\n"
    import rapidjson

    class Decoder(rapidjson.Decoder):
        def start_object(self) -> list[tuple[str, Any]]:
            return []

        def end_object(self, pairs: list[tuple[str, Any]]) -> Json:
            return stray_keys.keep_repeats(pairs)

    mode: int = rapidjson.PM_TRAILING_COMMAS
    if syntax == JsonDialect.COMMENTS:
        mode |= rapidjson.PM_COMMENTS
    encoded = text.encode()
    try:
        return Decoder(parse_mode=mode)(encoded)
    except rapidjson.JSONDecodeError as error:
        place, _, cause = str(error).partition(": ")  # "Parse error at offset 12: Invalid value."
        before = encoded[: int(place.split()[-1])].decode(errors="ignore")
        raise json.JSONDecodeError(cause.removesuffix("."), text, len(before)) from None


def _syntax_fault(error: json.JSONDecodeError, syntax: JsonDialect) -> str:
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


def write_json(path: Path, data: Any, *, durable: bool = True) -> None:
    write_atomic(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n", durable=durable)


def has_comments(path: Path) -> bool:
    """Whether a rewrite of this file would lose a comment. Raises InputError if it cannot be read at all."""
    if not path.exists():
        return False
    try:
        read_json(path)
    except InputError:
        read_json(path, syntax=JsonDialect.COMMENTS)
        return True
    return False


def check_version(data: Json, supported: int, source: object) -> None:
    """Refuse one of TDR's stored formats if a newer TDR wrote it."""
    version = data.get("version", 1)
    if not isinstance(version, int) or version > supported:
        raise InputError(f"{source}: format version {version} is newer than this TDR reads ({supported}). Upgrade TDR.")
