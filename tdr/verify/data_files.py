"""Data files that a change leaves unreadable."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from posixpath import splitext
from xml.parsers import expat

from tdr.findings import Finding
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.paths import is_sample
from tdr.text import one_line

# Their readers take comments, or fill them in first.
_LOOSE = re.compile(r"(.*/)?(\.[^/]*/.*|\.[^/]*|([tj]sconfig|tdr|models|devcontainer|deno|turbo|api-extractor)[^/]*)")
_TEMPLATE = re.compile(rb"\{\{|\{%|<%")


def _read_yaml(content: bytes) -> None:
    """Its syntax only, so that tags of other tools do no harm."""
    import yaml

    try:
        for _ in yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.YAMLError as error:
        raise ValueError(error) from None


_READERS: dict[str, Callable[[bytes], object]] = {
    ".json": json.loads,
    ".toml": lambda content: tomllib.loads(content.decode("utf-8-sig")),
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
    ".xml": lambda content: expat.ParserCreate().Parse(content, True),
}


def unreadable(file: FileDiff) -> Iterator[Finding]:
    """If the base's version could not be read either, the file is in some dialect. A new one may be too."""
    suffix = splitext(file.path)[1]
    if suffix not in _READERS or not _is_plain_data(file):
        return
    error = _error(suffix, file.new or b"")
    if error and not (file.before and _error(suffix, file.before)):
        message = f"{file.path} is not valid {suffix[1:].upper()}: {error}. Mend it."
        yield Finding(message, protected=() if file.before else (file.path,))


def _is_plain_data(file: FileDiff) -> bool:
    if not file.new or len(file.new) > MAX_SOURCE_BYTES or (file.entry and file.entry.mode == LINK):
        return False
    if file.role == "test" or is_sample(file.path) or (file.path.endswith(".json") and _LOOSE.fullmatch(file.path)):
        return False
    return not _TEMPLATE.search(file.new) or file.path.endswith(".json")


def _error(suffix: str, content: bytes) -> str:
    try:
        _READERS[suffix](content)
    except (ValueError, LookupError, expat.ExpatError, RecursionError) as error:
        return one_line(str(error), 200)
    return ""
