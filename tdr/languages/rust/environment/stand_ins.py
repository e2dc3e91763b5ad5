"""Empty crates, in place of those that Cargo must know of and that the usual tests never use.

With no registry at hand, they let a crate be tested whose outside dependencies are optional, or for its benchmarks.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json
from tdr.languages.environments.tables import strings, tables
from tdr.languages.rust.environment.sources import as_config

_VERSION = re.compile(r"(\d+)(?:\.(\d+))?(?:\.(\d+(?:-[\w.]+)?))?")


@dataclass(frozen=True)
class _StandIn:
    name: str
    version: str
    checksum: str | None = None
    dependencies: Sequence[str] = ()  # as a lock file lists them, so that Cargo leaves that file as it is


def write_stand_ins(home: Path, packages: list[Json], lock: Json) -> list[str]:
    """Gives the names of the crates that the packages ask for. None, if one of these is always needed."""
    asked = [row for package in packages for row in package["dependencies"] if row["source"]]
    crates = _crates_for(asked, lock)
    if any(map(_is_always_needed, asked)) or any("/" in crate.name + crate.version for crate in crates):
        return []
    features = _features_asked_for(packages, asked)
    for crate in crates:
        _write(home / "stand-ins" / f"{crate.name}-{crate.version}", crate, features)
    source = {("source", "crates-io", "replace-with"): "empty", ("source", "empty", "directory"): f"{home}/stand-ins"}
    (home / "config.toml").write_text(as_config(source), "utf-8")
    return sorted({row["name"] for row in asked})


def _is_always_needed(row: Json) -> bool:
    return not (row["optional"] or row["kind"] == "dev" or row["target"])


def _crates_for(asked: list[Json], lock: Json) -> list[_StandIn]:
    crates = [_locked(row) for row in tables(lock.get("package")) if "source" in row]
    locked = {crate.name for crate in crates}
    return crates + [_least(row) for row in asked if row["name"] not in locked]


def _locked(row: Json) -> _StandIn:
    name, version = str(row.get("name")), str(row.get("version"))
    return _StandIn(name, version, row.get("checksum"), strings(row.get("dependencies")))


def _least(row: Json) -> _StandIn:
    found = _VERSION.search(row["req"])
    return _StandIn(row["name"], ".".join(found.groups("0")) if found else "1.0.0")


def _features_asked_for(packages: list[Json], asked: list[Json]) -> set[str]:
    """Of any of the crates."""
    words = [word for package in packages for needs in package["features"].values() for word in needs]
    through_own_features = {word.partition("/")[2] for word in words if "/" in word}
    return through_own_features.union(*(row["features"] for row in asked))


def _write(folder: Path, crate: _StandIn, features: set[str]) -> None:
    lines = ["[package]", f"name = {json.dumps(crate.name)}", f"version = {json.dumps(crate.version)}"]
    lines += ["[lib]", 'path = "lib.rs"', "[features]", *(f"{json.dumps(name)} = []" for name in sorted(features))]
    lines.append("[dependencies]")
    for number, (name, *rest) in enumerate(map(str.split, crate.dependencies)):
        version = f"={rest[0]}" if rest else "*"
        lines.append(f"crate{number} = {{ package = {json.dumps(name)}, version = {json.dumps(version)} }}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "Cargo.toml").write_text("\n".join(lines), "utf-8")
    (folder / "lib.rs").touch()
    (folder / ".cargo-checksum.json").write_text(json.dumps({"files": {}, "package": crate.checksum}))
