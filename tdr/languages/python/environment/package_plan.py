"""Which of a project's own packages must be installed, given what the user's environment and TDR's tools have."""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from tdr.errors import EnvironmentFault
from tdr.languages.environments.file_strings import keys_and_strings
from tdr.languages.environments.install_faults import printable
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.version_ranges import within
from tdr.languages.paths import is_test_path
from tdr.languages.python.environment import managers, sources
from tdr.languages.python.environment.installer import BuiltVenv, PythonInstaller
from tdr.languages.python.environment.manifests import Group, PythonManifests
from tdr.languages.python.environment.missing import package_providing
from tdr.languages.python.environment.package_install import PackageInstall
from tdr.languages.python.environment.packages import Packages, read_if_present
from tdr.languages.python.environment.requirement_files import Requirements
from tdr.languages.python.environment.versions import (
    applies,
    canonical_name,
    compatible,
    parse_requirement,
    same_version,
    satisfied,
)
from tdr.languages.python.import_scan import skim_modules
from tdr.text import one_line

_GIT_REVISION = re.compile(r"\b[0-9a-f]{40}\b")
_EDITABLE = re.compile(r"^(-e|--editable)[ =]*")
_AROUND_ADDRESS = re.compile(r"^\w+\+|//[^/@]+@|#.*|\[.*")  # "git+", a login, a fragment, extras
_imports_of_blob: dict[str, set[str]] = {}


@dataclass(frozen=True)
class PackagePlan:
    installer: PythonInstaller
    needs: Requirements
    groups: Sequence[Group]
    approved: Sequence[str]
    imported: Collection[str]  # the declared packages that tests import
    pins: frozenset[Pin]

    @staticmethod
    async def make(
        installer: PythonInstaller,
        built: list[str] | None,
        approved: Sequence[str],
        declared: Collection[str],
        python: str,
    ) -> "PackagePlan":
        imported = await _imported_by_tests(installer, declared)
        return await asyncio.to_thread(_plan, installer, built, approved, imported, python)

    async def install(self, theirs: Packages, supplied: Packages) -> BuiltVenv | None:
        """None if the user's packages, or TDR's own tools, are all that it takes."""
        setup = self.installer.settings.setup
        if not theirs.users:
            if not setup and self._tools_are_enough(supplied):
                return None
            return await self._install(self.needs, theirs)
        shortfall = self._shortfall(theirs, supplied)
        wanted = await asyncio.to_thread(self._wanted, theirs, supplied)
        if not (shortfall or wanted or setup):
            return None
        try:
            return await self._install(self._on_top_of(theirs, [*shortfall, *wanted]), theirs)
        except EnvironmentFault as fault:
            if setup:
                raise
            if not shortfall:
                return None  # what is absent shows in `lacks`
            what = one_line(printable(", ".join(shortfall)), 200)
            raise type(fault)(f"Your environment does not have what the commit asks for ({what}). {fault}") from None

    def against_lock(self, packages: Packages) -> dict[str, str]:
        """The installed packages that are not as the lock file has them, each with the version that it pins."""
        versions, origins = packages.versions(), packages.origins()
        pins = [pin for pin in self.pins if pin.name in versions and not pin.local]
        right = {pin.name for pin in pins if _is_as_pinned(pin, versions[pin.name], origins.get(pin.name, ""))}
        return {pin.name: pin.version for pin in sorted(pins, key=repr) if pin.name not in right}

    def refuse_substitutes(self, failed: Sequence[str], versions: Mapping[str, str]) -> None:
        """A package that could not be installed may be absent. Another copy of it must not be there in its place."""
        for line in failed:
            name = canonical_name(line)
            if name not in versions:
                continue
            locked = [pin.version for pin in self.pins if pin.name == name]
            if satisfied(line, versions) and (not locked or versions[name] in locked):
                continue
            wanted = f"{name} {locked[0]}" if locked else one_line(printable(line.partition(" --hash")[0]), 200)
            raise EnvironmentFault(
                f"The project asks for {wanted}, which cannot be installed, and {name} {versions[name]} would take its "
                "place. Mend or remove that requirement, then check it with: tdr doctor"
            )

    async def _install(self, needs: Requirements, theirs: Packages) -> BuiltVenv:
        return await PackageInstall(self.installer, needs, self.groups, self.approved, theirs).cached()

    def _tools_are_enough(self, supplied: Packages) -> bool:
        if self._chooses_its_own_copies():
            return False
        versions, lines = supplied.versions(), self.needs.packages
        declared = {canonical_name(line) for line in lines if line not in self.approved}
        if "hypothesis" in declared:  # TDR's copy lacks its pytest plugin
            return False
        lines += [line for line in self.needs.constraints if canonical_name(line) in versions]
        return all(satisfied(line, versions) for line in lines)

    def _chooses_its_own_copies(self) -> bool:
        manifests = self.installer.manifests
        manager = managers.manager_for(manifests)
        if manager and manager.locked:
            return True
        has_sources = self.needs.options or sources.in_tool_tables(manifests) or manifests.tied_to_sources
        return bool(has_sources and self.needs.packages)

    def _shortfall(self, theirs: Packages, supplied: Packages) -> list[str]:
        """What must be installed: the user's environment lacks it, or has it in a version that the commit rules out."""
        versions, origins = supplied.versions() | theirs.versions(), theirs.origins()
        present = [line for line in self.needs.optional + self.needs.constraints if canonical_name(line) in versions]
        lines = self.needs.required + present
        found = [line for line in lines if not _is_met(line, versions, origins)]
        found += [line for line in self.approved if not satisfied(line, versions) and line not in found]
        return found + self._off_lock(theirs, supplied, lines)

    def _off_lock(self, theirs: Packages, supplied: Packages, lines: Sequence[str]) -> list[str]:
        from_tools = set(map(canonical_name, lines)) - theirs.versions().keys()
        stale = {name: version for name, version in self.against_lock(supplied).items() if name in from_tools}
        stale |= self.against_lock(theirs)
        return [f"{name}=={version}" for name, version in stale.items()]

    def _wanted(self, theirs: Packages, supplied: Packages) -> list[str]:
        """Optional packages that tests import, or that tasks added since the checkout. The user left out the rest."""
        checkout, words = self.installer.checkout, set[str]()
        if checkout:
            for path in self.installer.manifests.contents:
                strings = keys_and_strings(path, read_if_present(checkout / path))
                words.update(re.findall(r"[\w.-]+", " ".join(strings)))
        left_out = set(map(canonical_name, words)).difference(self.imported)
        unwanted = left_out.union(theirs.versions(), supplied.versions())
        return [
            line for line in self.needs.optional if parse_requirement(line) and canonical_name(line) not in unwanted
        ]

    def _on_top_of(self, theirs: Packages, lines: Sequence[str]) -> Requirements:
        """Every pin stays in force, while only these lines are asked for."""
        needs, versions, origins = self.needs, theirs.versions(), theirs.origins()
        is_asked = set(lines).__contains__
        met = {line for line in needs.packages if parse_requirement(line) and _is_met(line, versions, origins)}
        is_kept = met.difference(lines).__contains__
        required = [*filter(is_asked, needs.required), *map(canonical_name, filter(is_asked, needs.constraints))]
        optional = [*filter(is_kept, needs.optional), *filter(is_asked, needs.optional)]
        kept = list(map(_as_constraint, filter(is_kept, needs.required)))
        constraints = needs.constraints + kept + _held_in_place(theirs, required + optional)
        return Requirements(required, optional, constraints, needs.options)


def _plan(
    installer: PythonInstaller, built: list[str] | None, approved: Sequence[str], imported: set[str], python: str
) -> PackagePlan:
    def applying(lines: list[str]) -> list[str]:
        return [line for line in lines if applies(line, python)]

    manifests, manager = installer.manifests, managers.manager_for(installer.manifests)
    also = imported.union(map(canonical_name, approved))
    listed = manifests.requirements(built, also)
    needs = Requirements(
        applying(listed.required), applying(listed.optional), applying(listed.constraints), listed.options
    )
    groups = _groups_for(manifests, built, also - set(map(canonical_name, needs.required)))
    pins: frozenset[Pin] = frozenset()
    if manager:
        pins = manager.pins
    else:
        needs.required.extend(f"-e ./{folder}" for folder in manifests.members.values())
    return PackagePlan(installer, _with_approved(needs, approved), groups, approved, imported, pins)


def _groups_for(manifests: PythonManifests, built: list[str] | None, packages: set[str]) -> list[Group]:
    """Those for development, and one for each of the packages that they leave out."""
    groups = manifests.development_groups(built)
    covered = {canonical_name(line) for group in groups for line in group.lines}
    for name in sorted(packages - covered):
        group = manifests.smallest_group_with(name, built)
        if group and group not in groups:
            groups.append(group)
    return groups


def _with_approved(needs: Requirements, approved: Sequence[str]) -> Requirements:
    """An approved version replaces only a pin that rules it out, and never a path or a URL."""

    def stays(line: str) -> bool:
        return all(compatible(line, new) for new in approved if canonical_name(new) == canonical_name(line))

    names = set(map(canonical_name, approved))
    promoted = [line for line in needs.optional if canonical_name(line) in names]
    required = [*filter(stays, needs.required + promoted), *approved]
    optional = [line for line in needs.optional if canonical_name(line) not in names]
    return Requirements(required, optional, list(filter(stays, needs.constraints)), needs.options)


def _is_as_pinned(pin: Pin, version: str, origin: str) -> bool:
    revisions = _GIT_REVISION.findall(pin.source)
    if revisions and revisions[-1] not in origin:
        return False
    return not pin.version or same_version(pin.version, version)


def _is_met(line: str, versions: Mapping[str, str], origins: Mapping[str, str]) -> bool:
    wanted, name = parse_requirement(line), canonical_name(line)
    if wanted is None:
        return any(_came_from(_EDITABLE.sub("", line), record) for record in origins.values())
    if wanted.url:
        return name in origins and _came_from(wanted.url, origins[name])
    return name in versions and within(versions[name], wanted.specifier)


def _came_from(place: str, record: str) -> bool:
    """By the last two parts of the path or URL, and its revision."""
    address, _, revision = _AROUND_ADDRESS.sub("", place).partition("@")
    parts = address.removesuffix(".git").rstrip("/").split("/")
    tail = "/".join(parts[-2:]).lstrip("./")
    return unquote(tail) in unquote(record) and revision in record


def _as_constraint(line: str) -> str:
    wanted = parse_requirement(line)
    return f"{wanted.name}{wanted.specifier}" if wanted else line


def _held_in_place(theirs: Packages, lines: Sequence[str]) -> list[str]:
    """Constraints that keep an index from replacing what the user installed from a path, a URL or git."""
    by_url = {canonical_name(wanted.name) for wanted in filter(None, map(parse_requirement, lines)) if wanted.url}
    versions = theirs.versions()
    return [f"{name}=={versions[name]}" for name in theirs.origins() if name not in by_url]


async def _imported_by_tests(installer: PythonInstaller, declared: Collection[str]) -> set[str]:
    if not declared:
        return set()
    sources = [path for path in installer.files if path.endswith(".py")]
    blobs = {path: installer.files[path].id for path in filter(is_test_path, sources)}
    unread = [path for path, blob in blobs.items() if blob not in _imports_of_blob]
    contents = await installer.mirror.read_many(installer.commit, unread)
    own = {part.removesuffix(".py") for path in sources for part in path.split("/")[:2]}
    return await asyncio.to_thread(_providers, blobs, contents, own, declared)


def _providers(
    blobs: Mapping[str, str], contents: Mapping[str, bytes], own: set[str], declared: Collection[str]
) -> set[str]:
    for path, content in contents.items():
        _imports_of_blob[blobs[path]] = skim_modules(content)
    modules = {module for blob in blobs.values() for module in _imports_of_blob.get(blob, ())}
    foreign = [module for module in modules if module.partition(".")[0] not in own or module in declared]
    return {package_providing(module, declared) for module in foreign} - {""}
