"""Which of a repository's projects a change can matter to."""

import asyncio
import os
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tdr.languages.diff import LINK
from tdr.languages.identify import is_code, language_of
from tdr.languages.layout import RepositoryLayout
from tdr.languages.paths import is_file_list, is_test_code, role_of
from tdr.workspace.mirror import Mirror
from tdr.workspace.subfolder import TOP, is_within, seen_from

# For `git grep`: a path that starts with "../", or ".." as a whole word. Any kind of file may spell one.
_UPWARD_PATH = r"""(\.\./)+[^]"'`,;:()<>*[:space:][]*|["' :]\.\.(["']|$)"""
_USED_BY_OTHERS = ("source", "manifest", "config")  # the roles of files that can change what a dependant sees

Mention = tuple[str, str]  # a file's path, and words in it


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
    upward, naming = set[Mention](), set[Mention]()
    for commit in commits:
        paths.update(await mirror.files(commit))
        upward |= await _grep(mirror, commit, "--extended-regexp", [_UPWARD_PATH]) | await _links(mirror, commit)
        naming |= await _grep(mirror, commit, "--fixed-strings", words)
    return await asyncio.to_thread(find_reached, layout, paths, touched, upward, naming)


def find_reached(
    layout: RepositoryLayout,
    paths: Collection[str],
    touched: Collection[str],
    upward: Collection[Mention] = (),
    naming: Collection[Mention] = (),
) -> dict[str, Reach]:
    """`upward` are the paths that files spell with "..", and `naming` the mentions of the change's telling names."""
    own: dict[str, list[str]] = {}
    for path in sorted(touched):
        own.setdefault(layout.owner(path), []).append(path)
    targets = _targets(layout, paths, upward)
    from_outside = dict(_readers(layout, touched, targets, naming))
    altered = {root for root, files in own.items() if _alters(root, files)}
    from_outside = dict(_sharers(layout, own)) | from_outside
    from_outside |= _dependants(_used(layout, targets), altered | from_outside.keys())
    reached = {root: Reach(why) for root, why in from_outside.items() if layout.follows_others(root)}
    for root, files in own.items():
        narrowed = () if root in from_outside else tuple(seen_from(root, path) for path in files)
        reached[root] = Reach("the change touches it", narrowed)
    return reached


def _alters(root: str, paths: Collection[str]) -> bool:
    return any(role_of(seen_from(root, path)) in _USED_BY_OTHERS for path in paths)


def _sharers(layout: RepositoryLayout, own: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
    """A folder with no tests, or no manifest, holds projects and what they share. Docs and CI are not shared."""
    for root, files in own.items():
        folder = layout.folders[root]
        shared = [path for path in files if role_of(seen_from(root, path)) not in ("docs", "ci")]
        if folder.has_tests:
            shared = [path for path in shared if not folder.languages and not is_test_code(path)]
        if shared:
            for inner in layout.below(root):
                yield inner, f"{shared[0]} is in no project, and may matter to any"


def _readers(
    layout: RepositoryLayout, touched: Collection[str], targets: Mapping[str, set[str]], naming: Collection[Mention]
) -> Iterator[tuple[str, str]]:
    """The projects that name a changed file of another, or a folder that holds it."""
    named: dict[str, set[str]] = {}
    for reader, word in naming:
        if is_code(reader) or (role_of(reader) == "manifest" and not is_file_list(reader)):
            named.setdefault(_reading_project(layout, reader), set()).add(word)
    for path in sorted(touched, reverse=True):
        owner = layout.owner(path)
        for root in layout.folders.keys() - {owner}:
            words = named.get(root, set())
            by_path = any(is_within(target, path) for target in targets[root] - layout.folders.keys())
            by_name = _is_data(path) and posixpath.basename(path) in words
            by_folder = is_within(root, owner) and posixpath.basename(owner) in words and _alters(owner, [path])
            if by_path or by_name or by_folder:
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
    """Each project, with the others whose code it uses."""
    used = {}
    for root in layout.folders:
        code = [path for path in targets[root] if not _is_data(path) and role_of(path) == "source"]
        used[root] = {*layout.named_by(root), *map(layout.owner, code)} - {root}
    return used


def _targets(layout: RepositoryLayout, paths: Collection[str], upward: Collection[Mention]) -> dict[str, set[str]]:
    """Each project, with the files and folders outside it that it names."""
    places = _places(paths)
    targets: dict[str, set[str]] = {root: set() for root in layout.folders}
    for reader, words in upward:
        root, spelled = _reading_project(layout, reader), words.strip("\"' :")
        if not root:
            continue
        starts = (posixpath.dirname(reader), root)  # a command's path is from where it runs
        readings = [posixpath.normpath(posixpath.join(start, spelled)) for start in starts]
        target = next(filter(None, map(places.get, readings)), root)
        if layout.owner(target) != root:
            targets[root].add(target)
    return targets


def _places(paths: Collection[str]) -> dict[str, str]:
    """Each file and folder, by the ways to name it. An import may leave out the suffix."""
    places = {posixpath.splitext(path)[0]: path for path in paths}
    for path in paths:
        while path and places.get(path) != path:
            places[path] = path
            path = posixpath.dirname(path)
    return places | {TOP: TOP}


def _reading_project(layout: RepositoryLayout, path: str) -> str:
    """The root of the project whose tests may come to read what this file names; empty if there is none."""
    root = layout.owner(path)
    inside = seen_from(root, path)
    is_idle = role_of(inside) in ("docs", "ci") or (layout.is_aside(path) and role_of(inside) != "test")
    return "" if is_idle else root


def _is_data(path: str) -> bool:
    has_suffix = bool(posixpath.splitext(path)[1])
    return has_suffix and not language_of(path) and role_of(path) in ("source", "test")


def _telling_names(layout: RepositoryLayout, touched: Collection[str]) -> set[str]:
    """Code may put a path together from parts. It still spells the name of a data file, or of a folder inside it."""
    roots = set(map(layout.owner, touched)) - {TOP}
    return set(map(posixpath.basename, [*roots, *filter(_is_data, touched)]))


async def _grep(mirror: Mirror, commit: str, syntax: str, patterns: Collection[str]) -> set[Mention]:
    if not patterns:
        return set()
    text = os.fsencode("\n".join(patterns))
    _, output = await mirror.git.raw("grep", "-ozI", syntax, "-f", "-", commit, stdin=text, ok=(0, 1))
    rows = [row.removeprefix(f"{commit}:").partition("\0") for row in set(os.fsdecode(output).split("\n"))]
    return {(path, words) for path, _, words in rows if words}


async def _links(mirror: Mirror, commit: str) -> set[Mention]:
    links = [path for path, entry in (await mirror.files(commit)).items() if entry.mode == LINK]
    return {(path, os.fsdecode(target)) for path, target in (await mirror.read_many(commit, links)).items()}
