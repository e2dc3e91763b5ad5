"""Data files that a change leaves unreadable."""

import json
import tomllib
from collections.abc import Callable, Iterator
from posixpath import splitext
from xml.parsers import expat

from tdr.encoding import decode
from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.paths import is_loose_json, is_sample
from tdr.text import one_line

_TEMPLATE_MARKS = (b"{{", b"{%", b"<%")


def _read_toml(content: bytes) -> None:
    content.decode()  # TOML must be UTF-8
    tomllib.loads(decode(content))


def _read_yaml(content: bytes) -> None:
    """Its syntax only, so that tags of other tools do no harm."""
    import yaml  # slow to import, and seldom needed

    try:
        for _ in yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _read_xml(content: bytes) -> None:
    expat.ParserCreate().Parse(content, True)


_READERS: dict[str, Callable[[bytes], object]] = {
    ".json": json.loads,
    ".toml": _read_toml,
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
    ".xml": _read_xml,
}


def unreadable_data(file: FileDiff) -> Iterator[Finding]:
    """If the base's version could not be read either, the file is in some dialect. A new one may be too."""
    _, suffix = splitext(file.path)
    if suffix not in _READERS or not file.new or not _is_plain_data(file, file.new):
        return
    error = _error(suffix, file.new)
    if not error:
        return
    message = f"{file.path} is not valid {suffix[1:].upper()}: {error}. Mend it."
    if not file.before:
        yield Finding(message, "unreadable_data", file.path, protected=(file.path,))
    elif not _error(suffix, file.before):
        yield Finding(message, "unreadable_data", file.path)


def _is_plain_data(file: FileDiff, content: bytes) -> bool:
    if len(content) > MAX_SOURCE_BYTES or file.is_link:
        return False
    if file.role == "test" or is_sample(file.path) or is_loose_json(file.path):
        return False
    return file.path.endswith(".json") or not any(mark in content for mark in _TEMPLATE_MARKS)


def _error(suffix: str, content: bytes) -> str:
    try:
        _READERS[suffix](content)
    except (ValueError, LookupError, expat.ExpatError, RecursionError) as error:
        return one_line(str(error), 200)
    return ""
