"""A workspace's packages and their targets, as `cargo metadata` gives them."""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tdr.documents import Json
from tdr.encoding import decode
from tdr.languages.environments.tables import parse_json_table, table_at, tables, toml
from tdr.languages.parts.runner import read_report
from tdr.languages.rust.manifests import MANIFEST

METADATA = ("cargo", "metadata", "--format-version=1", "--no-deps")
_KINDS = ("bin", "test", "example", "bench", "custom-build")  # any other is a library's


@dataclass(frozen=True)
class CargoTarget:
    """One crate that a package builds."""

    name: str
    kind: str  # "lib", or one of `_KINDS`
    root: str  # its first file, from the workspace's folder
    is_tested: bool
    has_examples: bool  # Cargo runs those in its doc comments
    has_harness: bool  # else it is a program that tests in its own way
    needs_features: bool


@dataclass(frozen=True)
class CargoPackage:
    name: str
    version: str
    folder: str  # from the workspace's; "." for that itself
    targets: tuple[CargoTarget, ...]
    uses: frozenset[str]  # the folders of its dependencies that are given by a path
    further_features: tuple[str, ...]  # those that are off by default
    is_usual: bool  # `default-members` lists it, or there is no such list

    @property
    def spec(self) -> str:
        """For `--package`. A dependency from a registry may have the same name."""
        return f"{self.name}:{self.version}"


def read_packages(metadata: str, root: Path) -> list[CargoPackage]:
    """Nothing if Cargo gave no answer."""
    data = parse_json_table(metadata)
    usual = None
    if "default-members" in table_at(_manifest(root / MANIFEST), "workspace"):
        usual = data.get("workspace_default_members")
    return [_package(each, root, usual is None or each["id"] in usual) for each in tables(data.get("packages"))]


def package_holding(path: str, packages: Iterable[CargoPackage]) -> CargoPackage | None:
    around = [package for package in packages if PurePosixPath(path).is_relative_to(package.folder)]
    return max(around, key=lambda package: len(PurePosixPath(package.folder).parts), default=None)


def packages_to_test(packages: list[CargoPackage], touched: Collection[str]) -> list[CargoPackage]:
    """Those that hold a touched path, and the usual ones that depend on them. In doubt, the usual ones too."""
    holders = {package_holding(path, packages) for path in touched}
    if None in holders or not holders:
        reached = {package.folder for package in packages}
    else:
        reached = _with_dependants({package.folder for package in filter(None, holders)}, packages)
    return [package for package in packages if package in holders or (package.is_usual and package.folder in reached)]


def _with_dependants(folders: set[str], packages: list[CargoPackage]) -> set[str]:
    more = {package.folder for package in packages if package.uses & folders} - folders
    return _with_dependants(folders | more, packages) if more else folders


def package_options(packages: Iterable[CargoPackage]) -> list[str]:
    return [f"--package={package.spec}" for package in packages]


def _package(data: Json, root: Path, is_usual: bool) -> CargoPackage:
    manifest = Path(data["manifest_path"])
    without_harness = set(_without_harness(_manifest(manifest)))
    paths = [dependency["path"] for dependency in data["dependencies"] if dependency.get("path")]
    return CargoPackage(
        name=data["name"],
        version=data["version"],
        folder=os.path.relpath(manifest.parent, root),
        targets=tuple(_target(target, root, without_harness) for target in data["targets"]),
        uses=frozenset(os.path.relpath(path, root) for path in paths),
        further_features=_further_features(data["features"]),
        is_usual=is_usual,
    )


def _target(data: Json, root: Path, without_harness: set[tuple[str, str]]) -> CargoTarget:
    kind = data["kind"][0] if data["kind"][0] in _KINDS else "lib"
    return CargoTarget(
        name=data["name"],
        kind=kind,
        root=posixpath.relpath(data["src_path"], root),
        is_tested=data["test"],
        has_examples=data["doctest"],
        has_harness=without_harness.isdisjoint({(kind, data["name"]), (kind, "")}),
        needs_features=bool(data.get("required-features")),
    )


def _without_harness(manifest: Json) -> Iterator[tuple[str, str]]:
    """Each by its kind and name. A package has one library, which needs no name."""
    if table_at(manifest, "lib").get("harness") is False:
        yield "lib", ""
    for kind in _KINDS:
        yield from ((kind, row["name"]) for row in tables(manifest.get(kind)) if row.get("harness") is False)


def _further_features(features: dict[str, list[str]]) -> tuple[str, ...]:
    on = {"default"}
    for _ in features:
        on |= {other for feature in on for other in features.get(feature, ())}
    return tuple(sorted(features.keys() - on))


def _manifest(file: Path) -> Json:
    return toml(decode(read_report(file)))
