"""Which folders of a repository are projects, and which of them each file belongs to."""

import asyncio
import functools
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tdr.languages.environments.tables import TextFiles
from tdr.languages.identify import is_code, language_of
from tdr.languages.language import Language
from tdr.languages.parts.roots import ProjectRoots
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import is_fixture, is_sample, is_test_module, is_test_path, role_of
from tdr.languages.presence import shows_tests
from tdr.languages.registry import languages
from tdr.settings import Settings
from tdr.workspace.mirror import Mirror
from tdr.workspace.subfolder import TOP, in_repository, is_within, seen_from

# Folders whose code is shown, copied or borrowed. A manifest there does not make a project that must pass.
_ASIDE = PathGlobs(
    (
        "{,*[-_]}{example,examples,template,fixture,fixtures,fuzz,bench,benches,benchmark,benchmarks}{,[-_]*}/**",
        "{sample,samples,demo,demos,templates,playground,tutorial,tutorials,cookbook}/**",
        "{doc,docs,documentation,website}/**",
        "{vendor,vendored,third_party,third-party,thirdparty,3rdparty,external,extern,deps}/**",
        "{node_modules,site-packages}/**",
        "{.*,_example*,_vendor,_build,_tools,_site}/**",
    )
)


@dataclass(frozen=True)
class ProjectFolder:
    """The root of a project, or of one in each of several languages."""

    root: str
    languages: frozenset[Language] = frozenset()  # whose markers it has
    has_test_files: bool = True  # that some runner could run

    @property
    def has_tests(self) -> bool:
        """Some languages keep tests in their source files."""
        return self.has_test_files or any(not parts_by_language()[language].needs_tests for language in self.languages)


@dataclass(frozen=True)
class RepositoryLayout:
    """The top folder is always among the `folders`. It holds the files that are in no other."""

    folders: Mapping[str, ProjectFolder] = field(default_factory=lambda: {TOP: ProjectFolder(TOP)})
    markers: Mapping[str, bytes] = field(default_factory=dict)  # what the languages' `roots` parts read, by path
    set_aside: Sequence[str] = ()  # the roots of examples and the like that have tests, and lie in no tested project

    @property
    def is_one_project(self) -> bool:
        """Whether that lies at the top, and is all there is."""
        return len(self.folders) == 1

    def around(self, path: str) -> list[ProjectFolder]:
        """Those that are this path or hold it, innermost first."""
        return [self.folders[root] for root in (path, *folders_above(path)) if root in self.folders]

    def owner(self, path: str) -> str:
        """The root of the innermost folder. Code belongs to the innermost of its own language, if there is one."""
        around, language = self.around(path), language_of(path)
        if is_test_path(path) and not is_test_module(path):  # a sample in any language is its tests'
            return around[0].root
        own = [folder for folder in around if language in folder.languages and folder.has_tests]
        if not own or language in around[0].languages:
            return around[0].root
        return own[0].root

    def is_aside(self, path: str) -> bool:
        """Whether a file is among its project's examples, templates, docs or vendored code.

        Deeper in a project such names are common, as in `com/example`. There they count only with a manifest.
        """
        root = self.owner(path)
        folders = [seen_from(root, folder) for folder in folders_above(path) if is_within(root, folder)]
        telling = [folder for folder in folders if "/" not in folder or in_repository(root, folder) in self._marked]
        return is_fixture(seen_from(root, path)) or any(_is_aside(folder) for folder in telling if folder != TOP)

    @functools.cached_property
    def _marked(self) -> set[str]:
        return set(map(posixpath.dirname, self.markers))

    def below(self, root: str) -> list[str]:
        """The roots of the other projects inside this one."""
        return [other for other in self.folders if other != root and is_within(root, other)]

    def beside(self, root: str) -> dict[str, bytes]:
        """The markers at the roots of the other projects, by their paths from this one."""
        others = self.folders.keys() - {root}
        paths = [path for path in sorted(self.markers) if (posixpath.dirname(path) or TOP) in others]
        return {seen_from(root, path): self.markers[path] for path in paths}

    def follows_others(self, root: str) -> bool:
        """Whether it is run for a change elsewhere. With no test files, inside another project, it is a tool."""
        folder, *outer = self.around(root)
        is_inner = any(other.languages & folder.languages for other in outer)
        if not any(language.inline_tests for language in folder.languages):
            is_inner |= any(other.has_test_files for other in outer)
        return folder.has_test_files or (folder.has_tests and not is_inner)

    def markers_of(self, root: str) -> TextFiles:
        return _in_folder(root, self.markers)

    def named_by(self, root: str) -> Iterator[str]:
        """The roots of the projects that this one depends on by name."""
        for language, part in parts_by_language().items():
            if language in self.folders[root].languages:
                for used in part.uses(self.markers_of(root), self.others(root, language)):
                    yield in_repository(root, used)

    def others(self, root: str, language: Language) -> dict[str, TextFiles]:
        """The markers of the language's other projects, each by its path from `root`."""
        roots = [other for other, folder in self.folders.items() if other != root and language in folder.languages]
        return {seen_from(root, other): self.markers_of(other) for other in roots}


_MOST_REMEMBERED = 16
_remembered: dict[object, RepositoryLayout] = {}  # every environment that is built asks again


async def read_layout(
    mirror: Mirror, commits: Sequence[str], settings: Settings, touched: Collection[str] = ()
) -> RepositoryLayout:
    """Of all these commits together. A file counts as the first of them has it. The `test` setting runs everything."""
    if settings.test:
        return RepositoryLayout()
    key = (mirror.path, tuple(commits), frozenset(touched))
    layout = _remembered.get(key) or await _read(mirror, commits, touched)
    if len(_remembered) >= _MOST_REMEMBERED:
        _remembered.clear()
    _remembered[key] = layout
    return layout


async def _read(mirror: Mirror, commits: Sequence[str], touched: Collection[str]) -> RepositoryLayout:
    paths = set(touched)
    for commit in commits:
        paths.update(await mirror.files(commit))
    wanted = await asyncio.to_thread(_markers_among, paths)
    if not any("/" in path for path in wanted):
        return RepositoryLayout()
    wanted = await asyncio.to_thread(without_late_markers, wanted, await mirror.files(commits[0]))
    markers: dict[str, bytes] = {}
    for commit in commits:
        markers |= await mirror.read_many(commit, wanted - markers.keys())
    return await asyncio.to_thread(find_layout, paths, markers, touched)


def without_late_markers(markers: Collection[str], base: Collection[str]) -> set[str]:
    """Less those that a change adds above old tests. These are run as the base ran them, or they could fail on both."""
    late = {path for path in markers if path not in base}
    tests = filter(shows_tests, base if late else ())
    tested = {folder for path in tests for folder in folders_above(path)}
    return set(markers) - {path for path in late if (posixpath.dirname(path) or TOP) in tested}


def find_layout(
    paths: Collection[str], markers: Mapping[str, bytes], touched: Collection[str] = ()
) -> RepositoryLayout:
    marked = _marked_folders(markers)
    top = ProjectFolder(TOP, frozenset(marked.pop(TOP, ())))
    usual = {root: found for root, found in marked.items() if not _is_beside_the_work(root)}
    layout = _with_tests(RepositoryLayout({TOP: top} | _outside_workspaces(usual, markers), markers), paths)
    folders = {root: folder for root, folder in layout.folders.items() if _stands_alone(folder, layout)}
    if len(folders) == 1 or _is_yet_to_be_tested(layout, paths):
        return RepositoryLayout()
    worked_on = {root for path in filter(is_code, touched) for root in folders_above(path)}
    orphans = {root: marked[root] for root in marked.keys() - usual.keys() if _is_orphan(root, layout)}
    aside = _outside_workspaces(orphans, markers)
    folders |= {root: aside[root] for root in worked_on & aside.keys()}
    layout = _with_tests(RepositoryLayout(dict(sorted(folders.items())), markers), paths)
    tested = {root for path in filter(is_test_module, paths) for root in folders_above(path)}
    return replace(layout, set_aside=sorted(aside.keys() & tested - folders.keys()))


@functools.cache
def parts_by_language() -> dict[Language, ProjectRoots]:
    return {language: language.roots for language in languages() if language.roots}


@functools.cache
def _globs(names: tuple[str, ...]) -> PathGlobs:
    return PathGlobs(names)


def _markers_among(paths: Collection[str]) -> set[str]:
    """With the further files that the languages read at the top, and beside a marker."""
    is_marker = _globs(tuple(name for part in parts_by_language().values() for name in part.markers)).match
    is_read = _globs(tuple(name for part in parts_by_language().values() for name in part.reads)).match
    markers = {path for path in paths if is_marker(posixpath.basename(path))}
    folders = {"", *map(posixpath.dirname, markers)}
    return markers | {path for path in paths if posixpath.dirname(path) in folders and is_read(path)}


def _marked_folders(markers: Mapping[str, bytes]) -> dict[str, set[Language]]:
    marked: dict[str, set[Language]] = {}
    for path in markers:
        folder, name = posixpath.split(path)
        for language, part in parts_by_language().items():
            if _globs(part.markers).match(name) and part.is_root(_in_folder(folder or TOP, markers)):
                marked.setdefault(folder or TOP, set()).add(language)
    return marked


def _is_beside_the_work(root: str) -> bool:
    return _is_aside(root) or is_test_path(f"{root}/file")


def _is_aside(folder: str) -> bool:
    return _ASIDE.match(f"{folder}/file") or is_sample(f"{folder}/file") or "{{" in folder


def _outside_workspaces(marked: Mapping[str, set[Language]], markers: Mapping[str, bytes]) -> dict[str, ProjectFolder]:
    """Those that no workspace above has as a member. The top may say so with no marker of its own."""
    folders = {}
    for root, found in marked.items():
        own = set(found)
        for outer in folders_above(root):
            for language in found if outer == TOP else found & marked.get(outer, set()):
                if parts_by_language()[language].includes(_in_folder(outer, markers), seen_from(outer, root)):
                    own.discard(language)
        if own:
            folders[root] = ProjectFolder(root, frozenset(own))
    return folders


def _with_tests(layout: RepositoryLayout, paths: Collection[str]) -> RepositoryLayout:
    """Says of each folder whether it has tests of its own."""
    tested = set()
    for path in filter(shows_tests, paths):
        root, language = layout.owner(path), language_of(path)
        if root not in tested and language and language.runners and not layout.is_aside(path):
            tested.add(root)
    folders = {root: replace(folder, has_test_files=root in tested) for root, folder in layout.folders.items()}
    return replace(layout, folders=folders)


def _stands_alone(folder: ProjectFolder, layout: RepositoryLayout) -> bool:
    """A folder with no tests is a part of the tested project around it."""
    return folder.root == TOP or folder.has_tests or _is_orphan(folder.root, layout)


def _is_yet_to_be_tested(layout: RepositoryLayout, paths: Collection[str]) -> bool:
    """Whether nothing has tests, and the top folder has code of its own, or a manifest for all that is below."""
    if any(folder.has_tests for folder in layout.folders.values()):
        return False
    if all(folder.languages <= layout.folders[TOP].languages for folder in layout.folders.values()):
        return True
    programs = [path for path in paths if is_code(path) and role_of(path) == "source" and not _is_a_script(path)]
    return any(layout.owner(path) == TOP for path in programs)


def _is_a_script(path: str) -> bool:
    language = language_of(path)
    return language is not None and language.files.standalone


def _is_orphan(root: str, layout: RepositoryLayout) -> bool:
    """Whether no project around this folder could test its code."""
    around = layout.around(posixpath.dirname(root) or TOP)
    return not any(folder.has_tests for folder in around) and not is_sample(f"{root}/file")


def folders_above(path: str) -> Iterator[str]:
    """Innermost first."""
    while "/" in path:
        path = path.rpartition("/")[0]
        yield path
    if path != TOP:
        yield TOP


def _in_folder(root: str, files: Mapping[str, bytes]) -> TextFiles:
    return TextFiles({path.removeprefix(f"{root}/"): files[path] for path in files if is_within(root, path)})
