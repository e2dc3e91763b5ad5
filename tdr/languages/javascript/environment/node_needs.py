"""Which versions of Node a project asks for. Only a need for a newer one than the machine's counts."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.environments.version_ranges import in_range, range_alternatives
from tdr.languages.javascript.environment import locks
from tdr.languages.javascript.environment.managers import NodeManager, dev_engines

VERSION_FILES = (".nvmrc", ".node-version")


@dataclass(frozen=True)
class NodeNeed:
    who: str  # for people
    versions: str


@dataclass(frozen=True)
class NewerNode:
    least: Version
    need: NodeNeed  # that asks for the most

    @property
    def to_fetch(self) -> str:
        """The nearest line with long-term support, as odd ones are soon given up."""
        if self.least.major % 2:
            return f"^{self.least.major + 1}"
        return f"^{self.least}"


def of_project(manifests: TextFiles) -> list[NodeNeed]:
    """All that is known before an install."""
    needs = [of_package("package.json", manifests.json("package.json"))]
    for engine in dev_engines(manifests, "runtime"):
        if engine.get("name") == "node":
            needs.append(NodeNeed("package.json", engine.get("version", "")))
    needs += _pinned(manifests)
    lock = NodeManager.of(manifests).lock
    with suppress(ValueError):  # the install will say what is wrong with it
        needs += [NodeNeed(*row) for row in locks.node_versions(lock, manifests.text(lock))]
    return needs


def of_package(name: str, package_json: Json) -> NodeNeed:
    return NodeNeed(name, str(table_at(package_json, "engines").get("node", "")))


def newer_than(version: str, needs: Iterable[NodeNeed]) -> NewerNode | None:
    """None if that version will do."""
    by_versions = {need.versions: need for need in reversed(list(needs))}  # the first to ask is the one to name
    unmet = [need for need in by_versions.values() if in_range(version, need.versions) is False]
    wanted = []
    for need in unmet:
        above = [floor for floor in _floors(need.versions) if floor > Version(version)]
        if above:
            wanted.append(NewerNode(min(above), need))
    return max(wanted, key=lambda each: each.least, default=None)


def _pinned(manifests: TextFiles) -> Iterator[NodeNeed]:
    """A version manager's pin says what its authors use, so any release of that line or a later one will do."""
    pins = {path: manifests.text(path) for path in VERSION_FILES}
    pins["package.json"] = str(table_at(manifests.json("package.json"), "volta").get("node", ""))
    for path, text in pins.items():
        major = text.strip().removeprefix("v").partition(".")[0]
        if major.isdecimal():  # an alias such as `lts/*` names no version
            yield NodeNeed(path, f">={major}")


def _floors(versions: str) -> Iterator[Version]:
    """The lowest version of each of a range's alternatives."""
    for alternative in range_alternatives(versions) or ():
        for bound in SpecifierSet(alternative):
            if bound.operator in (">=", ">", "=="):
                yield Version(bound.version.removesuffix(".*"))
