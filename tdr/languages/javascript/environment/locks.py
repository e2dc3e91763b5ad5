"""What the lock files of npm, pnpm and Yarn pin."""

import json
import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from tdr.documents import Json
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.tables import table_at, yaml
from tdr.languages.javascript.package_json import PREFIX

_PNPM_KEY = re.compile(r"/?(?P<name>(?:@[^/]+/)?[^@/]+)[@/](?P<version>[^(_]*)")
_YARN_NAME = re.compile(r'"?(?:(?:@[^/]+/)?[^@]+@npm:(?=@?[^@,]+@))?(?P<name>(?:@[^/]+/)?[^@]+)@')  # past any alias
_YARN_LOCAL = ("@workspace:", "@file:", "@link:", "@portal:")


@lru_cache(maxsize=16)
def pins(path: str, text: str) -> frozenset[Pin]:
    """Raises ValueError if the file is broken, or of a kind that is not known."""
    name = posixpath.basename(path)
    if name in ("package-lock.json", "npm-shrinkwrap.json"):
        return frozenset(npm_pins_by_folder(json.loads(text)).values())
    if name == "pnpm-lock.yaml":
        return frozenset(_pins_of_pnpm(text))
    if name == "yarn.lock":
        return frozenset(_pins_of_yarn(text))
    raise ValueError(f"TDR cannot read a {name}")


@lru_cache(maxsize=16)
def node_versions(path: str, text: str) -> tuple[tuple[str, str], ...]:
    """Each package that must be installed, with the versions of Node that it runs on. Yarn's locks do not say."""
    rows: Json = {}
    if path == "pnpm-lock.yaml":
        rows = _packages_of_pnpm(text)
    elif path.endswith(".json"):
        rows = table_at(json.loads(text), "packages")
    found = []
    for key, row in rows.items():
        versions = table_at(row, "engines").get("node")
        if key and versions and not row.keys() & {"optional", "os", "cpu"}:
            found.append((key.rpartition("node_modules/")[2].removeprefix("/"), str(versions)))
    return tuple(found)


def npm_pins_by_folder(lock: Json) -> dict[str, Pin]:
    """By the folder in which npm puts each package."""
    rows = table_at(lock, "packages") or dict(_nested_rows(lock, ""))
    found = {}
    for folder in rows:
        if "node_modules/" in folder:
            row = table_at(rows, folder)
            name = row.get("name") or folder.rpartition("node_modules/")[2]
            version = str(row.get("version", ""))
            found[folder] = Pin(f"{PREFIX}{name}", version, str(row.get("resolved", "")), local="link" in row)
    return found


def _nested_rows(row: Json, folder: str) -> Iterator[tuple[str, Json]]:
    """The first version of package-lock.json is a tree."""
    for name, inner in table_at(row, "dependencies").items():
        yield f"{folder}node_modules/{name}", inner
        yield from _nested_rows(inner, f"{folder}node_modules/{name}/")


@lru_cache(maxsize=4)
def _packages_of_pnpm(text: str) -> Json:
    project = text.rpartition("\n---\n")[2]  # a document before it locks pnpm itself
    return table_at(yaml(project), "packages")


def _pins_of_pnpm(text: str) -> Iterator[Pin]:
    for key, row in _packages_of_pnpm(text).items():
        in_key = _PNPM_KEY.match(key)
        if not in_key:
            raise ValueError(f"{key!r} names no package")
        about = in_key.groupdict() | table_at(row)
        resolution = table_at(row, "resolution")
        source = " ".join(str(resolution[part]) for part in ("tarball", "repo", "commit") if part in resolution)
        yield Pin(f"{PREFIX}{about['name']}", str(about["version"]), source, local="directory" in resolution)


def _pins_of_yarn(text: str) -> Iterator[Pin]:
    for heading, fields in _yarn_blocks(text):
        found = _YARN_NAME.match(heading)
        if found and fields:
            source = fields.get("resolved") or fields.get("resolution", "")
            is_local = any(protocol in heading for protocol in _YARN_LOCAL)
            yield Pin(f"{PREFIX}{found['name']}", fields.get("version", ""), source, is_local)


def _yarn_blocks(text: str) -> list[tuple[str, dict[str, str]]]:
    """Yarn 1's own format and the later YAML both have a heading for each package, and its fields two spaces in."""
    blocks: list[tuple[str, dict[str, str]]] = []
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        if indent == 0 and line.endswith(":") and not line.startswith("#"):
            blocks.append((line.removesuffix(":"), {}))
        elif indent == 2 and blocks:
            key, _, value = line.strip().partition(" ")
            _, fields = blocks[-1]
            fields[key.removesuffix(":")] = value.strip('"')
    return blocks
