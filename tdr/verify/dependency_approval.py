"""What a change's manifests add, and which of that lacks approval."""

import asyncio
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tdr.encoding import decode
from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.logins import without_url_logins
from tdr.languages.manifests import dependencies_in, included_names, is_lock_file, part_for
from tdr.languages.parts.dependencies import Dependencies
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import role_of
from tdr.languages.shared.manifest_tables import Dependency
from tdr.text import one_line

# Nothing is installed from a manifest here. One in a template may well be, so this is narrower than `is_sample`.
_FIXTURES = PathGlobs(("{*(_)fixtures*(_),testdata,test_data}/**",))
_SEPARATORS_AS_DASHES = str.maketrans("_.", "--")


@dataclass
class ManifestReview:
    files: list[FileDiff] = field(default_factory=list)  # the changed manifests, lock files included
    findings: list[Finding] = field(default_factory=list)  # about those that are not lock files
    added: set[Dependency] = field(default_factory=set)
    packages: dict[Dependencies, set[Dependency]] = field(default_factory=dict)  # of those, the ones with a name


async def review_manifests(change: Change, approved: Sequence[str]) -> ManifestReview:
    """`approved` are the requirements that a person has allowed."""
    files = [file for file in change.files if _may_be_manifest(file)]
    if not files:
        return ManifestReview()
    paths = [path for path in await change.mirror.files(change.base) if role_of(path) == "manifest"]
    contents = await change.mirror.read_many(change.base, paths)
    before = {path: decode(content) for path, content in contents.items()}
    return await asyncio.to_thread(_review, change, files, before, approved)


def unapproved(dependency: Dependency, file: FileDiff) -> Finding:
    line = _line_of(dependency, file.new_text)
    shown = one_line(without_url_logins(dependency.text), 200)
    if dependency.name:
        return Finding(
            f"{file.path}:{line} asks for {shown}, which was not approved. Do without it, or ask for approval.",
            kind="unapproved_dependency",
            path=file.path,
            line=line,
            subject=shown,
            dependency=dependency.text,
        )
    return Finding(
        f"{file.path}:{line} installs from {shown}, which only unprotecting that file approves.",
        kind="unapproved_source",
        path=file.path,
        line=line,
        subject=shown,
        protected=(file.path,),
    )


def sort_dependencies(dependencies: Iterable[Dependency]) -> list[Dependency]:
    return sorted(dependencies, key=lambda dependency: dependency.text)


def _may_be_manifest(file: FileDiff) -> bool:
    """A plain file is one too, if a manifest includes it."""
    if file.new is None or _FIXTURES.match(file.path):
        return False
    return file.role == "manifest" or (role_of(file.path) == "source" and part_for(file.path) is not None)


def _review(
    change: Change, candidates: list[FileDiff], before: Mapping[str, str], approved: Sequence[str]
) -> ManifestReview:
    review = ManifestReview(_manifests_among(candidates, before))
    known = _known_dependencies({**before, **{file.path: file.old_text for file in review.files}})
    for file in review.files:
        if is_lock_file(file.path):
            continue
        try:
            added = dependencies_in(file.path, file.new_text) - known
        except ValueError as error:
            message = f"{file.path} cannot be read: {one_line(str(error))}"
            review.findings.append(Finding(message, kind="unreadable_manifest", path=file.path))
            continue
        review.added |= added
        part = part_for(file.path)
        named = {dependency for dependency in added if dependency.name}
        if part and part.advisories and named:
            review.packages.setdefault(part, set()).update(named)
        if not change.unprotected(file.path):
            lacking = added - _allowed(added, file, approved)
            review.findings += [unapproved(dependency, file) for dependency in sort_dependencies(lacking)]
    return review


def _manifests_among(files: list[FileDiff], before: Mapping[str, str]) -> list[FileDiff]:
    after = [(file.path, file.new_text) for file in files if file.role == "manifest"]
    included: set[str] = set()
    for path, text in [*before.items(), *after]:
        included |= included_names(path, text)
    return [file for file in files if file.role == "manifest" or posixpath.basename(file.path) in included]


def _known_dependencies(texts: Mapping[str, str]) -> set[Dependency]:
    known: set[Dependency] = set()
    for path, text in texts.items():
        with suppress(ValueError):  # then all that it asks for counts as new
            known |= dependencies_in(path, text)
    return known


def _allowed(added: set[Dependency], file: FileDiff, approved: Sequence[str]) -> set[Dependency]:
    part = part_for(file.path)
    if part is None:
        return set()
    free = part.edits.added_tools(file)
    if not file.old:
        free |= part.manifests.standard_packages
    allowed = {dependency for dependency in added if dependency.name in free}
    for approval in approved:
        allowed.update(dependency for dependency in added if part.manifests.approves(approval, dependency))
    return allowed


def _line_of(dependency: Dependency, text: str) -> int:
    """The first that names it, or else 1."""
    word = dependency.name.rpartition(":")[2] or dependency.text.partition(" = ")[0]
    folded = text.lower().translate(_SEPARATORS_AS_DASHES)
    start = folded.find(word.lower().translate(_SEPARATORS_AS_DASHES))
    return folded.count("\n", 0, max(start, 0)) + 1
