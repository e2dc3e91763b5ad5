"""The files and folders that each project of a repository names outside itself, by a path or an import.

This errs towards too many: a wrong guess costs a run of some tests, and a miss lets a broken one pass.
"""

import asyncio
import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from tdr.languages.diff import LINK
from tdr.languages.identify import language_of
from tdr.languages.layout import RepositoryLayout, folders_above, parts_by_language
from tdr.languages.paths import is_file_list, role_of
from tdr.workspace.mirror import Mirror
from tdr.workspace.subfolder import TOP, in_repository, is_within, seen_from

# For `git grep`, in any kind of file.
_UPWARD_PATH = r"""(\.\./)+[^]"'`,;:()<>*[:space:][]*|["' :]\.\.(["']|$)"""  # ../lib, or .. as a whole word
_QUOTED_PATH = r"""(["'`]|\}/)[[:alnum:]_.@-]+/[[:alnum:]_./@-]*"""  # "libs/core", or {top}/libs/core
_PATH_IN_PARTS = r"""(/ ?["']|([Jj]oin|joinpath|resolve|Path)\(|["']\.\.["'])[^;]*"""  # top / "libs" / "core"
_PART = re.compile(r"""["'`]/?([\w.-][\w./-]*)(?=["'`])""")

Mention = tuple[str, str]  # a file's path, and words in it


@dataclass(frozen=True)
class RepositoryMentions:
    paths: set[Mention] = field(default_factory=set)  # one that starts with a dot is surely a path
    imports: set[Mention] = field(default_factory=set)  # as paths, with no suffix
    names: set[Mention] = field(default_factory=set)  # of those that were asked for

    async def add_from(self, mirror: Mirror, commit: str, names: Collection[str]) -> None:
        spelled = await _grep(mirror, commit, [_UPWARD_PATH], "--extended-regexp")
        spelled |= await _grep(mirror, commit, [_QUOTED_PATH], "--extended-regexp")  # both at once take far longer
        in_parts = await _grep(mirror, commit, [_PATH_IN_PARTS], "--extended-regexp")
        self.paths.update(await asyncio.to_thread(set, _paths_in(spelled, in_parts)), await _links(mirror, commit))
        patterns = [part.import_line for part in parts_by_language().values() if part.import_line]
        lines = await _grep(mirror, commit, patterns, "--extended-regexp")
        self.imports.update(await asyncio.to_thread(set, _imports_in(lines)))
        self.names.update(await _grep(mirror, commit, names, "--fixed-strings", "--word-regexp"))


def named_outside(
    layout: RepositoryLayout, paths: Collection[str], mentions: RepositoryMentions
) -> dict[str, set[str]]:
    """By root. What a file names counts also for a project that names that file, as with shared settings."""
    by_file: dict[str, set[str]] = {}
    for reader, target in (*_by_paths(layout, paths, mentions.paths), *_by_imports(layout, paths, mentions.imports)):
        by_file.setdefault(reader, set()).add(target)
    direct: dict[str, set[str]] = {root: set() for root in layout.folders}
    for reader, targets in list(by_file.items()):
        root = reading_project(layout, reader)
        if root:
            direct[root] |= targets
        if root and not layout.folders[root].languages:  # shared code, which a project may name by its folder
            for folder in set(folders_above(reader)) - {TOP}:
                by_file.setdefault(folder, set()).update(targets)
    return {root: _outside(root, _followed(targets, by_file), layout) for root, targets in direct.items()}


def reading_project(layout: RepositoryLayout, path: str) -> str:
    """The root of the project whose tests may come to read what this file names; empty if there is none."""
    root = layout.owner(path)
    role = role_of(seen_from(root, path))
    is_idle = role in ("docs", "ci") or is_file_list(path) or (layout.is_aside(path) and role != "test")
    return "" if is_idle else root


def _followed(targets: set[str], by_file: Mapping[str, set[str]]) -> set[str]:
    found, waiting = set(targets), list(targets)
    for target in waiting:  # grows
        if role_of(target) != "docs":
            further = by_file.get(target, set()) - found
            found |= further
            waiting += further
    return found


def _outside(root: str, targets: set[str], layout: RepositoryLayout) -> set[str]:
    return {target for target in targets if layout.owner(target) != root}


def _by_paths(layout: RepositoryLayout, paths: Collection[str], mentions: Collection[Mention]) -> Iterator[Mention]:
    places = _places(paths)
    roots = {reader: layout.owner(reader) for reader in dict(mentions)}
    for reader, spelled in mentions:
        readings = _readings(spelled, posixpath.dirname(reader), roots[reader])
        target = next(filter(None, map(places.get, readings)), "")
        is_a_project = target in layout.folders and layout.folders[target].languages
        if target and (is_a_project or spelled.strip("./")):  # dots alone are a step on the way to something else
            yield reader, target


def _readings(spelled: str, folder: str, root: str) -> Iterator[str]:
    """The likeliest first. A command's path is from where it runs, and code may first find its way to the top."""
    starts = [folder, root]
    if not spelled.startswith(".."):
        starts += folders_above(root)
    attempts = [spelled]
    if spelled.startswith("."):  # git may lack its end, which is built, or filled in by the code
        attempts += [shorter for shorter in folders_above(spelled) if shorter.strip("./")]
    for attempt in attempts:
        yield from (posixpath.normpath(posixpath.join(start, attempt)) for start in starts)


def _by_imports(layout: RepositoryLayout, paths: Collection[str], mentions: Collection[Mention]) -> Iterator[Mention]:
    """An environment may offer any project's modules, declared or not. A project's own come first."""
    modules = _modules(layout, paths)
    roots = {reader: layout.owner(reader) for reader in dict(mentions)}
    for reader, name in mentions:
        offered = modules.get(name, {})
        own = [path for path, root in offered.items() if root == roots[reader]]
        yield from ((reader, path) for path in own or offered)


def _modules(layout: RepositoryLayout, paths: Collection[str]) -> dict[str, dict[str, str]]:
    """By each name that an import may have for them, the files and folders, with their projects' roots."""
    modules: dict[str, dict[str, str]] = {}
    for language, part in parts_by_language().items():
        code = [path for path in paths if part.import_roots and language_of(path) is language]
        for name, path in _places(code).items():
            owner = layout.owner(path)
            for start in _import_starts(layout, path, part.import_roots):
                modules.setdefault(name.removeprefix(f"{start}/"), {})[path] = owner
    return modules


def _import_starts(layout: RepositoryLayout, path: str, import_roots: Collection[str]) -> list[str]:
    starts = [in_repository(folder.root, start) for folder in layout.around(path) for start in import_roots]
    return [start for start in starts if is_within(start, path)]


def _places(paths: Collection[str]) -> dict[str, str]:
    """Each file and folder, by the ways to name it. An import may leave out the suffix."""
    places = {posixpath.splitext(path)[0]: path for path in paths}
    for path in paths:
        while path and places.get(path) != path:
            places[path] = path
            path = posixpath.dirname(path)
    return places | {TOP: TOP}


def _paths_in(spelled: Collection[Mention], in_parts: Collection[Mention]) -> Iterator[Mention]:
    for reader, words in spelled:
        yield reader, words.strip("\"'` :}/")
    for reader, line in in_parts:
        parts = [part for part in _PART.findall(line) if part.strip("./")]
        if parts:
            yield reader, posixpath.join(".", *parts)


def _imports_in(lines: Collection[Mention]) -> Iterator[Mention]:
    parts = parts_by_language()
    for reader, line in lines:
        language = language_of(reader)
        if language in parts:
            yield from ((reader, name) for name in parts[language].imported(line))


async def _grep(mirror: Mirror, commit: str, patterns: Collection[str], *options: str) -> set[Mention]:
    if not patterns:
        return set()
    text = os.fsencode("\n".join(patterns))
    _, output = await mirror.git.raw("grep", "-ozI", *options, "-f", "-", commit, stdin=text, ok=(0, 1))
    return await asyncio.to_thread(_rows, output, commit)


def _rows(output: bytes, commit: str) -> set[Mention]:
    rows = [row.removeprefix(f"{commit}:").partition("\0") for row in set(os.fsdecode(output).split("\n"))]
    return {(path, words) for path, _, words in rows if words}


async def _links(mirror: Mirror, commit: str) -> set[Mention]:
    links = [path for path, entry in (await mirror.files(commit)).items() if entry.mode == LINK]
    return {(path, os.fsdecode(target)) for path, target in (await mirror.read_many(commit, links)).items()}
