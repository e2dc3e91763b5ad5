"""Which versions of Node a project asks for. Only a need for a newer one than the machine's counts."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.environments.version_ranges import in_range, range_alternatives
from tdr.languages.javascript.environment import locks
from tdr.languages.javascript.environment.managers import NodeManager, dev_engines

VERSION_FILES = (".nvmrc", ".node-version")


class Firmness(IntEnum):
    WISH = 1  # what its authors use
    CLAIM = 2  # `engines`: the tests may pass without it, but their failures show nothing
    FIRM = 3  # the package manager does not run without it


@dataclass(frozen=True)
class NodeNeed:
    who: str  # for people
    versions: str
    firmness: Firmness = Firmness.CLAIM


@dataclass(frozen=True)
class NewerNode:
    least: Version
    need: NodeNeed

    @property
    def conda_requirement(self) -> str:
        """Up to the nearest line with long-term support, as odd ones are soon given up."""
        line = self.least.major + self.least.major % 2
        return f"nodejs>={self.least},<{line + 1}"


def of_project(manifests: TextFiles) -> list[NodeNeed]:
    """All that is known before an install."""
    needs = [of_package("package.json", manifests.json("package.json"))]
    needs += [*_for_development(manifests), *_pinned(manifests)]
    lock = NodeManager.of(manifests).lock
    with suppress(ValueError):  # the install will say what is wrong with it
        needs += [NodeNeed(*row) for row in locks.node_versions(lock, manifests.text(lock))]
    return needs


def of_package(name: str, package_json: Json, firmness: Firmness = Firmness.CLAIM) -> NodeNeed:
    return NodeNeed(name, str(table_at(package_json, "engines").get("node", "")), firmness)


def newer_than(version: str, needs: Iterable[NodeNeed]) -> list[NewerNode]:
    """For each need that this version is too old for. The firmest come first, and of those the highest."""
    distinct = {(need.versions, need.firmness): need for need in reversed(list(needs))}  # the first to ask is named
    unmet = [need for need in distinct.values() if in_range(version, need.versions) is False]
    wanted = []
    for need in unmet:
        above = [floor for floor in _floors(need.versions) if floor > Version(version)]
        if above:
            wanted.append(NewerNode(min(above), need))
    return sorted(wanted, key=lambda each: (each.need.firmness, each.least), reverse=True)


def _for_development(manifests: TextFiles) -> Iterator[NodeNeed]:
    """npm refuses to run without these, unless it is told only to warn."""
    for engine in dev_engines(manifests, "runtime"):
        if engine.get("name") == "node":
            is_firm = engine.get("onFail") not in ("warn", "ignore")
            yield NodeNeed("package.json", engine.get("version", ""), Firmness.FIRM if is_firm else Firmness.WISH)


def _pinned(manifests: TextFiles) -> Iterator[NodeNeed]:
    """A version manager's pin says what its authors use, so any release of that line or a later one will do."""
    pins = {path: manifests.text(path) for path in VERSION_FILES}
    pins["package.json"] = str(table_at(manifests.json("package.json"), "volta").get("node", ""))
    for path, text in pins.items():
        major = text.strip().removeprefix("v").partition(".")[0]
        if major.isdecimal():  # an alias such as `lts/*` names no version
            yield NodeNeed(path, f">={major}", Firmness.WISH)


def _floors(versions: str) -> Iterator[Version]:
    """The lowest version of each of a range's alternatives."""
    for alternative in range_alternatives(versions) or ():
        for bound in SpecifierSet(alternative):
            if bound.operator in (">=", ">", "=="):
                yield Version(bound.version.removesuffix(".*"))
