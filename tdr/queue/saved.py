"""Reading and writing TDR's own files in `state/`, which a crash or a person may have damaged."""

from pathlib import Path
from typing import TypeVar

import msgspec

from tdr.documents import Json, check_version, read_json, write_json
from tdr.errors import InputError

T = TypeVar("T")

_LIMIT = 256 * 1024 * 1024


class Damaged(InputError):
    """A file of TDR's own does not hold what TDR wrote."""


def read_saved(path: Path, newest_version: int = 1) -> Json:
    """Raises FileNotFoundError, Damaged, or InputError if a newer TDR wrote it."""
    try:
        data = read_json(path, _LIMIT)
    except InputError as error:
        raise Damaged(str(error)) from None
    if not data or not isinstance(data.get("version", 1), int):
        raise Damaged(f"{path} is damaged.")
    check_version(data, newest_version, path)
    return data


def convert(data: Json, shape: type[T]) -> T:
    """Unknown keys are left out. Raises Damaged if a value is missing or of the wrong type."""
    try:
        return msgspec.convert(data, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Damaged(str(error)) from None


def load(path: Path, shape: type[T]) -> T:
    """Raises as `read_saved` does."""
    return convert(read_saved(path), shape)


def write(path: Path, value: object, *, durable: bool = True) -> None:
    write_json(path, msgspec.to_builtins(value), durable=durable)
