"""Finding dependencies in a manifest of any package manager, by the look of its keys."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from tdr.documents import Json
from tdr.languages.environments.file_strings import keyed_strings, parse_lock

_LISTS_DEPENDENCIES = re.compile(r".*(dependenc|requires$|_require$)\w*(-groups)?|deps|require(-dev)?", re.IGNORECASE)
_NAMES_SOURCES = {
    *("source", "sources", "index", "index-url", "extra-index", "extra-index-url", "find-links"),
    *("overrides", "resolutions", "patch", "repositories"),
}
_HOST_IN_LOCK = re.compile(r"(?:resolved|url|registry|git|tarball)\"?[ :=]+\"?([\w+]+://[^/\s\"]+)")


@dataclass(frozen=True)
class Dependency:
    name: str  # "" for what cannot be approved by name: a URL, an index, a package of a registry that TDR cannot use
    text: str  # as a person approves it: "httpx>=0.27", "npm:zod@^3"
    exact_version: str = ""
    is_conditional: bool = False  # only for some platforms


class TableReader:
    """It knows no registry, so nothing that it finds has a name. A language's subclass reads lines and rows."""

    unrelated_keys: ClassVar[frozenset[str]] = frozenset({"scripts", "urls", "targets", "version", "coverage"})
    not_packages: ClassVar[frozenset[str]] = frozenset()  # keys in a table of dependencies
    plain_options: ClassVar[frozenset[str]] = frozenset({"version", "optional"})  # of a row; none names a source

    def line(self, text: str) -> Iterator[Dependency]:
        """An item of a list of dependencies."""
        yield Dependency("", text)

    def row(self, name: str, version: str) -> Dependency | None:
        """A package from the registry, in a table of names to versions."""
        return None

    def read(self, data: Any) -> Iterator[Dependency]:
        if isinstance(data, list):
            for item in data:
                yield from self.read(item)
        elif isinstance(data, dict):
            for key, value in data.items():
                yield from self._read_key(key, value)

    def _read_key(self, key: str, value: Any) -> Iterator[Dependency]:
        if key in _NAMES_SOURCES:
            rows = value if isinstance(value, dict) else {key: value}
            yield from (_nameless(name, row) for name, row in rows.items())
        elif key in self.unrelated_keys:
            return
        elif _LISTS_DEPENDENCIES.fullmatch(key):
            yield from self._read_listed(value)
        else:
            yield from self.read(value)

    def _read_listed(self, data: Any) -> Iterator[Dependency]:
        if isinstance(data, dict):
            yield from self._read_rows(data)
        elif isinstance(data, list):
            for item in data:
                if isinstance(item, str):
                    yield from self.line(item)
                else:
                    yield from self._read_listed(item)

    def _read_rows(self, rows: Json) -> Iterator[Dependency]:
        for name, value in rows.items():
            if name in self.not_packages or _is_group(value):
                yield from self._read_listed(value)
            else:
                yield self._read_row(name, value)

    def _read_row(self, name: str, value: Any) -> Dependency:
        version = value
        if isinstance(value, dict) and value.keys() <= self.plain_options:
            version = value.get("version", "")
        if isinstance(version, str) and not _is_place(version):
            return self.row(name, version) or _nameless(name, value)
        return _nameless(name, value)


def read_any_manifest(path: str, text: str) -> set[Dependency]:
    """For a format that no language reads. Raises ValueError."""
    if path.endswith(".json"):
        return set(TableReader().read(json.loads(text or "{}")))
    if path.endswith(".toml"):
        return set(TableReader().read(tomllib.loads(text)))
    lines = (line.strip() for line in text.splitlines())
    return {Dependency("", line) for line in lines if line and not line.startswith(("#", "/", ")"))}


def hosts_in_lock_file(text: str) -> set[Dependency]:
    """Its raw text is searched as well as its parsed strings, so that a host cannot hide in what a parser drops."""
    data = parse_lock(text)
    if data is None:
        settings = [_with_plain_spelling(text)]
    else:
        settings = [f"{key} = {value}" for key, value in keyed_strings(data)]
    return {Dependency("", host) for host in _HOST_IN_LOCK.findall("\n".join([text, *settings]))}


def _with_plain_spelling(text: str) -> str:
    """On one line, with one kind of quote and no escaped slashes."""
    return " ".join(text.split()).replace("'", '"').replace("\\/", "/")


def _nameless(key: str, value: Any) -> Dependency:
    return Dependency("", f"{key} = {json.dumps(value, sort_keys=True, default=str)}")


def _is_group(value: Any) -> bool:
    """A list of tables with versions is one package, with a version for each platform."""
    return isinstance(value, list) and not any(isinstance(item, dict) and "version" in item for item in value)


def _is_place(version: str) -> bool:
    return ":" in version or "/" in version or version.endswith((".tgz", ".tar.gz"))
