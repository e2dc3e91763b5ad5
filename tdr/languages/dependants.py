"""Which of a repository's projects a change can matter to."""

import asyncio
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tdr.languages.identify import is_code, language_of
from tdr.languages.layout import ProjectFolder, RepositoryLayout
from tdr.languages.mentions import Mention, RepositoryMentions, named_outside, reading_project
from tdr.languages.paths import is_test_code, is_test_module, is_test_setup, role_of
from tdr.workspace.mirror import Mirror
from tdr.workspace.subfolder import TOP, is_within, seen_from


@dataclass(frozen=True)
class Reach:
    """How a change reaches one project."""

    why: str  # for people
    touched: tuple[str, ...] = ()  # the project's own changed files; none if something outside it matters too


async def projects_reached(
    layout: RepositoryLayout, mirror: Mirror, commits: Sequence[str], touched: Collection[str]
) -> dict[str, Reach]:
    """By root. What a project uses is read from each commit, so that a change cannot hide a dependant."""
    words = await asyncio.to_thread(_telling_names, layout, touched)
    paths: set[str] = set()
    mentions = RepositoryMentions()
    for commit in commits:
        paths.update(await mirror.files(commit))
        await mentions.add_from(mirror, commit, words)
    return await asyncio.to_thread(find_reached, layout, paths, touched, mentions)


def find_reached(
    layout: RepositoryLayout, paths: Collection[str], touched: Collection[str], mentions: RepositoryMentions
) -> dict[str, Reach]:
    own: dict[str, list[str]] = {}
    for path in sorted(touched):
        own.setdefault(layout.owner(path), []).append(path)
    targets = named_outside(layout, paths, mentions)
    from_outside = dict(_readers(layout, touched, targets, mentions.names))
    altered = {layout.owner(path) for path in touched if _matters_to_dependants(layout, path)}
    from_outside = dict(_sharers(layout, own)) | from_outside
    from_outside |= _dependants(_used(layout, targets), altered | from_outside.keys())
    reached = {root: Reach(why) for root, why in from_outside.items() if layout.follows_others(root)}
    for root, files in own.items():
        narrowed = () if root in from_outside else tuple(seen_from(root, path) for path in files)
        reached[root] = Reach("the change touches it", narrowed)
    return reached


def _matters_to_dependants(layout: RepositoryLayout, path: str) -> bool:
    """They may use its helpers for tests. A document that lies among its code may be a template."""
    inside = seen_from(layout.owner(path), path)
    match role_of(inside):
        case "test":
            return is_code(path) and not is_test_module(inside) and not is_test_setup(inside)
        case "docs":
            return "/" in inside and not layout.is_aside(path)
        case role:
            return role in ("source", "manifest", "config")


def _sharers(layout: RepositoryLayout, own: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
    """The projects inside a folder whose changed files they may share."""
    for root, files in own.items():
        for inner in layout.below(root):
            shared = [path for path in files if _is_shared(path, layout.folders[root], layout.folders[inner])]
            if shared:
                yield inner, f"{shared[0]} lies above it, and may matter to it"


def _is_shared(path: str, outer: ProjectFolder, inner: ProjectFolder) -> bool:
    """A folder with no tests, or no manifest, only holds projects. And tools look upwards for their settings."""
    inside = seen_from(outer.root, path)
    if role_of(inside) in ("docs", "ci"):
        return False
    if not outer.has_tests or not (outer.languages or is_test_code(path)):
        return True
    is_settings = role_of(inside) in ("manifest", "config") or is_test_setup(inside)
    is_above = is_within(posixpath.dirname(path) or TOP, inner.root)
    return is_settings and is_above and bool(not outer.languages or outer.languages & inner.languages)


def _readers(
    layout: RepositoryLayout, touched: Collection[str], targets: Mapping[str, set[str]], naming: Collection[Mention]
) -> Iterator[tuple[str, str]]:
    """The projects that name a changed file of another, or a folder that holds it."""
    named: dict[str, set[str]] = {}
    for reader, word in naming:
        if is_code(reader) or role_of(reader) == "manifest":
            named.setdefault(reading_project(layout, reader), set()).add(word)
    for path in sorted(touched, reverse=True):
        owner = layout.owner(path)
        for root in layout.folders.keys() - {owner}:
            words = named.get(root, set())
            by_path = any(is_within(target, path) for target in targets[root] - layout.folders.keys())
            by_name = _is_data(path) and posixpath.basename(path) in words
            by_folder = is_within(root, owner) and posixpath.basename(owner) in words
            if by_path or by_name or (by_folder and _matters_to_dependants(layout, path)):
                yield root, f"it may read {path}"


def _dependants(used: Mapping[str, set[str]], altered: set[str]) -> dict[str, str]:
    """Also those that depend on them through others."""
    found: dict[str, str] = {}
    waiting = sorted(altered)
    for library in waiting:  # grows
        for root in used.keys() - found.keys():
            if library in used[root]:
                found[root] = f"it depends on {library}"
                waiting.append(root)
    return found


def _used(layout: RepositoryLayout, targets: Mapping[str, set[str]]) -> dict[str, set[str]]:
    """Each project, with the others whose code it uses. Files that are in no project count one by one."""
    used = {}
    for root in layout.folders:
        code = [path for path in targets[root] if not _is_data(path) and role_of(path) == "source"]
        inside = [inner for path in code if path not in layout.folders for inner in layout.below(path)]
        owners = [owner for owner in map(layout.owner, code) if layout.folders[owner].languages]
        used[root] = {*layout.named_by(root), *owners, *inside} - {root}
    return used


def _is_data(path: str) -> bool:
    has_suffix = bool(posixpath.splitext(path)[1])
    return has_suffix and not language_of(path) and role_of(path) in ("source", "test")


def _telling_names(layout: RepositoryLayout, touched: Collection[str]) -> set[str]:
    """Code may put a path together from parts. It still spells the name of a data file, or of a folder inside it."""
    roots = set(map(layout.owner, touched)) - {TOP}
    return set(map(posixpath.basename, [*roots, *filter(_is_data, touched)]))
