"""The functions that a manifest names as `module:function`."""

import configparser
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator

from tdr.encoding import decode
from tdr.languages.parts.modules import Use
from tdr.languages.python.modules.imports import ModuleFinder


def _values_of_toml(text: str) -> Iterator[str]:
    """The lines of every string that is a key's value, in any table, since each build tool has a table of its own."""
    waiting: list[object] = [tomllib.loads(text)]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed(value.values())
        elif isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, str):
            yield from value.splitlines()


def _values_of_ini(text: str) -> Iterator[str]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    parser.read_string(text)
    for section in parser.values():
        for value in section.values():
            yield from value.splitlines()


READERS = {"pyproject.toml": _values_of_toml, "setup.cfg": _values_of_ini}


def uses(path: str, source: bytes, paths: Collection[str]) -> Iterator[Use]:
    text = decode(source)
    try:
        values = list(READERS[posixpath.basename(path)](text))
    except (ValueError, RecursionError, configparser.Error):
        return
    finder = ModuleFinder(path, paths)
    for value in values:
        dotted, name = _entry_point(value)
        module = finder.find(dotted) if dotted and name.isidentifier() else ""
        if module:
            yield Use(path, module, name, _line_of(value, text))


def _line_of(value: str, text: str) -> int:
    """The first that holds the value whole, and not as the start of a longer name."""
    found = re.search(rf"{re.escape(value)}(?!\w)", text)
    return text.count("\n", 0, found.start()) + 1 if found else 1


def _entry_point(value: str) -> tuple[str, str]:
    """The module and the first name of `command = module:name.attribute [extra]`, or of `module:name(a=1)`."""
    target, _, _ = value.partition("(")
    dotted, _, rest = target.rpartition("=")[2].partition(":")
    name = re.split(r"[\[.;\s]", rest.strip())[0]
    return dotted.strip(), name
