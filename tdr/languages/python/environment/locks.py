"""What a lock file pins. It is read only to compare; the tool that owns it does the installing."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tdr.documents import Json
from tdr.languages.environments.tables import table, tables, yaml
from tdr.languages.python.environment.versions import canonical


@dataclass(frozen=True)
class Pin:
    name: str  # canonical, and with "npm:" before npm's
    version: str
    source: str = ""  # the index, URL or revision, where the lock gives one
    local: bool = False  # a folder, whose version moves with its code


@lru_cache(maxsize=16)
def pins(path: str, text: str) -> frozenset[Pin]:
    """Raises ValueError if the file is broken, or of a kind that is not known."""
    name = posixpath.basename(path)
    if name in ("uv.lock", "poetry.lock", "pdm.lock"):
        return frozenset(map(_python, tables(tomllib.loads(text).get("package"))))
    if name == "Pipfile.lock":
        return frozenset(_pipenv(json.loads(text)))
    if name in ("package-lock.json", "npm-shrinkwrap.json"):
        return frozenset(npm_places(json.loads(text)).values())
    if name == "pnpm-lock.yaml":
        return frozenset(_pnpm(text))
    if name == "yarn.lock":
        return frozenset(_yarn(text))
    raise ValueError(f"TDR cannot read a {name}")


def npm_places(lock: Json) -> dict[str, Pin]:
    """By the folder in which npm puts each package."""
    rows = table(lock, "packages") or dict(_nested(lock, ""))
    found = {}
    for place in rows:
        row = table(rows, place)
        if "node_modules/" in place:
            name = row.get("name") or place.rpartition("node_modules/")[2]
            found[place] = Pin(f"npm:{name}", str(row.get("version", "")), str(row.get("resolved", "")), "link" in row)
    return found


def _nested(row: Json, place: str) -> Iterator[tuple[str, Json]]:
    """The first version of package-lock.json is a tree."""
    for name, inner in table(row, "dependencies").items():
        yield f"{place}node_modules/{name}", inner
        yield from _nested(inner, f"{place}node_modules/{name}/")


def _python(row: Json) -> Pin:
    source = table(row, "source") | {key: row[key] for key in ("git", "revision", "url", "path") if key in row}
    local = bool(source.keys() & {"editable", "virtual", "directory", "path"}) or source.get("type") == "directory"
    where = " ".join(map(str, source.values()))
    return Pin(canonical(str(row.get("name", ""))), str(row.get("version", "")), where, local)


def _pipenv(lock: Json) -> Iterator[Pin]:
    for category in table(lock).keys() - {"_meta"}:
        for name in table(lock, category):
            row = table(lock, category, name)
            where = " ".join(str(row[key]) for key in ("index", "git", "ref", "file", "path") if key in row)
            yield Pin(canonical(name), str(row.get("version", "")).lstrip("="), where, "path" in row)


def _pnpm(text: str) -> Iterator[Pin]:
    project = text.rpartition("\n---\n")[2]  # a document before it locks pnpm itself
    for key, row in table(yaml(project), "packages").items():
        found = re.match(r"/?((?:@[^/]+/)?[^@/]+)[@/]([^(_]*)", key)
        if not found:
            raise ValueError(f"{key!r} names no package")
        resolution = table(row, "resolution")
        where = " ".join(str(resolution[part]) for part in ("tarball", "repo", "commit") if part in resolution)
        version = table(row).get("version", found[2])
        yield Pin(f"npm:{table(row).get('name', found[1])}", str(version), where, "directory" in resolution)


def _yarn(text: str) -> Iterator[Pin]:
    """Yarn 1's own format and the later YAML have the same blocks."""
    for head, body in re.findall(r"(?m)^([^#\s].*):\r?\n((?:[ \t].*\n?)+)", text):
        name = re.match(r'"?(?:(?:@[^/]+/)?[^@]+@npm:(?=@?[^@,]+@))?((?:@[^/]+/)?[^@]+)@', head)
        fields = dict(re.findall(r'(?m)^  (version|resolved|resolution):? "?([^"\r\n]*)', body))
        if name:
            where = fields.get("resolved") or fields.get("resolution", "")
            local = bool(re.search(r"@(workspace|file|link|portal):", head))
            yield Pin(f"npm:{name[1]}", fields.get("version", ""), where, local)
