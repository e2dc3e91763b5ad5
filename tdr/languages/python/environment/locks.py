"""What the lock files of uv, Poetry, PDM and Pipenv pin."""

import json
import posixpath
import tomllib
from collections.abc import Iterator
from functools import lru_cache

from tdr.documents import Json
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.tables import table_at, tables
from tdr.languages.python.environment.versions import canonical_name

_LOCAL_SOURCES = ("editable", "virtual", "directory", "path")


@lru_cache(maxsize=16)
def pins(path: str, text: str) -> frozenset[Pin]:
    """Raises ValueError if the file is broken, or of a kind that is not known."""
    name = posixpath.basename(path)
    if name in ("uv.lock", "poetry.lock", "pdm.lock"):
        return frozenset(map(_pin, tables(tomllib.loads(text).get("package"))))
    if name == "Pipfile.lock":
        return frozenset(_pins_of_pipenv(json.loads(text)))
    raise ValueError(f"TDR cannot read a {name}")


def _pin(row: Json) -> Pin:
    source = table_at(row, "source") | {key: row[key] for key in ("git", "revision", "url", "path") if key in row}
    return Pin(
        name=canonical_name(str(row.get("name", ""))),
        version=str(row.get("version", "")),
        source=" ".join(map(str, source.values())),
        local=source.get("type") == "directory" or any(key in source for key in _LOCAL_SOURCES),
    )


def _pins_of_pipenv(lock: Json) -> Iterator[Pin]:
    for category in table_at(lock).keys() - {"_meta"}:
        for name in table_at(lock, category):
            row = table_at(lock, category, name)
            source = " ".join(str(row[key]) for key in ("index", "git", "ref", "file", "path") if key in row)
            version = str(row.get("version", "")).lstrip("=")
            yield Pin(canonical_name(name), version, source, local="path" in row)
